package e2e_test

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A spreader keeps all of Patchouli's dicts and sets spread during a differential test.
// It learns from Valkey what each command creates and empties, and then sends Patchouli
// asides around that command, in the same pipeline or transaction. They spread what is
// new, and delete what is empty: the one difference is that Patchouli would keep it.
type spreader struct {
	*rand.Rand
	docs wireValue // COMMAND DOCS
}

var (
	// listKeyTypes asks Valkey for the type of every key, even inside a transaction.
	listKeyTypes = []string{"eval", `
		local found = {}
		for _, key in ipairs(server.call('keys', '*')) do
			table.insert(found, {key, server.call('type', key).ok})
		end
		return found`, "0"}

	bucketCounts = []int{1, 2, 3, 4, 4, 7, 16}

	wantOK       = regexp.MustCompile(`^\+"OK"$`)
	wantZero     = regexp.MustCompile(`^:"0"$`)
	wantPositive = regexp.MustCompile(`^:"[1-9]\d*"$`)
)

// keyTypes maps the keys of a namespace to what TYPE says of them.
type keyTypes map[string]string

func keyTypesIn(list wireValue) keyTypes {
	types := keyTypes{}
	for _, pair := range list.items {
		types[pair.items[0].text] = pair.items[1].text
	}
	return types
}

func isCollection(kind string) bool { return kind == "hash" || kind == "set" }

func aside(want *regexp.Regexp, args ...string) *diffCall {
	return &diffCall{args: args, aside: true, want: want}
}

// rehearse runs calls on Valkey, and returns its replies and the calls for Patchouli.
func (s *spreader) rehearse(c *diffConn, calls []*diffCall) (valkey []wireValue, ours []*diffCall) {
	var watched []*diffCall
	for _, call := range calls {
		if s.isDataCommand(call.args[0]) {
			watched = append(watched, aside(nil, listKeyTypes...), call, aside(nil, listKeyTypes...))
		} else {
			watched = append(watched, call)
		}
	}
	valkey = runCalls(c.valkey, watched)
	for i, call := range watched {
		switch {
		case call.aside:
		case s.isDataCommand(call.args[0]) && call.ran() && watched[i+1].ran():
			before, after := keyTypesIn(watched[i-1].result), keyTypesIn(watched[i+1].result)
			ours = append(ours, s.surround(call, before, after, c.watching)...)
		default:
			ours = append(ours, call)
		}
	}
	return valkey, ours
}

func (s *spreader) group(name string) string { return s.docs.field(name).field("group").text }

func (s *spreader) isDataCommand(name string) bool {
	return diffKeys[s.group(name)] != nil || s.group(name) == "generic"
}

// surround returns a call that Valkey has run, amid its asides.
func (s *spreader) surround(call *diffCall, before, after keyTypes, watching bool) []*diffCall {
	name, group := call.args[0], s.group(call.args[0])
	stores := strings.HasSuffix(name, "store") && !call.result.isError()
	onElements := isCollection(group) && !strings.HasSuffix(name, "store")
	// These tell an empty collection from an absent one, for which a scan's options go unchecked.
	seesKey := strings.HasSuffix(name, "scan") && len(call.args) > 3 || name == "hsetex" && slices.ContainsFunc(call.args, func(arg string) bool {
		return strings.EqualFold(arg, "nx") || strings.EqualFold(arg, "xx")
	})

	var first, last []*diffCall
	for _, key := range slices.Compact(slices.Sorted(slices.Values(call.args[1:]))) {
		was, is, isFirst := before[key], after[key], key == call.args[1]
		if isCollection(was) && !watching && s.IntN(30) == 0 {
			first = append(first, s.spread(key, was))
		}
		switch {
		case isCollection(was) && is == "" && onElements:
			last = append(last, s.deleteEmptied(key, was)...)
		case isCollection(was) && !isCollection(is):
			last = append(last, aside(wantZero, "buckets", key))
		case isCollection(is) && was == "" && onElements && !seesKey && s.IntN(2) == 0:
			first = append(first, s.spread(key, is))
		case isCollection(is) && (was == "" && onElements || stores && isFirst):
			last = append(last, aside(wantZero, "buckets", key), s.spread(key, is))
		case isCollection(is) && was != is: // by RENAME or COPY
			last = append(last, aside(wantPositive, "buckets", key))
		case was == "" && is == "" && isFirst && onElements && !seesKey && name != "smove" && !watching && s.IntN(4) == 0:
			first, last = append(first, s.spread(key, group)), append(last, s.deleteEmptied(key, group)...)
		}
	}
	return slices.Concat(first, []*diffCall{call}, last)
}

func (s *spreader) spread(key, kind string) *diffCall {
	return aside(wantOK, "spread", key, kind, strconv.Itoa(bucketCounts[s.IntN(len(bucketCounts))]))
}

// deleteEmptied checks that a key is spread and empty, and deletes it.
func (s *spreader) deleteEmptied(key, kind string) []*diffCall {
	count := map[string]string{"hash": "hlen", "set": "scard"}[kind]
	deletions := []*diffCall{aside(wantPositive, "del", key), aside(wantOK, "spread", key, kind, "0")}
	return []*diffCall{aside(wantPositive, "buckets", key), aside(wantZero, count, key), deletions[s.IntN(len(deletions))]}
}

func checkAllSpread(types keyTypes) (checks []*diffCall) {
	for _, key := range slices.Sorted(maps.Keys(types)) {
		if isCollection(types[key]) {
			checks = append(checks, aside(wantPositive, "buckets", key))
		}
	}
	return checks
}
