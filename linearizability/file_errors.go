package linearizability

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// explain puts an error from decoding a line in the file's terms instead of Go's.
func explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the line ends in the middle of its JSON; each object must be whole on one line")
	}
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(bad, jsontext.ErrDuplicateName) {
			return fmt.Errorf("the field %s appears twice", fieldName(bad.JSONPointer))
		}
		return fmt.Errorf("bad JSON at byte %d: %w", bad.ByteOffset+1, bad.Err)
	}
	bad, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(bad, json.ErrUnknownName):
		return fmt.Errorf("unknown field %s", fieldName(bad.JSONPointer))
	case bad.JSONPointer == "":
		return errors.New("the line is not a JSON object")
	default:
		return fmt.Errorf("field %s: %w", fieldName(bad.JSONPointer), wanted(bad))
	}
}

func fieldName(p jsontext.Pointer) string { return quote(strings.TrimPrefix(string(p), "/")) }

// wanted says what should have stood in place of a value.
func wanted(bad *json.SemanticError) error {
	switch t := bad.GoType; {
	case t == reflect.TypeFor[time.Time]():
		return errors.New(`want an RFC 3339 time such as "2026-01-02T15:04:05.678Z"`)
	case t == reflect.TypeFor[int]() || t == reflect.TypeFor[int64]():
		return errors.New("want a whole number of at most 64 bits, with no quotes, point or exponent")
	case t == reflect.TypeFor[bool]():
		return errors.New("want true or false")
	case bad.Err != nil:
		return bad.Err
	case t != nil && t.Kind() == reflect.Slice:
		return errors.New("want an array")
	default:
		return errors.New("want an object")
	}
}
