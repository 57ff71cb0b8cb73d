package loadgen

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// A Store is one client's way to a store. It sends the items of a call together,
// and returns once all are acknowledged.
type Store interface {
	Set(ctx context.Context, items []Item) error
	// Get fails unless each key holds a value of the size of the item's.
	Get(ctx context.Context, items []Item) error
}

// An Item is a key and its value. A Store may use them only during the call.
type Item struct{ Key, Value []byte }

// CheckSize is the error of [Store.Get] for a value of the wrong size, or nil.
// A missing key has size -1.
func (i Item) CheckSize(size int) error {
	switch size {
	case len(i.Value):
		return nil
	case -1:
		return fmt.Errorf("%s is missing", i.Key)
	default:
		return fmt.Errorf("%s holds %d bytes, not %d", i.Key, size, len(i.Value))
	}
}

const (
	firstKey = "key:000000000000"
	// KeySize is the length of every key.
	KeySize = len(firstKey)
	// Values are windows on random bytes: they differ, and cost nothing to make.
	windows = 1 << 20
	// fillDepth is under the 128 writes that etcd takes in one request.
	fillDepth = 100
)

// Data is the keys of a load, and values for them.
type Data struct {
	keys, valueSize int
	noise           []byte
	// A draw is among the first hotKeys with the chance hotShare, and otherwise among the rest.
	hotKeys  int
	hotShare float64
}

// NewData returns that many keys, with values of valueSize bytes.
func NewData(keys, valueSize int) Data {
	noise := make([]byte, windows+valueSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	return Data{keys: keys, valueSize: valueSize, noise: noise}
}

// Skewed returns the same data, of which that share of all draws falls on the first hot keys.
// They must be fewer than all.
func (d Data) Skewed(hot int, share float64) Data {
	d.hotKeys, d.hotShare = hot, share
	return d
}

func (d Data) String() string { return fmt.Sprintf("%d keys with %d-byte values", d.keys, d.valueSize) }

// Sets returns a client that overwrites depth keys at a time, drawn at random.
func (d Data) Sets(s Store, depth int) Client { return d.drawing(s.Set, depth) }

// Gets returns a client that reads depth keys at a time, drawn at random.
func (d Data) Gets(s Store, depth int) Client { return d.drawing(s.Get, depth) }

func (d Data) drawing(send func(context.Context, []Item) error, depth int) Client {
	items := make([]Item, depth)
	return func(ctx context.Context) (int, error) {
		for i := range items {
			d.write(&items[i], d.draw())
		}
		return depth, send(ctx, items)
	}
}

func (d Data) draw() int {
	if d.hotKeys > 0 && rand.Float64() < d.hotShare {
		return rand.IntN(d.hotKeys)
	}
	return d.hotKeys + rand.IntN(d.keys-d.hotKeys)
}

// Fill sets every key once, from that many clients. What connect opens must close
// when its context ends.
func (d Data) Fill(ctx context.Context, clients int, connect func(ctx context.Context, i int) (Store, error)) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for client := range clients {
		group.Go(func() error {
			s, err := connect(ctx, client)
			if err != nil {
				return err
			}
			items := make([]Item, fillDepth)
			for ctx.Err() == nil {
				first := int(taken.Add(fillDepth)) - fillDepth
				if first >= d.keys {
					return nil
				}
				page := items[:min(fillDepth, d.keys-first)]
				for i := range page {
					d.write(&page[i], first+i)
				}
				if err := s.Set(ctx, page); err != nil {
					return err
				}
			}
			return context.Cause(ctx)
		})
	}
	return group.Wait()
}

// write makes item the n-th key with some value. It avoids fmt, which would cost
// as much as a pipelined read does.
func (d Data) write(item *Item, n int) {
	item.Key = append(item.Key[:0], firstKey...)
	for i := KeySize - 1; n > 0; i, n = i-1, n/10 {
		item.Key[i] += byte(n % 10)
	}
	item.Value = d.noise[rand.IntN(windows):][:d.valueSize]
}
