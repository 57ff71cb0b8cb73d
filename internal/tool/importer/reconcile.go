package importer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

// clockSlack is how far the two sides may disagree about when something expires.
const clockSlack = 2 * time.Second

// A mismatch is a key as the source has it, and as the target has.
type mismatch struct{ want, have *record.Key }

// mismatches reads the keys from the target, and visits those that differ, apart from what
// expires within the slack. It lists those that cannot be carried, which the target should lack.
func (im *Import) mismatches(ctx context.Context, db string, keys []*record.Key, slack time.Duration, visit func([]mismatch) error) error {
	wanted, names := make(map[string]*record.Key, len(keys)), make([]string, 0, len(keys))
	now := time.Now().UnixMilli()
	for _, key := range keys {
		gone := key.GoneBy(now)
		if gone {
			key = record.New(key.Name, record.None)
		}
		if im.ledger.account(db, key); key.Obstacle != "" {
			key, gone = record.New(key.Name, record.None), true
		}
		if !gone || im.options.Existing != Replace {
			wanted[key.Name], names = key, append(names, key.Name)
		}
	}
	return im.target.read(ctx, im.options.namespace(db), names, func(held []*record.Key) error {
		var found []mismatch
		horizon := time.Now().Add(slack).UnixMilli()
		for _, have := range held {
			if want := wanted[have.Name]; !want.SameFrom(horizon, have) {
				found = append(found, mismatch{want, have})
			}
		}
		return visit(found)
	})
}

// copy makes the target's keys equal to these.
func (im *Import) copy(ctx context.Context, db string, keys []*record.Key) error {
	return im.mismatches(ctx, db, keys, 0, func(found []mismatch) error {
		deletions := 0
		for _, m := range found {
			if m.want.Type == record.None {
				deletions++
			}
		}
		if deletions > 0 {
			// This fails if the keys are absent because the source has lost its data.
			if _, err := im.source.survey(ctx); err != nil {
				return err
			}
		}
		if len(found) > 0 {
			im.ledger.touch()
		}
		if err := im.target.write(ctx, im.options.namespace(db), found); err != nil {
			return err
		}
		im.ledger.update(func(p *Progress) {
			p.Written += int64(len(found) - deletions)
			p.Deleted += int64(deletions)
		})
		return nil
	})
}

// compare lists the target's keys that are not equal to these.
func (im *Import) compare(ctx context.Context, db string, keys []*record.Key) error {
	return im.mismatches(ctx, db, keys, clockSlack, func(found []mismatch) error {
		for _, m := range found {
			im.ledger.differ(Finding{DB: db, Key: m.want.Name, Reason: m.String()})
		}
		return nil
	})
}

func (m mismatch) String() string {
	switch want, have := m.want, m.have; {
	case have.Type == record.None:
		return "the target lacks it"
	case want.Type == record.None:
		return "only the target has it"
	case want.Type != have.Type:
		return fmt.Sprintf("it is a %s in the source and a %s in the target", want.Type, have.Type)
	case len(want.Elements) != len(have.Elements):
		return fmt.Sprintf("its count of elements is %d in the source and %d in the target", len(want.Elements), len(have.Elements))
	case want.Value != have.Value || !slices.Equal(want.Elements, have.Elements) || want.Buckets != have.Buckets:
		return "its content differs"
	default:
		return "its deadline differs"
	}
}
