// Package own makes the requests that a cluster sends for itself, and reads their replies.
package own

import (
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// ErrConflict means that a transaction's condition did not hold.
var ErrConflict = errors.New("another node has written meanwhile")

// Command returns one in request.OwnNamespace.
func Command(args ...string) request.Command {
	c := request.Command{Namespace: request.OwnNamespace, Args: make([][]byte, len(args))}
	for i, arg := range args {
		c.Args[i] = []byte(arg)
	}
	return c
}

// Request returns the request for one command.
func Request(c request.Command) request.Request {
	return request.Request{Own: true, Commands: []request.Command{c}}
}

// Transaction returns a request whose commands run all or not at all.
func Transaction(conditions []request.Condition, commands ...request.Command) request.Request {
	return request.Request{Own: true, Transaction: true, AllOrNothing: true, Conditions: conditions, Commands: commands}
}

// Decode decodes a reply, and makes an error of one that tells of a failure.
func Decode(answer []byte) (reply.Value, error) {
	value, err := reply.Decode(answer)
	switch {
	case err != nil:
		return value, fmt.Errorf("the store's reply: %w", err)
	case value.Kind == reply.Error:
		return value, errors.New(string(value.Bytes))
	case value.Kind == reply.NullArray:
		return value, ErrConflict
	default:
		return value, nil
	}
}
