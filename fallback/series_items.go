package fallback

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/fallback/catalog"
	"github.com/patchouli/patchouli/internal/fallback/saved"
	"github.com/patchouli/patchouli/internal/fallback/shape"
	"github.com/patchouli/patchouli/internal/fallback/timeline"
)

// maxRefusal bounds the text of a saved error, which becomes part of a field's name.
const maxRefusal = 1 << 10

// encode returns a void answer with any error, so that older items are not served in place of these.
func (s *Series[K, V]) encode(items []Item[V], refusal error) (timeline.Answer, error) {
	void := timeline.Answer{Kind: saved.Void}
	if refusal != nil {
		if len(refusal.Error()) > maxRefusal {
			return void, fmt.Errorf("the text of one of the AnswerErrors is over %d KiB", maxRefusal>>10)
		}
		return timeline.Answer{Kind: saved.Refusal, Label: refusal.Error()}, nil
	}
	id := s.coder.types.ID()
	answer := timeline.Answer{Kind: saved.Value, Label: string(id[:])}
	var budget shape.Budget
	size := 0
	for i := range items {
		encoded, err := s.coder.types.Append(nil, &items[i].Value, &budget)
		if err != nil {
			return void, fmt.Errorf("encoding the item at %v: %w", items[i].At, err)
		}
		item := timeline.Item{At: items[i].At, Bytes: encoded}
		if size += item.Size(); size > timeline.MaxAnswer {
			return void, timeline.ErrTooLarge
		}
		answer.Items = append(answer.Items, item)
	}
	return answer, nil
}

// assemble makes one answer of the saved pieces of an interval. One that cannot be read is a gap.
func (s *Series[K, V]) assemble(ctx context.Context, c *client.Client, interval timeline.Interval, pieces []timeline.Piece) (r recalled[History[V]], err error) {
	pieces = slices.DeleteFunc(pieces, func(p timeline.Piece) bool { return p.Age >= s.retention }) // saved under a longer one
	if r.refusal = s.refusalOf(interval, pieces); r.refusal != nil {
		r.age = slices.MaxFunc(pieces, func(a, b timeline.Piece) int { return cmp.Compare(a.Age, b.Age) }).Age
		return r, nil //nolint:nilerr // the refusal is the answer
	}
	var covered []timeline.Interval
	var budget shape.Budget
	var unreadable error
	for _, p := range pieces {
		if p.Kind != saved.Value {
			continue
		}
		switch items, err := s.decode(ctx, c, p.Answer, &budget); {
		case transient(err):
			return r, err
		case err != nil:
			unreadable = err
		default:
			r.value.Items, r.age = append(r.value.Items, items...), max(r.age, p.Age)
			covered = append(covered, p.Interval)
		}
	}
	if len(covered) == 0 {
		return r, cmp.Or(unreadable, client.ErrNotFound)
	}
	for _, gap := range interval.Without(covered...) {
		r.value.Gaps = append(r.value.Gaps, Interval(gap))
	}
	r.partial = !r.value.Complete()
	return r, nil
}

// refusalOf returns the one of the AnswerErrors that was saved for the whole interval, or nil.
func (s *Series[K, V]) refusalOf(interval timeline.Interval, pieces []timeline.Piece) error {
	var covered []timeline.Interval
	for _, p := range pieces {
		if p.Kind == saved.Refusal && p.Label == pieces[0].Label {
			covered = append(covered, p.Interval)
		}
	}
	if len(interval.Without(covered...)) > 0 {
		return nil
	}
	return s.answerWith(pieces[0].Label)
}

func (s *Series[K, V]) decode(ctx context.Context, c *client.Client, answer timeline.Answer, budget *shape.Budget) (items []Item[V], err error) {
	if len(answer.Items) == 0 {
		return nil, nil
	}
	if len(answer.Label) != len(catalog.ID{}) {
		return nil, codec.ErrMalformed
	}
	writer, err := s.coder.types.Shape(ctx, c, catalog.ID([]byte(answer.Label)))
	if err != nil {
		return nil, err
	}
	for _, item := range answer.Items {
		var value V
		if err := s.coder.types.Read(item.Bytes, writer, &value, budget); err != nil {
			return nil, fmt.Errorf("decoding the item at %v: %w", item.At, err)
		}
		items = append(items, Item[V]{item.At, value})
	}
	return items, nil
}
