package e2e_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/data/unsupported"
)

func TestValkeysCommandsAreAllThereOrRefusedByName(t *testing.T) {
	reference, subject := dialWire(t, startValkey(t)), dialWire(t, startLoneNode(t))
	theirs, ours := reference.do("command", "list").texts(), subject.do("command", "list").texts()
	for _, name := range theirs {
		parent, _, _ := strings.Cut(name, "|")
		if _, whole := unsupported.Refusal(parent); whole && parent != name {
			continue
		}
		args := strings.Split(name, "|")
		refusal, listed := unsupported.Refusal(name)
		// The store lists a command, but not its subcommands.
		inStore := slices.Contains(ours, parent) && !slices.Contains(ours, parent+"|help")
		switch {
		case listed && slices.Contains(ours, name):
			t.Errorf("%s is there, and is listed as unsupported", name)
		case listed:
			if got := subject.do(args...).text; got != refusal {
				t.Errorf("%s: got %q, want %q", name, got, refusal)
			}
			subject.do("multi")
			queued, ran := subject.do(args...), subject.do("exec")
			if inStore && ran.items[0].text != refusal || !inStore && (queued.text != refusal || !strings.HasPrefix(ran.text, "EXECABORT")) {
				t.Errorf("%s in a transaction: got %v, then %v", name, queued, ran)
			}
		case inStore && parent != name:
			if got := subject.do(args...).text; strings.Contains(got, "unknown subcommand") {
				t.Errorf("%s: %s", name, got)
			}
		case !slices.Contains(ours, name):
			t.Errorf("%s is missing, and is not listed as unsupported", name)
		}
	}
	for _, feature := range unsupported.Features {
		for _, name := range feature.Commands {
			if !slices.Contains(theirs, name) {
				t.Errorf("Valkey has no %s either", name)
			}
		}
	}
}

// keysBySpecification finds the keys among n arguments that are all "2", as a cluster client would.
func keysBySpecification(specs wireValue, n int) (positions []int) {
	for _, spec := range specs.items {
		number := func(step, name string) int {
			value, _ := strconv.Atoi(spec.field(step).field("spec").field(name).text)
			return value
		}
		first, last := number("begin_search", "index"), number("find_keys", "lastkey")
		switch kind := spec.field("find_keys").field("type").text; {
		case kind == "keynum":
			first += number("find_keys", "firstkey")
			last = first + 1
		case kind != "range":
			continue
		case last < 0:
			last += n
		default:
			last += first
		}
		for i := first; i <= last; i += number("find_keys", "keystep") {
			positions = append(positions, i)
		}
	}
	slices.Sort(positions)
	return positions
}

func TestValkeyKeySpecifications(t *testing.T) {
	reference, subject := dialWire(t, startValkey(t)), dialWire(t, startLoneNode(t))
	compared := 0
	for _, info := range subject.do("command").items {
		name := info.items[0].text
		theirs := reference.do("command", "info", name).items[0].items
		if len(theirs) == 0 || len(theirs[9].items) > 0 { // it is our own, or has its keys in subcommands
			continue
		}
		want, got := keysBySpecification(theirs[8], 9), keysBySpecification(info.items[8], 9)
		if compared += min(len(want), 1); !slices.Equal(want, got) {
			t.Errorf("%s: Valkey places its keys at %v, and Patchouli at %v", name, want, got)
		}
	}
	if compared < 100 {
		t.Errorf("only %d commands with keys were compared", compared)
	}
}
