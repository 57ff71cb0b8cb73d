package sim

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// The scripts, which a standIn knows by name, and the ways for a drawing to end.
const (
	drawScript, payScript, giveScript, auditScript, censusScript = "draw", "pay", "give", "audit", "census"

	returns, raises, isStopped = "returns", "raises", "is stopped"
	drawnFormat                = "DRAWN %d"
)

func drawn(number int, ending string) []byte {
	if ending == raises {
		return reply.AppendError(nil, fmt.Sprintf(drawnFormat, number))
	}
	return reply.AppendBulk(nil, fmt.Sprintf(drawnFormat, number))
}

// A standIn is an interpreter whose scripts are Go. Lua has no part in any guarantee, and
// a program that imports this package should not have to link it.
type standIn struct {
	request.Interpreter // for what no scribe asks
	committed           bool
}

func (*standIn) Begin() {}

func (s *standIn) Commit() { s.committed = true }

func (*standIn) Eval(inv *request.Invocation) ([]byte, error) {
	run := &scriptRun{Invocation: inv}
	var args []string
	for _, arg := range slices.Concat(inv.Keys, inv.Args) {
		args = append(args, string(arg))
	}
	total := 0
	switch string(inv.Source) {
	case drawScript:
		number := run.add(args[0], 1)
		run.call("HSET", registers[args[0]], strconv.Itoa(number), args[1])
		if args[2] == isStopped {
			return nil, errors.New("ERR the script was stopped")
		}
		return drawn(number, args[2]), run.err
	case payScript:
		run.add(args[0], -amountOf(args[2]))
		run.add(args[1], amountOf(args[2]))
	case giveScript:
		run.add(args[0], amountOf(args[1]))
	case auditScript:
		for _, purse := range purses {
			if total += run.get(purse); inv.Data.Void() {
				break // as if the next name came from this value
			}
		}
	case censusScript:
		for _, key := range run.call("KEYS", "*").Items {
			if bytes.Contains(key.Bytes, []byte("purse")) {
				total += run.get(string(key.Bytes))
			}
		}
	}
	if total != 0 {
		return reply.AppendError(nil, fmt.Sprint("ERR the purses hold ", total)), run.err
	}
	return reply.AppendInt(nil, 0), run.err
}

// A scriptRun does nothing more after its first error.
type scriptRun struct {
	*request.Invocation
	err error
}

func (r *scriptRun) call(words ...string) (v reply.Value) {
	if r.err != nil {
		return v
	}
	var encoded []byte
	if encoded, r.err = r.Data.Call(scriptRequest(words...).Commands[0]); r.err == nil {
		v, r.err = reply.Decode(bytes.Clone(encoded))
	}
	return v
}

func (r *scriptRun) get(key string) int { return amountOf(string(r.call("GET", key).Bytes)) }

// add reads and then writes, as INCRBY would spare it.
func (r *scriptRun) add(key string, n int) int {
	n += r.get(key)
	r.call("SET", key, strconv.Itoa(n))
	return n
}
