package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
)

const (
	jsonType    = "application/json"
	maxBodySize = 4 << 10
)

// readJSON takes one object, with no field that the target lacks: a misspelt
// operand must not turn one change into another.
func readJSON[T any](w http.ResponseWriter, r *http.Request, into *T) error {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != jsonType {
		return refuse(http.StatusUnsupportedMediaType, "the Content-Type must be %s", jsonType)
	}
	body, err := readBody(w, r, maxBodySize)
	if err != nil {
		return err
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

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" {
		return nil, refuse(http.StatusUnsupportedMediaType, "a body must have no Content-Encoding, and this has %.40q", encoding)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body has more than %d bytes", limit)
	}
	if _, sorted := errors.AsType[failure](err); err != nil && !sorted {
		return nil, refuse(http.StatusBadRequest, "reading the body: %v", err)
	}
	return body, err
}
