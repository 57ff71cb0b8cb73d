package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/shape"
)

// A whole catalog fits in one reply.
const (
	maxRecords = 256
	maxRecord  = 256 << 10
)

func refusal(format string, args ...any) error {
	return &shape.Refusal{Problems: []string{fmt.Sprintf(format, args...)}}
}

// Check fails if Register would, and otherwise says how this version differs from the nearest
// one in the catalog. It writes nothing.
func (c *catalog) Check(ctx context.Context, store *client.Client) (changes []string, err error) {
	stored, err := store.Dict(c.dict).All().Run(ctx)
	if err != nil {
		return nil, err
	}
	return c.judge(stored)
}

// Register adds this version to the catalog.
// The error is a [*shape.Refusal] unless the store has failed. Repeating it is safe, and costs one read.
func (c *catalog) Register(ctx context.Context, store *client.Client) error {
	dict := store.Dict(c.dict)
	if known, err := dict.Has(c.id.String()).Run(ctx); known || err != nil {
		return err
	}
	// Each further round follows another version's success, and those are bounded.
	for {
		version, err := dict.Version().Run(ctx)
		if err != nil {
			return err
		}
		stored, err := dict.All().Run(ctx)
		if err != nil {
			return err
		}
		if _, err = c.judge(stored); err != nil {
			return err
		}
		err = store.Batch(dict.Set(c.id.String(), c.text, client.Never)).If(dict.IfVersion(version)).Run(ctx)
		if !errors.Is(err, client.ErrConditionFailed) {
			return err
		}
	}
}

// judge admits a version that conflicts with no stored one, and loses nothing against at least one.
// That one is taken for its ancestor. It need not be the latest, since branches and rollbacks
// reach a cluster in any order.
func (c *catalog) judge(stored map[string][]byte) (changes []string, err error) {
	if _, known := stored[c.id.String()]; known || len(stored) == 0 {
		return nil, nil
	}
	var problems []string
	var nearest *shape.Difference
	if len(stored) >= maxRecords {
		problems = append(problems, fmt.Sprintf("the function has had %d versions of its types, which is the limit", maxRecords))
	}
	for _, field := range slices.Sorted(maps.Keys(stored)) {
		r, err := parseRecord(field, stored[field])
		if err != nil {
			problems = append(problems, err.Error())
			continue
		}
		d := c.compare(r)
		problems = append(problems, d.Conflicts...)
		if nearest == nil || isNearer(&d, nearest) {
			nearest = &d
		}
	}
	if nearest != nil {
		problems, changes = append(problems, nearest.Losses...), nearest.Changes
	}
	if len(problems) > 0 {
		slices.Sort(problems)
		return nil, &shape.Refusal{Problems: slices.Compact(problems)}
	}
	return changes, nil
}

func (c *catalog) compare(r record) shape.Difference {
	key, value := c.key.CompareKey(r.Key), c.value.CompareValue(r.Value)
	d := shape.Difference{
		Conflicts: append(key.Conflicts, value.Conflicts...),
		Losses:    append(key.Losses, value.Losses...),
		Changes:   append(key.Changes, value.Changes...),
	}
	if r.Form != c.form {
		d.Conflicts = append(d.Conflicts, fmt.Sprintf("the function's form was %s, and is now %s", r.Form, c.form))
	}
	return d
}

func isNearer(d, than *shape.Difference) bool {
	if len(d.Losses) != len(than.Losses) {
		return len(d.Losses) < len(than.Losses)
	}
	return len(d.Changes) < len(than.Changes)
}
