package client

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// An attempt is one run of a transaction's function. It keeps no data: the store
// rehearses each request, after the buffered writes that bear on it.
type attempt struct {
	series *series

	mu     sync.Locker
	buffer buffer
	// failure, once set, is the answer to every request.
	failure *Error
}

func conflictError() *Error {
	return newError(codeConflict, "a key has changed, and the transaction will run again")
}

func (a *attempt) execute(ctx context.Context, requests []request.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range requests {
		r := &requests[i]
		accesses, refusal := accessesOf(r)
		if refusal != nil {
			r.Reply = refusal.encode()
			continue
		}
		if a.failure == nil {
			r.Reply, a.failure = a.answer(ctx, r, accesses)
		}
		if a.failure != nil {
			r.Reply = a.failure.encode()
		}
	}
}

// answer returns the reply that r would get after the buffered writes, and adds
// its own to them. Like every request of this package, r is all or nothing.
func (a *attempt) answer(ctx context.Context, r *request.Request, accesses []access) ([]byte, *Error) {
	replies, failure := a.rehearse(ctx, accesses)
	if failure != nil {
		return nil, failure
	}
	for i, c := range r.Conditions {
		if isError(replies[i]) || bytes.Equal(replies[i], c.Want) == c.Negated {
			return reply.AppendNullArray(nil), nil
		}
	}
	accesses, replies = accesses[len(r.Conditions):], replies[len(r.Conditions):]
	if i := slices.IndexFunc(replies, isError); i >= 0 {
		return replies[i], nil
	}
	for i, x := range accesses {
		if x.writes {
			a.buffer.write(x, replies[i])
		}
	}
	if !r.Transaction {
		return replies[0], a.buffer.checkLimits()
	}
	return append(reply.AppendHeader(nil, reply.Array, len(replies)), slices.Concat(replies...)...), a.buffer.checkLimits()
}

// rehearse returns a reply for each access, and notes the state of the keys that
// are new. It is not all or nothing, since a command's error depends on that state too.
func (a *attempt) rehearse(ctx context.Context, accesses []access) ([][]byte, *Error) {
	if x := accesses[0]; len(accesses) == 1 && x.isPlainSet() && a.buffer.seen[x.keys[0]] != nil {
		return [][]byte{reply.AppendOK(nil)}, nil
	}
	earlier := a.buffer.bearingOn(accesses)
	all := slices.Concat(earlier, accesses)
	known, unknown := a.buffer.sortKeys(all)

	r := request.Request{Rehearse: true, Conditions: a.buffer.conditions(known)}
	for _, k := range unknown {
		r.Commands = append(r.Commands, k.command("EXISTS"), k.command("KEYVERSION"))
	}
	for _, x := range all {
		r.Commands = append(r.Commands, x.Command)
	}
	replies, conflict, failure := a.series.send(ctx, r)
	switch {
	case conflict:
		return nil, conflictError()
	case failure != nil:
		return nil, failure
	}

	own := len(replies) - len(accesses)
	if i := slices.IndexFunc(replies[:own], isError); i >= 0 {
		_, _, failure = splitReply(ctx, replies[i], 0)
		return nil, failure
	}
	for i, k := range unknown {
		a.buffer.see(k, replies[2*i], replies[2*i+1])
	}
	replies = replies[own:]
	for i, x := range accesses {
		if x.name == "keyversion" {
			// The numbers that rehearsed writes get mean nothing.
			replies[i] = a.buffer.pinVersion(x.keys[0])
		}
	}
	return replies, nil
}

// finish ends the attempt. It checks that all that the function saw still holds,
// and in the same instant applies its writes if it succeeded.
func (a *attempt) finish(ctx context.Context, succeeded bool) (conflict bool, failure *Error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	earlier := a.failure
	a.failure, a.series.used = newError(codeGeneric, "the transaction has ended"), a.buffer.keys
	if earlier != nil && earlier.Code == codeConflict {
		return true, nil
	}

	r := request.Request{AllOrNothing: true, Conditions: a.buffer.conditions(a.buffer.keys)}
	if succeeded && earlier == nil {
		for _, w := range a.buffer.writes {
			r.Commands = append(r.Commands, w.Command)
		}
	}
	a.buffer = buffer{}
	if len(r.Conditions) > 0 {
		_, conflict, failure = a.series.send(ctx, r)
	}
	if succeeded && !conflict && failure == nil {
		failure = earlier
	}
	return conflict, failure
}
