package registry

import (
	"context"
	"strings"
	"testing"
)

// oneDocument is a Store that can only revise.
type oneDocument struct {
	Store
	data string
}

func (s *oneDocument) Revise(_ context.Context, _ string, change func(string) (string, error)) error {
	data, err := change(s.data)
	if err == nil {
		s.data = data
	}
	return err
}

func TestANewerDocumentIsNeitherReadNorReplaced(t *testing.T) {
	const counter = Document[int]("counter")
	increment := func(n *int) error { *n++; return nil }

	s := &oneDocument{data: `{"format":1,"value":6}`}
	if err := counter.Update(t.Context(), s, increment); err != nil || s.data != `{"format":1,"value":7}` {
		t.Fatalf("%s, %v", s.data, err)
	}

	const newer = `{"format":2,"value":7}`
	s.data = newer
	if err := counter.Update(t.Context(), s, increment); err == nil || !strings.Contains(err.Error(), "format 2") || s.data != newer {
		t.Fatalf("%s, %v", s.data, err)
	}
}
