package importer

import (
	"context"

	"golang.org/x/time/rate"
)

const (
	// Keys are read and written in rounds of up to this many, and about this many bytes.
	roundKeys = 1024
	roundSize = 8 << 20
	// burstsPerSecond is how finely a rate is kept to.
	burstsPerSecond = 10
)

// A pacer holds reading to its rates. The zero value has none.
type pacer struct{ keys, bytes *rate.Limiter }

func newPacer(keyRate, byteRate int) pacer { return pacer{newLimiter(keyRate), newLimiter(byteRate)} }

func newLimiter(perSecond int) *rate.Limiter {
	if perSecond == 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(perSecond), max(perSecond/burstsPerSecond, 1))
}

// round returns how much to read at once.
func (p pacer) round() (keys int, size int64) {
	keys, size = roundKeys, roundSize
	if p.keys != nil {
		keys = min(keys, p.keys.Burst())
	}
	if p.bytes != nil {
		size = min(size, int64(p.bytes.Burst()))
	}
	return keys, size
}

// charge waits until the rates allow for that much.
func (p pacer) charge(ctx context.Context, keys int, bytes int64) error {
	if err := take(ctx, p.keys, int64(keys)); err != nil {
		return err
	}
	return take(ctx, p.bytes, bytes)
}

func take(ctx context.Context, limiter *rate.Limiter, n int64) error {
	for limiter != nil && n > 0 {
		part := min(n, int64(limiter.Burst()))
		if err := limiter.WaitN(ctx, int(part)); err != nil {
			return err
		}
		n -= part
	}
	return nil
}
