package respserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/door/resp"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

const (
	maxWatches = 1 << 16
	// What a queued command and a watch cost beyond their arguments, roughly.
	commandOverhead = 64
	watchOverhead   = 256
)

var (
	queued     = reply.AppendStatus(nil, "QUEUED")
	keyVersion = []byte("KEYVERSION")

	transactionTooLarge = failure(fmt.Sprintf("ERR transaction exceeds the limit of %d bytes or %d arguments", request.MaxSize, request.MaxArgs))
	tooManyWatches      = failure(fmt.Sprintf("ERR watches exceed the limit of %d keys or %d bytes", maxWatches, request.MaxSize))
)

// A transaction is what has been queued since MULTI.
type transaction struct {
	data      []request.Command
	local     []localCall
	namespace string // that the next command will run in
	size      int    // of all the arguments
	args      int
	held      int  // in the account
	failed    bool // a command was refused, so EXEC will be
}

// A localCall is a queued connection command.
type localCall struct {
	position int // in the reply to EXEC
	command  *command
	args     [][]byte
}

// watches holds the versions that the next EXEC depends on.
type watches struct {
	conditions []request.Condition
	seen       map[watchedKey]bool
	size       int  // of all the keys
	held       int  // in the account
	failed     bool // a key that the client believes watched is not
}

type watchedKey struct{ namespace, key string }

func (c *conn) multi([][]byte) []byte {
	c.tx = &transaction{namespace: c.namespace}
	return ok
}

func (c *conn) discard([][]byte) []byte {
	if c.tx == nil {
		return failure("ERR DISCARD without MULTI")
	}
	c.endTransaction()
	return ok
}

func (c *conn) unwatch([][]byte) []byte {
	c.account.release(c.watches.held)
	c.watches = watches{}
	return ok
}

func (c *conn) endTransaction() {
	if c.tx != nil {
		c.account.release(c.tx.held)
		c.tx = nil
	}
	c.unwatch(nil)
}

