package linearizability_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	lin "github.com/patchouli/patchouli/linearizability"
)

// TestSearchAgreesWithTryingEveryOrder guards the shortcuts of the search:
// partitions, reads taken at once, and unknown writes that are passed over.
func TestSearchAgreesWithTryingEveryOrder(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		for _, lines := range rapid.SliceOfN(rapid.SliceOfN(rapid.Custom(drawLine), 2, 7), 20, 20).Draw(rt, "histories") {
			script := "0 GET a -> nil\n" + strings.Join(lines, "\n")
			history := parse(t, script)
			err := lin.Check(history, lin.Options{})
			if want := someOrderFits(history, map[int]bool{}, [2]string{}); want && err != nil ||
				!want && !errors.Is(err, lin.ErrNotLinearizable) {
				rt.Fatalf("linearizable is %v, but got %v for\n%s", want, err, script)
			}
		}
	})
}

func drawLine(t *rapid.T) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
	call := rapid.IntRange(0, 5).Draw(t, "call")
	when := pick("+", fmt.Sprintf("%d-%d", call, call+rapid.IntRange(0, 5).Draw(t, "duration")))
	key, value, outcome := pick("a", "b"), pick("x", "y"), pick("+OK", "?", "+OK", "?", "refused")
	return when + " " + pick(
		fmt.Sprintf("SET %s %s -> %s", key, value, outcome),
		fmt.Sprintf("GET %s -> %s", key, pick("nil", value)),
		fmt.Sprintf("MSET a %s b %[1]s -> %s", value, outcome),
	)
}

// someOrderFits tries all ways to go on from the operations that are done.
func someOrderFits(history []lin.Operation, done map[int]bool, values [2]string) bool {
	finished := true
	for i, op := range history {
		if done[i] || op.Outcome == lin.NotApplied {
			continue
		}
		finished = finished && op.Outcome == lin.Unknown
		next, args := values, op.Request.Commands[0].Args
		for j := 2; j < len(args); j += 2 {
			next[args[j-1][0]-'a'] = args[j]
		}
		if args[0] == "GET" && values[args[1][0]-'a'] != op.Reply.Text || !mayBeNext(history, done, i) {
			continue
		}
		done[i] = true
		if someOrderFits(history, done, next) {
			return true
		}
		done[i] = false
	}
	return finished
}

func mayBeNext(history []lin.Operation, done map[int]bool, i int) bool {
	op := history[i]
	for j, other := range history {
		a, b := op.Request.Commands[0].Args, other.Request.Commands[0].Args
		sharesKey := slices.Contains(a, b[1]) || slices.Contains(b, a[1])
		if !done[j] && other.Outcome == lin.Answered && other.Return < op.Call ||
			done[j] && j > i && other.Client == op.Client && sharesKey {
			return false
		}
	}
	return true
}
