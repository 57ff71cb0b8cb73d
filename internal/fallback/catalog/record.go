package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/internal/fallback/shape"
)

// A Form is what a function saves under a key.
type Form string

// The forms of function.
const (
	Single Form = "single"
	Series Form = "series"
)

// recordFormat numbers the formats of records, keys and values together.
const recordFormat = 1

// A record is one version of a function's types, as stored.
type record struct {
	Format int         `json:"format"`
	Form   Form        `json:"form"`
	Key    shape.Shape `json:"key"`
	Value  shape.Shape `json:"value"`
}

// An ID names a record by its content. So whatever becomes of a catalog, no value is
// ever read by another shape than its writer's.
type ID [8]byte

func idOf(text []byte) ID {
	sum := sha256.Sum256(text)
	return ID(sum[:])
}

// String returns the name of the record's field.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

func parseRecord(field string, text []byte) (r record, err error) {
	switch err = json.Unmarshal(text, &r); {
	case idOf(text).String() != field:
		err = errors.New("it is damaged")
	case r.Format != recordFormat:
		err = fmt.Errorf("it has format %d, and this version knows %d", r.Format, recordFormat)
	case err == nil:
		err = errors.Join(r.Key.Validate(), r.Value.Validate())
	}
	if err != nil {
		return record{}, fmt.Errorf("the stored shape %q: %w", field, err)
	}
	return r, nil
}
