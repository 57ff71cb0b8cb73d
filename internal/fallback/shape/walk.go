package shape

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

var (
	errTooDeep  = fmt.Errorf("it contains itself, or nests more than %d deep", MaxDepth)
	errTooHeavy = fmt.Errorf("it takes more than %d MiB of memory", MaxMemory>>20)
)

// A Budget counts the memory of the values that are encoded or decoded with it, against [MaxMemory].
type Budget struct{ used int }

// spend counts n values of a type.
func (b *Budget) spend(n int, t reflect.Type) error {
	size := max(int(t.Size()), 1)
	if n > (MaxMemory-b.used)/size {
		return errTooHeavy
	}
	b.used += n * size
	return nil
}

func (b *Budget) spendOnMap(n int, t reflect.Type) error {
	if err := b.spend(n, t.Key()); err != nil {
		return err
	}
	return b.spend(n, t.Elem())
}

// A fieldError gathers its path while the walk unwinds, so that success pays nothing for it.
type fieldError struct {
	steps []string // innermost first
	cause error
}

// within puts a step before the path of an error.
func within(step string, err error) error {
	if err == nil {
		return nil
	}
	e, ok := err.(*fieldError) //nolint:errorlint // one that a codec has wrapped belongs to another walk
	if !ok {
		e = &fieldError{cause: err}
	}
	e.steps = append(e.steps, step)
	return e
}

func (e *fieldError) Error() string {
	const shown = 12
	steps := slices.Clone(e.steps)
	slices.Reverse(steps)
	if len(steps) > shown {
		steps = append(steps[:shown], "...")
	}
	return strings.Join(steps, "") + ": " + e.cause.Error()
}

func (e *fieldError) Unwrap() error { return e.cause }

func indexStep(i int) string { return fmt.Sprintf("[%d]", i) }

func variantStep(name string) string { return ".(" + name + ")" }

// variantOf returns the place among b's variants of what the interface v holds.
func (b *binding) variantOf(v reflect.Value) (int, error) {
	i := slices.Index(b.variants, v.Elem().Type())
	if i < 0 {
		return 0, fmt.Errorf("%v is not registered as a Variant of %v", v.Elem().Type(), b.goType)
	}
	return i, nil
}

var errSameKeys = errors.New("two keys of the map are stored alike")
