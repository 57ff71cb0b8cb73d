package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

const (
	followInterval = 100 * time.Millisecond
	// restFactor keeps the large keys that change all the time to about a quarter of the work.
	restFactor = 3
)

// ErrStoppedEarly means that the cut-over came before the first copy was complete.
var ErrStoppedEarly = errors.New("stopped before the first copy was complete")

// Follow copies, and then keeps the target equal to the source, deletions included, until
// cutOver ends. When it returns nil, the target has every change from before that moment.
// It calls caughtUp when the first copy is complete, and again after each recovery.
func (im *Import) Follow(ctx, cutOver context.Context, caughtUp func()) error {
	source, running := im.source.(*server)
	if !running || im.options.Existing == Replace {
		return errors.New("following needs a running source, and the selected keys of the target to itself")
	}
	f := &follower{Import: im, server: source, cutOver: cutOver, caughtUp: caughtUp}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	im.ledger.eager = true
	im.retrier.endless.Store(true)
	defer im.retrier.endless.Store(false)
	defer context.AfterFunc(cutOver, func() {
		if im.retrier.endless.Store(false); !f.complete.Load() {
			cancel(ErrStoppedEarly)
		}
	})()
	err := f.run(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type follower struct {
	*Import
	server   *server
	cutOver  context.Context
	caughtUp func()
	// complete says that the target has once had every key.
	complete atomic.Bool
}

func (f *follower) run(ctx context.Context) error {
	if f.server.patchouli {
		return f.poll(ctx)
	}
	for {
		var t *tracker
		var before survey
		var refusal error
		err := f.retrier.persist(ctx, func() (err error) {
			if before, err = f.survey(ctx, Copying); err != nil {
				return err
			}
			if t, err = f.server.track(ctx); err != nil && isRefusal(err) {
				refusal = err
			}
			return err
		})
		if refusal != nil {
			f.options.Notice(fmt.Sprintf("Following by repeated passes, since the source refused to track changes: %v.", refusal))
			return f.poll(ctx)
		}
		if err != nil {
			return err
		}
		s := &stretch{follower: f, tracker: t, epoch: before.epoch, resting: map[string]*rest{}}
		err = s.run(ctx)
		t.close()
		if _, missed := errors.AsType[gap](err); !missed && !errors.Is(err, errReshaped) {
			return err
		}
		f.options.Notice(fmt.Sprintf("Comparing every key again, since %v.", err))
		if err := sleep(ctx, followInterval); err != nil {
			return err
		}
	}
}

// reach records that every change from before that time has been copied.
func (f *follower) reach(moment time.Time, first bool) {
	f.complete.Store(true)
	f.ledger.update(func(p *Progress) { p.Phase, p.CurrentAt = Following, moment })
	if first && f.cutOver.Err() == nil {
		f.caughtUp()
	}
}

func (f *follower) idle(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-f.cutOver.Done():
	case <-ctx.Done():
	}
	return ctx.Err()
}

var errOvertaken = errors.New("the cut-over came during a pass")

// poll follows a source that does not say what changes. It rests for as long as each pass took.
func (f *follower) poll(ctx context.Context) error {
	for phase := Copying; ; {
		began, cost, last := time.Now(), f.retrier.stopwatch(), f.cutOver.Err() != nil
		err := f.pass(ctx, phase, f.copy, true, func() error {
			if !last && f.cutOver.Err() != nil {
				return errOvertaken
			}
			return nil
		})
		switch {
		case errors.Is(err, errOvertaken) || errors.Is(err, errReshaped):
		case err != nil || last:
			return err
		default:
			f.reach(began, phase == Copying)
			phase = Following
		}
		if err := f.idle(ctx, max(cost(), followInterval)); err != nil {
			return err
		}
	}
}

// A stretch is following from one gap to the next.
type stretch struct {
	*follower
	tracker *tracker
	epoch   string
	// resting has the large keys that were copied a short while ago.
	resting map[string]*rest
}

type rest struct {
	until time.Time
	// currentAt is when the key was last read, and changed says that it has changed since.
	currentAt time.Time
	changed   bool
}

func (s *stretch) run(ctx context.Context) error {
	// The tracker is listening already, so it hears of whatever this pass reads too early.
	err := s.pass(ctx, Copying, s.copy, true, func() error {
		crowded, err := s.tracker.state()
		if crowded && err == nil {
			_, err = s.catchUp(ctx, false)
		}
		return err
	})
	for first := true; err == nil; first = false {
		last := s.cutOver.Err() != nil
		var current time.Time
		if current, err = s.catchUp(ctx, last); err != nil || last {
			break
		}
		s.reach(current, first)
		err = s.idle(ctx, followInterval)
	}
	return err
}

// catchUp copies the keys that have changed, and returns the time up to which that is all of them.
func (s *stretch) catchUp(ctx context.Context, last bool) (current time.Time, err error) {
	began := time.Now()
	names, err := s.tracker.take(ctx)
	if err != nil {
		return current, err
	}
	// Only now, so that it finds the database of every name.
	if err := s.checkEpoch(ctx, Following, s.epoch); err != nil {
		return current, err
	}
	names, current = s.due(names, began, last)
	var large []string
	var spent time.Duration
	for _, db := range s.dbs {
		lap := s.retrier.stopwatch()
		err := s.server.read(ctx, db, names, func(keys []*record.Key) error {
			err, before := s.copy(ctx, db, keys), len(large)
			for _, key := range keys {
				if key.Size() > largeSize || key.Obstacle != "" { // whose size is the obstacle, perhaps
					large = append(large, key.Name)
				}
			}
			if len(large) > before {
				spent += lap()
			}
			lap = s.retrier.stopwatch()
			return err
		})
		if err != nil {
			return current, err
		}
	}
	for _, name := range large {
		s.resting[name] = &rest{until: time.Now().Add(restFactor * spent), currentAt: began}
	}
	return current, nil
}

// due holds back the changed keys that are resting, and adds those whose rest is over.
func (s *stretch) due(changed []string, now time.Time, all bool) (names []string, current time.Time) {
	names = slices.DeleteFunc(changed, func(name string) bool {
		r := s.resting[name]
		if r != nil {
			r.changed = true
		}
		return r != nil
	})
	current = now
	for name, r := range s.resting {
		switch {
		case all || now.After(r.until):
			if delete(s.resting, name); r.changed {
				names = append(names, name)
			}
		case !r.changed:
			r.currentAt = now
		case r.currentAt.Before(current):
			current = r.currentAt
		}
	}
	return names, current
}
