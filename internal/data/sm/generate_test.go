package sm

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// Commands are drawn from their Syntax, so a new one is tested once it is in the table.

var (
	someNamespaces  = []string{"0", "0", "0", "a namespace too long to be inline"}
	someKeys        = []string{"a", "b", "{a}c", ""}
	someElements    = []string{"m0", "m1", "m2", ""}
	someNumbers     = []string{"0", "1", "2", "-1", "-3", "70"}
	someScoreBounds = []string{"-inf", "+inf", "0", "(0", "1", "(2", "70"}
	someNameBounds  = []string{"-", "+", "[m0", "(m0", "[m2", "("}
	oddWords        = []string{
		"", "x", "-0", "1e400", "9223372036854775807", "-9223372036854775808", "4294967296",
		"fields", "members", "nx", "ex", "db", "count", "[", "\x00",
	}

	placeholders = map[string][]string{
		"key": someKeys, "newkey": someKeys, "source": someKeys, "destination": someKeys,
		"field": someElements, "member": someElements,
		"element": someElements, "pivot": someElements, "template": {"#", "none"},
		"min": someScoreBounds, "max": someScoreBounds, "min-name": someNameBounds, "max-name": someNameBounds,
		"namespace": someNamespaces,
		"encoding":  {"u1", "i5", "u63", "i64"},
		"bit":       {"0", "1"},
		"pattern":   {"*", "m?", "[ab]"},
		"type":      {"string", "set"},
		"bytes":     {"0", "0", "400", "20000"},
		"seconds":   {"1", "2"}, "milliseconds": {"1", "500", "1500"},
		"unix-seconds":      {"1", strconv.Itoa(epoch/1000 + 3)},
		"unix-milliseconds": {"1", strconv.Itoa(epoch + 1500)},
	}

	requiredChoice = regexp.MustCompile(`<[^<>]*>`)
	weights        = regexp.MustCompile(`( +weight)+`) // one for each key
	optionalPart   = regexp.MustCompile(`\[([^\[\]]*)\]`)
)

func oneIn(t *rapid.T, n int) bool { return rapid.IntRange(1, n).Draw(t, "chance") == n }

