package timeline

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/client"
)

// errChanged means that a segment has been replaced or has expired since it was listed.
var errChanged = errors.New("the timeline has changed")

// A dict is where one timeline is stored.
type dict struct {
	client *client.Client
	key    string
}

// A listing is a dict's segments at one version, in order of time.
type listing struct {
	version  uint64
	segments []*segment
	damaged  []string // the fields that are no segment, or overlap one
}

func (d dict) list(ctx context.Context) (l listing, err error) {
	version, names := d.client.Key(d.key).Version(), d.client.Do("HKEYS", d.key)
	if err := d.client.Batch(version, names).Run(ctx); err != nil {
		return l, err
	}
	l.version, _ = version.Result()
	fields, _ := names.Result()
	var all []*segment
	for _, field := range fields.Items {
		if s, err := parseName(field.Text); err != nil {
			l.damaged = append(l.damaged, field.Text)
		} else {
			all = append(all, s)
		}
	}
	sortByTime(all)
	for _, s := range all {
		if n := len(l.segments); n > 0 && l.segments[n-1].overlaps(s.Interval) {
			l.damaged = append(l.damaged, s.field)
		} else {
			l.segments = append(l.segments, s)
		}
	}
	return l, nil
}

func sortByTime(segments []*segment) {
	slices.SortStableFunc(segments, func(a, b *segment) int { return a.From.Compare(b.From) })
}

func fieldsOf(segments []*segment) (fields []string) {
	for _, s := range segments {
		fields = append(fields, s.field)
	}
	return fields
}

// read reads, at one instant, the expiry of some segments and the items of some.
// If any has gone it fails with errChanged, after it has read the others.
func (d dict) read(ctx context.Context, expiry, items []*segment) error {
	items = slices.DeleteFunc(slices.Clone(items), func(s *segment) bool { return s.loaded })
	values := d.client.Dict(d.key).GetMany(fieldsOf(items)...)
	arguments := append([]string{d.key, "FIELDS", strconv.Itoa(len(expiry))}, fieldsOf(expiry)...)
	ttls, deadlines := d.client.Do("HPTTL", arguments...), d.client.Do("HPEXPIRETIME", arguments...)
	batch := d.client.Batch(values)
	if len(expiry) > 0 {
		batch.Add(ttls, deadlines)
	}
	err := batch.Run(ctx)
	if err != nil {
		return err
	}
	lefts, _ := ttls.Result()
	ends, _ := deadlines.Result()
	for i, s := range expiry {
		const absent = -2
		if lefts.Items[i].Int == absent {
			err = errChanged
		}
		// One whose TTL has been removed counts as expired.
		s.left, s.deadline = time.Duration(max(0, lefts.Items[i].Int))*time.Millisecond, max(1, ends.Items[i].Int)
	}
	found, _ := values.Result()
	for _, s := range items {
		if value, ok := found[s.field]; ok {
			s.parseValue(value)
		} else {
			err = errChanged
		}
	}
	return err
}

// replace makes the dict hold just these segments, if it is still as listed.
func (d dict) replace(ctx context.Context, l listing, segments []*segment) error {
	kept := map[string]bool{}
	var writes []client.Step
	for _, s := range segments {
		switch {
		case s.field != "":
			kept[s.field] = true
		case s.deadline == 0:
			writes = append(writes, d.client.Dict(d.key).Set(s.name(), s.value(), s.left))
		default: // a TTL would count from the write, and so prolong what is left of an old answer
			writes = append(writes, d.client.Do("HSETEX", d.key, "PXAT", strconv.FormatInt(s.deadline, 10), "FIELDS", "1", s.name(), string(s.value())))
		}
	}
	gone := slices.DeleteFunc(append(fieldsOf(l.segments), l.damaged...), func(field string) bool { return kept[field] })
	if len(gone)+len(writes) == 0 {
		return nil
	}
	stored := d.client.Dict(d.key)
	err := d.client.Batch(stored.Remove(gone...)).Add(writes...).If(stored.IfVersion(l.version)).Run(ctx)
	if errors.Is(err, client.ErrConditionFailed) {
		return errChanged
	}
	return err
}
