package core

import (
	"fmt"
	"testing"

	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

func TestNamespacesBeyondTheLimitAreSummed(t *testing.T) {
	const all = figures.MaxNamespaces + 3
	usage := map[string]keyspace.Usage{}
	for i := range int64(all) {
		usage[fmt.Sprint(i)] = keyspace.Usage{Keys: 1, Bytes: i}
	}
	got := chiefNamespaces(usage, keyspace.Allowances{"0": {Bytes: 7}})
	want := [...]figures.Namespace{{Name: "0", Keys: 1, Quota: 7}, {Name: fmt.Sprint(all - 1), Keys: 1, Bytes: all - 1}, {Keys: 3, Bytes: 1 + 2 + 3}}
	if len(got) != figures.MaxNamespaces+1 || want != [...]figures.Namespace{got[0], got[1], got[len(got)-1]} {
		t.Errorf("got %d: %v ... %v", len(got), got[:2], got[len(got)-1])
	}
}