func oneOf[T any](t *rapid.T, choices []T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

// drawWords returns a use of cmd that follows its syntax.
func drawWords(t *rapid.T, cmd Command) []string {
	syntax := requiredChoice.ReplaceAllStringFunc(strings.ReplaceAll(cmd.Syntax, " ...", ""), func(part string) string {
		return oneOf(t, strings.Split(part[1:len(part)-1], "|"))
	})
	for optionalPart.MatchString(syntax) {
		syntax = optionalPart.ReplaceAllStringFunc(syntax, func(part string) string {
			if !oneIn(t, 2) {
				return ""
			}
			return oneOf(t, strings.Split(part[1:len(part)-1], "|"))
		})
	}
	syntax = weights.ReplaceAllString(syntax, strings.Repeat(" weight", strings.Count(syntax, " key")))
	words := strings.Fields(syntax)
	for i, word := range words {
		switch choices, known := placeholders[word]; {
		case known:
			words[i] = oneOf(t, choices)
		case strings.HasPrefix(word, "num"):
			counted := strings.TrimSuffix(strings.TrimPrefix(word, "num"), "s")
			words[i] = strconv.Itoa(strings.Count(strings.Join(words[i+1:], " "), counted))
		case word == strings.ToLower(word):
			words[i] = oneOf(t, someNumbers)
		}
	}
	return words
}

// drawCommand returns a command that Encode accepts, though it may be nonsense.
func drawCommand(t *rapid.T, from []Command) request.Command {
	cmd := oneOf(t, from)
	words := drawWords(t, cmd)
	for oneIn(t, 6) {
		i := rapid.IntRange(1, len(words)).Draw(t, "position")
		if i < len(words) && oneIn(t, 2) {
			words[i] = oneOf(t, oddWords)
		} else if cmd.Arity < 0 {
			words = slices.Insert(words, i, oneOf(t, oddWords))
		}
	}
	return commandIn(oneOf(t, someNamespaces), words...)
}

var (
	// allCommands are those that a machine can run by itself.
	allCommands  = slices.DeleteFunc(Commands(), func(c Command) bool { return c.Name == "spread" })
	readCommands = slices.DeleteFunc(Commands(), func(c Command) bool { return c.Write })
)

func drawRequest(t *rapid.T, from []Command) request.Request {
	r := request.Request{Commands: []request.Command{drawCommand(t, from)}}
	if r.Transaction = oneIn(t, 4); !r.Transaction {
		return r
	}
	r.AllOrNothing = oneIn(t, 2)
	for range rapid.IntRange(0, 4).Draw(t, "more commands") {
		r.Commands = append(r.Commands, drawCommand(t, from))
	}
	if oneIn(t, 4) {
		r.Conditions = []request.Condition{
			{Command: drawCommand(t, readCommands), Want: reply.AppendInt(nil, 0), Negated: oneIn(t, 2)},
		}
	}
	return r
}

// drawFill returns a transaction that makes a collection, with deadlines on some elements
// if they can have them, and sometimes too large to be reclaimed at once.
func drawFill(t *rapid.T) request.Request {
	namespace, key := oneOf(t, someNamespaces), oneOf(t, someKeys)
	names := numbered("m", oneOf(t, []int{2, 4, 150}))
	add, expire, keyword := []string{"sadd", key}, "spexpire", "members"
	if oneIn(t, 2) {
		return transaction(commandIn(namespace, "del", key), commandIn(namespace, drawOrderedFill(t, key, names)...))
	}
	isDict := oneIn(t, 2)
	if isDict {
		add, expire, keyword = []string{"hset", key}, "hpexpire", "fields"
	}
	for _, name := range names {
		if add = append(add, name); isDict {
			add = append(add, "7")
		}
	}
	expiring := names[:rapid.IntRange(1, len(names)).Draw(t, "expiring")]
	head := []string{expire, key, oneOf(t, placeholders["milliseconds"]), keyword, strconv.Itoa(len(expiring))}
	return transaction(
		commandIn(namespace, "del", key),
		commandIn(namespace, add...),
		commandIn(namespace, append(head, expiring...)...),
	)
}

func drawOrderedFill(t *rapid.T, key string, names []string) []string {
	if oneIn(t, 2) {
		return append([]string{"rpush", key}, names...)
	}
	add, scores := []string{"zadd", key}, oneOf(t, []int{1, 3, 100})
	for i, name := range names {
		add = append(add, strconv.Itoa(i%scores), name)
	}
	return add
}

// An event is one thing that happens to a machine. It returns any replies.
type event func(*Machine) []byte

func drawEvent(t *rapid.T) event {
	var r request.Request
	switch kind := rapid.IntRange(0, 11).Draw(t, "event"); kind {
	case 0, 1:
		r = drawFill(t)
	case 9:
		r = single(oneOf(t, []string{"flushdb", "flushall"}))
	case 10, 11:
		elapsed := oneOf(t, []int64{1, 500, 1000})
		return func(m *Machine) []byte {
			if kind == 10 {
				m.Advance(m.store.Now() + elapsed)
			} else {
				// As if other keys had used up Advance's step.
				m.store.SetTime(m.store.Now() + elapsed)
			}
			return nil
		}
	default:
		r = drawRequest(t, allCommands)
	}
	run, seed := encodeRun(t, r), rapid.Uint64().Draw(t, "seed")
	return func(m *Machine) []byte { return m.Apply(nil, run, seed) }
}

func drawMachine(t *rapid.T) *Machine {
	m := started()
	for range rapid.IntRange(3, 30).Draw(t, "events") {
		drawEvent(t)(m)
	}
	return m
}