// reject refuses a command that is not well formed.
func (c *conn) reject(name []byte, message string) {
	c.countRefused(name, failure(message))
	if is(name, "exec") {
		c.endTransaction()
		c.answer(failure("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(message, "ERR ")))
		return
	}
	c.fail(nil, failure(message))
}

// refuse counts and answers a command that will not run.
func (c *conn) refuse(name, answer []byte) {
	c.countRefused(name, answer)
	c.fail(name, answer)
}

// fail answers such a command, and makes the transaction that relied on it fail.
func (c *conn) fail(name, answer []byte) {
	if c.tx != nil {
		c.account.release(c.tx.held)
		*c.tx = transaction{failed: true}
	} else if is(name, "watch") {
		c.watches.failed = true
	}
	c.answer(answer)
}

func (c *conn) enqueue(local *command, args [][]byte) {
	if problem := c.tryEnqueue(local, args); problem != nil {
		c.refuse(args[0], problem)
		return
	}
	c.answer(queued)
}

func (c *conn) tryEnqueue(local *command, args [][]byte) (problem []byte) {
	tx := c.tx
	switch {
	case local == nil:
		alone := request.Request{Commands: []request.Command{{Namespace: cmp.Or(tx.namespace, c.namespace), Args: args}}}
		if problem := c.session.Refusal(c.requestContext(), &alone); problem != nil {
			return problem
		}
		if _, _, err := sm.Encode(nil, &alone); err != nil {
			return failure(err.Error())
		}
	case local.inMulti == forbidden:
		return failure("ERR Command '" + local.name + "' not allowed inside a transaction")
	case local.refusal != nil:
		if err := local.refusal(c, cmp.Or(tx.namespace, c.namespace), args); err != nil {
			return failure(err.Error())
		}
	}
	if tx.failed {
		return nil
	}

	size := 0
	for _, arg := range args {
		size += len(arg)
	}
	if tx.size+size > request.MaxSize || tx.args+len(args) > request.MaxArgs {
		return transactionTooLarge
	}
	cost := size + len(args)*argOverhead + commandOverhead
	if !c.account.take(cost) {
		return noRoomForRequest
	}
	tx.size, tx.args, tx.held = tx.size+size, tx.args+len(args), tx.held+cost

	args = cloneArgs(args, size)
	if local == nil {
		tx.data = append(tx.data, request.Command{Namespace: tx.namespace, Args: args})
		return nil
	}
	tx.local = append(tx.local, localCall{len(tx.data) + len(tx.local), local, args})
	if local.name == "select" && sm.CheckNamespace(string(args[1])) == nil {
		tx.namespace = string(args[1])
	}
	return nil
}

func cloneArgs(args [][]byte, size int) [][]byte {
	clone, store := make([][]byte, len(args)), make([]byte, size)
	for i, arg := range args {
		n := copy(store, arg)
		clone[i], store = store[:n:n], store[n:]
	}
	return clone
}

func (c *conn) exec([][]byte) []byte {
	tx, watched := c.tx, c.watches
	switch {
	case tx == nil:
		return failure("ERR EXEC without MULTI")
	case tx.failed:
		c.endTransaction()
		return failure("EXECABORT Transaction discarded because of previous errors.")
	case watched.failed:
		c.endTransaction()
		return failure("EXECABORT Transaction discarded because a WATCH failed.")
	}
	whole := request.Request{Commands: tx.data, Transaction: true, Conditions: watched.conditions, Stale: c.mayReadStale()}
	if len(whole.Commands) == 0 && len(whole.Conditions) == 0 {
		whole.Reply = reply.AppendHeader(nil, reply.Array, 0)
		c.server.instruments.Answered(figures.RESP, "exec", nil, 0)
	}
	c.tx, c.watches = nil, watches{}
	if len(tx.local) == 0 {
		c.round.requests = append(c.round.requests, whole)
		c.round.held += tx.held + watched.held
		return nil
	}
	// What follows depends on whether the connection commands take effect.
	c.settle()
	c.execute([]request.Request{whole}, (*conn).executeCounted, func(encoded []byte) { c.writeMerged(encoded, tx.local) })
	c.account.release(tx.held + watched.held)
	return nil
}

// writeMerged writes the reply to EXEC. If the data commands ran, it runs the
// connection commands too, each as its place in the array comes up.
func (c *conn) writeMerged(encoded []byte, local []localCall) {
	results := codec.NewReader(encoded)
	header := reply.Next(&results)
	if header.Kind != reply.Array {
		c.write(encoded)
		return
	}
	c.inExec = true
	defer func() { c.inExec = false }()
	total := header.Children() + len(local)
	resp.WriteArrayHeader(c.writer(), total)
	for position := range total {
		if len(local) == 0 || local[0].position != position {
			c.writeNext(&results)
			continue
		}
		c.runLocal(local[0].command, local[0].args)
		c.settle()
		local = local[1:]
	}
}

func (c *conn) watch(args [][]byte) []byte {
	answer := c.tryWatch(args[1:])
	if isError(answer) {
		c.unwatch(nil)
		c.watches.failed = true
	}
	return answer
}

func (c *conn) tryWatch(keys [][]byte) []byte {
	w := &c.watches
	if w.seen == nil {
		w.seen = make(map[watchedKey]bool)
	}
	first := len(w.conditions)
	for _, key := range keys {
		id := watchedKey{c.namespace, string(key)}
		if w.seen[id] {
			continue // the earlier version stands
		}
		if len(w.conditions) == maxWatches || w.size+len(key) > request.MaxSize {
			return tooManyWatches
		}
		cost := 2*len(key) + watchOverhead
		if !c.account.take(cost) {
			return noRoomForRequest
		}
		w.seen[id], w.size, w.held = true, w.size+len(key), w.held+cost
		read := request.Command{Namespace: c.namespace, Args: [][]byte{keyVersion, slices.Clone(key)}}
		w.conditions = append(w.conditions, request.Condition{Command: read})
	}

	// The keys need not be read at one instant, so each is a request of its own.
	answer := ok
	for batch := range slices.Chunk(w.conditions[first:], maxRoundRequests) {
		reads := make([]request.Request, len(batch))
		for i := range batch {
			reads[i].Commands = []request.Command{batch[i].Command}
		}
		c.execute(reads, (*conn).executeUncounted, func(encoded []byte) {
			if isError(encoded) {
				answer = encoded
			}
			batch[0].Want, batch = slices.Clone(encoded), batch[1:]
		})
		if isError(answer) {
			break
		}
	}
	return answer
}
