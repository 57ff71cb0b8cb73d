package control

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

func TestARevisionRestsOnItsOwnDocumentAlone(t *testing.T) {
	c := busyToy(t)
	old := c.overview()
	c.must(old.Revise("users", "first"))
	between := c.machine.Map()
	c.must(old.Revise("schedules", "other"))
	if _, err := c.apply(old.Revise("users", "second")); !errors.Is(err, ErrOutdated) {
		t.Errorf("a second revision from one overview gave %v", err)
	}
	c.must(c.overview().Revise("users", "third"))
	c.finish()

	m, err := restore(c.machine.Snapshot())
	if err != nil {
		t.Fatal(err)
	}
	if got := m.Map().Document("users"); got != (layout.Document{Name: "users", Revision: 2, Data: "third"}) || len(m.Map().Registry) != 2 {
		t.Errorf("the registry is %+v", m.Map().Registry)
	}
	if between.Version <= old.Map.Version || len(between.Registry) != 1 || between.Document("users").Data != "first" {
		t.Errorf("map %d, which followed %d, has come to hold %+v", between.Version, old.Map.Version, between.Registry)
	}
}

func TestTheRegistryIsBounded(t *testing.T) {
	c := busyToy(t)
	refuses := func(name string, size int) {
		t.Helper()
		if _, err := c.apply(c.overview().Revise(name, strings.Repeat("x", size))); err == nil || errors.Is(err, ErrOutdated) {
			t.Errorf("%.10s with %d bytes gave %v", name, size, err)
		}
	}
	refuses("large", layout.MaxDocumentSize+1)
	refuses(strings.Repeat("n", layout.MaxLabel+1), 1)
	for i := range layout.MaxDocuments {
		c.must(c.overview().Revise(strconv.Itoa(i), ""))
	}
	refuses("one more", 1)
	c.must(c.overview().Revise("0", strings.Repeat("x", layout.MaxDocumentSize)))
}
