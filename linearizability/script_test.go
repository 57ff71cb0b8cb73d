package linearizability_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	lin "github.com/patchouli/patchouli/linearizability"
)

// parse reads a history with one operation a line:
//
//	CALL-RETURN REQUEST -> REPLY
//
// CALL and RETURN give both order and Unix milliseconds; one number stands for
// both. Each line has a client of its own, but for a leading "+", which continues
// the pipeline of the line above, and "=", which only has the same client.
//
// A transaction is "multi" or "all" and its commands, between semicolons. Those
// with == or != are conditions. A command may start with @namespace, and a
// request with "rehearse".
//
// A reply is ? (unknown), refused, nil, a number, +status, -error, [an array],
// or a bulk string, which a leading ' keeps from being read as anything else.
func parse(t testing.TB, script string) []lin.Operation {
	t.Helper()
	var history []lin.Operation
	for line := range strings.Lines(strings.TrimSpace(script)) {
		when, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		request, answer, found := strings.Cut(rest, " -> ")
		if !found {
			t.Fatalf("no reply in %q", line)
		}
		op := lin.Operation{Client: len(history), Request: parseRequest(request), Pipelined: when == "+"}
		if when[0] == '+' || when[0] == '=' {
			previous := history[len(history)-1]
			op.Client, op.Call, op.Return = previous.Client, previous.Call, previous.Return
		}
		if when != "+" {
			numbers := strings.Split(strings.TrimPrefix(when, "="), "-")
			op.Call, op.Return = number(t, numbers[0]), number(t, numbers[len(numbers)-1])
		}
		op.CallTime, op.ReturnTime = time.UnixMilli(op.Call), time.UnixMilli(op.Return)
		switch answer {
		case "?":
			op.Outcome = lin.Unknown
		case "refused":
			op.Outcome = lin.NotApplied
		default:
			op.Reply = parseReply(answer)
		}
		history = append(history, op)
	}
	return history
}

func number(t testing.TB, text string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func parseRequest(text string) lin.Request {
	var r lin.Request
	text, r.Rehearse = strings.CutPrefix(strings.TrimSpace(text), "rehearse ")
	if mode, rest, _ := strings.Cut(text, " "); mode == "multi" || mode == "all" {
		r.Transaction, r.AllOrNothing, text = true, mode == "all", rest
	}
	for part := range strings.SplitSeq(text, ";") {
		if command, want, found := strings.Cut(strings.Replace(part, "!=", "==", 1), "=="); found {
			r.Conditions = append(r.Conditions, lin.Condition{
				Command: parseCommand(command), Want: parseReply(want), Negated: strings.Contains(part, "!="),
			})
		} else {
			r.Commands = append(r.Commands, parseCommand(part))
		}
	}
	return r
}

func parseCommand(text string) lin.Command {
	args := strings.Fields(text)
	if namespace, found := strings.CutPrefix(args[0], "@"); found {
		return lin.Command{Namespace: namespace, Args: args[1:]}
	}
	return lin.Command{Namespace: "0", Args: args}
}

func parseReply(text string) lin.Reply {
	open := [][]lin.Reply{nil} // the items of each unfinished array
	for token := range strings.FieldsSeq(strings.NewReplacer("[", " [ ", "]", " ] ").Replace(text)) {
		r := lin.Reply{Kind: lin.Bulk, Text: strings.TrimPrefix(token, "'")}
		switch n, err := strconv.ParseInt(token, 10, 64); {
		case token == "[":
			open = append(open, nil)
			continue
		case token == "]":
			r, open = lin.Reply{Kind: lin.Array, Items: open[len(open)-1]}, open[:len(open)-1]
		case err == nil:
			r = lin.Reply{Kind: lin.Int, Int: n}
		case token == "nil":
			r = lin.Reply{Kind: lin.Null}
		case token[0] == '+':
			r = lin.Reply{Kind: lin.Status, Text: token[1:]}
		case token[0] == '-':
			r = lin.Reply{Kind: lin.Error, Text: token[1:] + " in the store's own words"}
		}
		open[len(open)-1] = append(open[len(open)-1], r)
	}
	return open[0][0]
}
