package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/node"
)

const (
	jsonType    = "application/json"
	maxBodySize = 4 << 10
)

// A handler either writes its answer or returns an error.
type handler func(http.ResponseWriter, *http.Request) error

// An outcome tells the caller of a failed request what it may assume. It is in the
// body as well as in the status code, since a proxy can send any code too.
type outcome string

const (
	refused    outcome = "refused"     // nothing changed, and asking again will not help
	notApplied outcome = "not-applied" // nothing changed; ask again
	unknown    outcome = "unknown"     // it may have been applied, or may yet be
)

// A failure is the answer to a request that did not succeed.
type failure struct {
	code    int
	Outcome outcome `json:"outcome"`
	Reason  string  `json:"error"`
}

func (f failure) Error() string { return f.Reason }

func refuse(code int, format string, args ...any) error {
	return failure{code, refused, fmt.Sprintf(format, args...)}
}

// failureOf sorts an error. stopped is why the node has stopped, if it has.
func failureOf(err, stopped error) failure {
	if f, ok := errors.AsType[failure](err); ok {
		return f
	}
	reason := strings.NewReplacer("patchouli: ", "", "\n", ": ").Replace(err.Error())
	switch {
	case errors.Is(err, client.ErrUnknownOutcome):
		return failure{http.StatusGatewayTimeout, unknown, reason}
	case errors.Is(err, node.ErrRefused):
		return failure{http.StatusConflict, refused, err.Error()}
	case errors.Is(stopped, node.ErrRemoved):
		return failure{http.StatusGone, refused, "the node has been removed from its cluster"}
	default:
		return failure{http.StatusServiceUnavailable, notApplied, reason}
	}
}

// readJSON takes one object, with no field that the target lacks: a misspelt
// operand must not turn one change into another.
func readJSON[T any](w http.ResponseWriter, r *http.Request, into *T) error {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != jsonType {
		return refuse(http.StatusUnsupportedMediaType, "the Content-Type must be %s", jsonType)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodySize))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "the body has more than %d bytes", maxBodySize)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "reading the body: %v", err)
	}
	if !json.Valid(body) || bytes.TrimSpace(body)[0] != '{' {
		return refuse(http.StatusBadRequest, "the body is not one JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return nil
}

func writeJSON[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
