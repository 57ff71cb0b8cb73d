package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// Every error matches exactly one of these, by [errors.Is].
var (
	// ErrNotApplied means that nothing was changed, or ever will be.
	ErrNotApplied = errors.New("patchouli: not applied")
	// ErrUnknownOutcome means that a write was sent and no answer came. It may
	// have been applied, or may yet be, but never twice.
	ErrUnknownOutcome = errors.New("patchouli: outcome unknown")
)

// An error that matches one of these also matches [ErrNotApplied].
var (
	// ErrNotFound means that a read found no such key or element, or a pop nothing to take.
	ErrNotFound = errors.New("patchouli: not found")
	// ErrWrongType means that the key holds another type of data.
	ErrWrongType = errors.New("patchouli: wrong type")
	// ErrConditionFailed means that a condition of a batch did not hold, or that a key
	// changed during an iteration in order.
	ErrConditionFailed = errors.New("patchouli: condition failed")
	// ErrQuota means that the store or the namespace is past its quota,
	// and refuses writes that grow the data.
	ErrQuota = errors.New("patchouli: quota exceeded")
	// ErrDenied means that a remote client's user is not known, or lacks the right.
	ErrDenied = errors.New("patchouli: access denied")
	// ErrLockTaken means that a lock has another holder.
	ErrLockTaken = errors.New("patchouli: lock taken")
	// ErrLockLost means that a lease has ended, so its lock may have another holder.
	ErrLockLost = errors.New("patchouli: lock lost")
	// ErrMissed means that a subscription may have lost messages at this point.
	ErrMissed = errors.New("patchouli: messages missed")
	// ErrUnavailable means that the store did not take the request: there was
	// no quorum before the context ended, or the node is overloaded or stopped.
	ErrUnavailable = errors.New("patchouli: unavailable")
)

const (
	codeGeneric         = "ERR"
	codeNotFound        = "NOTFOUND"
	codeConditionFailed = "CONDITION"
	codeConflict        = "CONFLICT"
	codeLockTaken       = "LOCKTAKEN"
	codeLockLost        = "LOCKLOST"
	codeMissed          = "MISSED"
)

var sentinels = map[string]error{
	codeNotFound:        ErrNotFound,
	codeConditionFailed: ErrConditionFailed,
	codeLockTaken:       ErrLockTaken,
	codeLockLost:        ErrLockLost,
	codeMissed:          ErrMissed,
	"WRONGTYPE":         ErrWrongType,
	"NOAUTH":            ErrDenied,
	"NOPERM":            ErrDenied,
	"OOM":               ErrQuota,
	request.Unavailable: ErrUnavailable,
}

// Error is the type of every error that an operation returns.
type Error struct {
	// Code is the error's first word in the Redis protocol, such as ERR or OOM.
	Code string
	// Message says what happened, for a person to read.
	Message string

	cause error // the context's error, if it ended the wait
}

func (e *Error) Error() string {
	text := "patchouli: " + e.Code + " " + e.Message
	if e.cause != nil {
		text += ": " + e.cause.Error()
	}
	return text
}

// Is reports whether e is of the kind that one of this package's errors names.
func (e *Error) Is(target error) bool {
	if e.Code == request.Uncertain {
		return target == ErrUnknownOutcome
	}
	sentinel, named := sentinels[e.Code]
	return target == ErrNotApplied || named && target == sentinel
}

// Unwrap returns the context's error if that ended the wait, and otherwise nil.
func (e *Error) Unwrap() error { return e.cause }

func (e *Error) encode() []byte { return reply.AppendError(nil, e.Code+" "+e.Message) }

func newError(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// storeError converts the text of an error reply.
func storeError(ctx context.Context, text string) *Error {
	code, message, _ := strings.Cut(text, " ")
	e := &Error{Code: code, Message: message}
	if code == request.Unavailable || code == request.Uncertain {
		e.cause = ctx.Err()
	}
	return e
}

func notFound() error {
	return &Error{Code: codeNotFound, Message: "no such key, field or member"}
}

// unreadable is the error for a reply that makes no sense. The store may well
// have run the request, so the outcome is unknown.
func unreadable() *Error {
	return &Error{Code: request.Uncertain, Message: "the store's reply has an unexpected form"}
}
