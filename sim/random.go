package sim

import (
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"
)

// dice is one stream of chance. Each purpose has its own, so that changing what
// one part of a run does leaves the draws of the others as they were.
type dice struct{ *rand.Rand }

func newDice(seed uint64, purpose string, index int) dice {
	return dice{rand.New(rand.NewPCG(xxhash.Sum64String(purpose)+uint64(index), scramble(seed)))}
}

// scramble keeps neighbouring seeds from giving related streams.
func scramble(seed uint64) uint64 { return rand.NewPCG(seed, seed).Uint64() }

// split returns a new stream drawn from this one.
func (d dice) split() *rand.Rand { return rand.New(rand.NewPCG(d.Uint64(), d.Uint64())) }

func (d dice) percent(p int) bool { return d.IntN(100) < p }

// between draws evenly from [low, high].
func (d dice) between(low, high time.Duration) time.Duration {
	return low + time.Duration(d.Int64N(int64(high-low)+1))
}

// spread draws from [low, high] such that each doubling is about as likely. It
// keeps to integers, whose arithmetic is the same on every processor.
func (d dice) spread(low, high time.Duration) time.Duration {
	doublings := 0
	for low<<(doublings+1) < high {
		doublings++
	}
	from := low << d.IntN(doublings+1)
	return d.between(from, min(2*from, high))
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
