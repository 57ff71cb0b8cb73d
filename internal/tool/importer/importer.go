// Package importer copies keys into a cluster from Redis, Valkey, Redis Cluster, another
// Patchouli or an RDB file.
//
// It has one way to change anything: read a key on both sides, and write the difference.
// That can be repeated at any time, so it serves for the first copy, for following, and for
// recovering from any failure. No command of the source is ever replayed. A pass does it for
// every key, and following for those that the source says have changed.
package importer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

// A Policy says what to do about selected keys that the target already has.
type Policy int

// The policies.
const (
	// Refuse fails with [ErrOccupied] before it writes to such a namespace.
	Refuse Policy = iota
	// Replace overwrites those that the source has too, and leaves the others.
	Replace
	// Mirror overwrites those that the source has too, and deletes the others.
	Mirror
)

// ErrOccupied means that the target has keys which the policy does not allow for.
var ErrOccupied = errors.New("the target already has keys")

// Options say what to import, and how.
type Options struct {
	// Server is the source, unless File names an RDB file.
	Server Server
	File   string

	Selection
	Existing Policy
	// KeyRate and ByteRate bound what is read from the source in a second. Zero means no limit.
	KeyRate, ByteRate int
	// Patience is how long either side may be out of reach. Following waits for ever, until the cut-over.
	Patience time.Duration
	// Notice is told what an operator should know before the end. It is called from any goroutine.
	Notice func(string)
}

// A source is where the keys come from.
type source interface {
	// survey says what the source has now.
	survey(ctx context.Context) (survey, error)
	// walk visits the selected keys of those databases, some perhaps twice. It calls
	// pause, and ends with its error, at moments when all that it has read has been visited.
	walk(ctx context.Context, dbs []string, visit visitor, pause func() error) error
	// lacking returns those of the names that the database does not have.
	lacking(ctx context.Context, db string, names []string) ([]string, error)
	// others names what the source has besides keys.
	others(ctx context.Context) ([]string, error)
	close()
}

// A visitor is given keys of one database, with distinct names.
type visitor func(ctx context.Context, db string, keys []*record.Key) error

type survey struct {
	keys map[string]int64 // by database
	// epoch changes if keys may have moved under a scan, or changed with no word of it.
	epoch string
}

// An Import joins a source to a target. Only Progress may be called while another method runs.
type Import struct {
	options Options
	source  source
	target  *target
	retrier *retrier
	ledger  ledger
	// dbs are the source's databases whose namespaces have been cleared for use.
	dbs []string
}

// Open reaches the source, or checks the whole file. It writes nothing.
func Open(ctx context.Context, to *client.Client, options Options) (*Import, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	im := &Import{options: options, retrier: &retrier{patience: options.Patience, notice: options.Notice}}
	im.ledger.notice = options.Notice
	im.target = newTarget(to, im.retrier)
	var err error
	if pace := newPacer(options.KeyRate, options.ByteRate); options.File != "" {
		im.source, err = openFile(ctx, options.File, options.Selection, pace)
	} else {
		im.source, err = openServer(ctx, options, pace, im.retrier)
	}
	if err != nil {
		return nil, err
	}
	return im, nil
}

// Close lets go of the source.
func (im *Import) Close() { im.source.close() }

// Copy makes one pass, after which the target has every key that did not change meanwhile.
func (im *Import) Copy(ctx context.Context) error {
	return im.steadyPass(ctx, Copying, im.copy, im.options.Existing == Mirror)
}

// Verify compares the two sides and changes neither. What differs is in the report.
func (im *Import) Verify(ctx context.Context) error {
	return im.steadyPass(ctx, Verifying, im.compare, im.options.Existing != Replace)
}

var errReshaped = errors.New("the source has restarted, failed over, moved slots or swapped databases")

// steadyPass makes passes until the source keeps its shape through one.
func (im *Import) steadyPass(ctx context.Context, phase Phase, visit visitor, strays bool) error {
	const maxPasses = 5
	for passes := 1; ; passes++ {
		err := im.pass(ctx, phase, visit, strays, ctx.Err)
		if !errors.Is(err, errReshaped) || passes == maxPasses {
			return err
		}
		im.options.Notice(fmt.Sprintf("Starting over, since %v.", err))
	}
}

// pass visits the source's keys. With strays it also visits, as absent, those that only the target has.
func (im *Import) pass(ctx context.Context, phase Phase, visit visitor, strays bool, pause func() error) error {
	before, err := im.survey(ctx, phase)
	if err != nil {
		return err
	}
	var total int64
	for _, db := range im.dbs {
		total += before.keys[db]
	}
	others, err := im.source.others(ctx)
	if err != nil {
		return err
	}
	im.ledger.begin(phase, total, others)

	dbs := slices.Clone(im.dbs)
	err = im.source.walk(ctx, dbs, func(ctx context.Context, db string, keys []*record.Key) error {
		defer im.ledger.update(func(p *Progress) { p.Read += int64(len(keys)) })
		return visit(ctx, db, keys)
	}, pause)
	for _, db := range dbs {
		if err == nil && strays {
			err = im.visitStrays(ctx, db, visit, pause)
		}
	}
	if err != nil {
		return err
	}
	return im.checkEpoch(ctx, phase, before.epoch)
}

func (im *Import) visitStrays(ctx context.Context, db string, visit visitor, pause func() error) error {
	return scan(ctx, im.target.store, im.options.namespace(db), im.options.Selection, roundKeys, func(names []string) error {
		lacking, err := im.source.lacking(ctx, db, names)
		if err != nil {
			return err
		}
		absent := make([]*record.Key, len(lacking))
		for i, name := range lacking {
			absent[i] = record.New(name, record.None)
		}
		if err := visit(ctx, db, absent); err != nil {
			return err
		}
		return pause()
	})
}

func (im *Import) checkEpoch(ctx context.Context, phase Phase, epoch string) error {
	now, err := im.survey(ctx, phase)
	if err == nil && now.epoch != epoch {
		return errReshaped
	}
	return err
}

// survey looks at the source, and takes on the selected databases that are new.
func (im *Import) survey(ctx context.Context, phase Phase) (survey, error) {
	s, err := im.source.survey(ctx)
	if err != nil {
		return s, err
	}
	selected := slices.Sorted(maps.Keys(im.options.Namespaces))
	if len(selected) == 0 {
		selected = slices.Sorted(maps.Keys(s.keys))
	}
	for _, db := range selected {
		at, known := slices.BinarySearch(im.dbs, db)
		if known {
			continue
		}
		if phase != Verifying && im.options.Existing == Refuse {
			if err := im.requireVacant(ctx, im.options.namespace(db)); err != nil {
				return s, err
			}
		}
		if s.keys[db] == 0 {
			im.options.Notice(fmt.Sprintf("The source has no keys in database %q.", db))
		}
		im.dbs = slices.Insert(im.dbs, at, db)
	}
	return s, nil
}

func (im *Import) requireVacant(ctx context.Context, namespace string) error {
	return scan(ctx, im.target.store, namespace, im.options.Selection, roundKeys, func(names []string) error {
		if len(names) == 0 {
			return nil
		}
		return fmt.Errorf("%w in namespace %q, such as %s", ErrOccupied, namespace, quote(names[0]))
	})
}
