package respserver

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/observe/instrument"
)

var redacted = []byte("(redacted)")

func (c *conn) caller() figures.Caller {
	return figures.Caller{Door: figures.RESP, Addr: c.socket.RemoteAddr().String(), User: c.session.Name(), Name: c.name}
}

// executeCounted passes on requests that the client has sent.
func (c *conn) executeCounted(ctx context.Context, requests []request.Request) {
	c.server.instruments.Measure(figures.RESP, requests, func() { c.session.Execute(ctx, requests) }, c.caller)
}

// executeUncounted passes on those that the connection makes itself, to answer another command.
func (c *conn) executeUncounted(ctx context.Context, requests []request.Request) {
	c.session.Execute(ctx, requests)
}

// runLocal runs and answers a connection command. Only one that settles can take long enough to be timed.
func (c *conn) runLocal(local *command, args [][]byte) {
	var (
		answer []byte
		took   time.Duration
	)
	if local.settles {
		began := time.Now()
		answer = local.run(c, args)
		took = time.Since(began)
	} else {
		answer = local.run(c, args)
	}
	if answer != nil || !local.countedLater {
		c.countLocal(local, args, answer, took)
	}
	if answer != nil {
		c.answer(answer)
	}
}

func (c *conn) countLocal(local *command, args [][]byte, answer []byte, took time.Duration) {
	c.server.instruments.Answered(figures.RESP, local.name, answer, took)
	log := &c.server.instruments.SlowLog
	if !log.Wants(took) {
		return
	}
	if local.secret {
		words := 1 + strings.Count(local.name, "|")
		args = slices.Concat(args[:words], slices.Repeat([][]byte{redacted}, len(args)-words))
	}
	log.Add(request.Command{Namespace: c.namespace, Args: args}, took, c.caller())
}

// countRefused counts a command that has not run.
func (c *conn) countRefused(name, answer []byte) {
	label := instrument.NameOf(name)
	if local := lookup(name); local != nil {
		label = local.name
	}
	c.server.instruments.Answered(figures.RESP, label, answer, 0)
}
