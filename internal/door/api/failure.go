package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"connectrpc.com/connect"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/node"
)

// An outcome tells the caller of a failed request what it may assume. It goes beside the
// status code, since a proxy or a broken connection can produce any code too.
type outcome string

const (
	refused    outcome = "refused"     // nothing changed, and asking again will not help
	notApplied outcome = "not-applied" // nothing changed; ask again
	unknown    outcome = "unknown"     // it may have been applied, or may yet be
)

// A failure is the answer to a request that did not succeed.
type failure struct {
	status  int
	Outcome outcome `json:"outcome"`
	Reason  string  `json:"error"`
	// Code is the error's first word in the Redis protocol, if it has one.
	Code string `json:"code,omitempty"`
}

func (f failure) Error() string { return f.Reason }

func refuse(status int, format string, args ...any) error {
	return failure{status: status, Outcome: refused, Reason: fmt.Sprintf(format, args...)}
}

func denied(status int, code string, err error) failure {
	return failure{status, refused, err.Error(), code}
}

var statusOfCode = map[string]int{
	"ERR":         http.StatusBadRequest,
	"NOTFOUND":    http.StatusNotFound,
	"WRONGTYPE":   http.StatusConflict,
	"CONDITION":   http.StatusPreconditionFailed,
	"OOM":         http.StatusInsufficientStorage,
	access.NoAuth: http.StatusUnauthorized,
	access.NoPerm: http.StatusForbidden,
}

// failureOf sorts an error. stopped is why the node has stopped, if it has.
func failureOf(err, stopped error) failure {
	if f, ok := errors.AsType[failure](err); ok {
		return f
	}
	f := failure{Outcome: refused, Reason: strings.NewReplacer("patchouli: ", "", "\n", ": ").Replace(err.Error())}
	ofStore, isOfStore := errors.AsType[*client.Error](err)
	if isOfStore {
		f.Code, f.Reason = ofStore.Code, ofStore.Message
	}
	switch {
	case errors.Is(err, client.ErrUnknownOutcome):
		f.status, f.Outcome = http.StatusGatewayTimeout, unknown
	case errors.Is(err, access.ErrAnonymous), errors.Is(err, access.ErrWrongSecret):
		return denied(http.StatusUnauthorized, access.NoAuth, err)
	case errors.Is(err, access.ErrInvalid):
		f.status = http.StatusBadRequest
	case errors.Is(err, node.ErrRefused):
		f.status = http.StatusConflict
	case isOfStore && !errors.Is(err, client.ErrUnavailable):
		f.status = cmp.Or(statusOfCode[f.Code], http.StatusBadRequest)
	case errors.Is(stopped, node.ErrRemoved):
		f.status, f.Reason = http.StatusGone, "the node has been removed from its cluster"
	default:
		f.status, f.Outcome = http.StatusServiceUnavailable, notApplied
	}
	return f
}

func (f failure) describe(header http.Header) {
	header.Set("Patchouli-Outcome", string(f.Outcome))
	if f.Code != "" {
		header.Set("Patchouli-Code", f.Code)
	}
}

var codeOfStatus = map[int]connect.Code{
	http.StatusUnauthorized:        connect.CodeUnauthenticated,
	http.StatusForbidden:           connect.CodePermissionDenied,
	http.StatusNotFound:            connect.CodeNotFound,
	http.StatusConflict:            connect.CodeFailedPrecondition,
	http.StatusGone:                connect.CodeFailedPrecondition,
	http.StatusInsufficientStorage: connect.CodeResourceExhausted,
	http.StatusServiceUnavailable:  connect.CodeUnavailable,
	http.StatusGatewayTimeout:      connect.CodeDeadlineExceeded,
}

func (f failure) rpc() *connect.Error {
	f.Reason = strings.ToValidUTF8(f.Reason, "\uFFFD")
	err := connect.NewError(cmp.Or(codeOfStatus[f.status], connect.CodeInvalidArgument), f)
	f.describe(err.Meta())
	return err
}
