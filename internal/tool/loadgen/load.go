// Package loadgen puts a store under load and measures its answers. It is the one
// load generator of "patchouli bench" and of the comparison with other stores.
//
// Its clients are closed loops: each sends its next request as soon as the last is
// answered. So a store that stalls is sent less, and a stall shows in the longest
// wait more than in a percentile.
package loadgen

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience is how long the last requests may take after a measurement ends.
const patience = 10 * time.Second

var errStalled = fmt.Errorf("a request was still unanswered %v after the end", patience)

// A Client makes one request, and returns how many commands it held once all are answered.
type Client func(context.Context) (commands int, err error)

// A Load is a number of clients that run for a time.
type Load struct {
	Clients int
	// Connect makes the i-th client. Whatever it opens must close when ctx ends.
	Connect func(ctx context.Context, i int) (Client, error)
	// WarmUp is not measured, and Duration follows it.
	WarmUp, Duration time.Duration
	// Event, if set, is run as the warm-up ends.
	Event func(context.Context) error
}

// A Measurement describes the period after the warm-up.
type Measurement struct {
	// PerSecond counts the commands that were answered in it.
	PerSecond float64
	// The waits are those of the requests that began in it, however late they ended.
	Median, P99, Longest time.Duration
}

// Measure runs the load. Any failed request ends it.
func (l Load) Measure(ctx context.Context) (Measurement, error) {
	// Not a deadline, which gRPC would send and time with every request.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	group, ctx := errgroup.WithContext(ctx)
	clients := make([]Client, l.Clients)
	for i := range clients {
		var err error
		if clients[i], err = l.Connect(ctx, i); err != nil {
			return Measurement{}, err
		}
	}

	from := time.Now().Add(l.WarmUp)
	until := from.Add(l.Duration)
	defer time.AfterFunc(time.Until(until)+patience, func() { cancel(errStalled) }).Stop()
	tallies := make([]tally, l.Clients)
	for i, client := range clients {
		group.Go(func() (err error) {
			tallies[i], err = drive(ctx, client, from, until)
			return err
		})
	}
	if l.Event != nil {
		group.Go(func() error {
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-time.After(time.Until(from)):
				return l.Event(ctx)
			}
		})
	}
	if err := group.Wait(); err != nil {
		// The cause is the first failure, or else what made the requests fail.
		return Measurement{}, context.Cause(ctx)
	}
	return summarize(tallies, l.Duration)
}

// A tally is what one client was answered.
type tally struct {
	commands int
	waits    []time.Duration
}

func drive(ctx context.Context, client Client, from, until time.Time) (t tally, err error) {
	for began := time.Now(); began.Before(until); {
		commands, err := client(ctx)
		if err != nil {
			return tally{}, err
		}
		ended := time.Now()
		if ended.After(from) && !ended.After(until) {
			t.commands += commands
		}
		if !began.Before(from) {
			t.waits = append(t.waits, ended.Sub(began))
		}
		began = ended
	}
	return t, nil
}

func summarize(tallies []tally, period time.Duration) (Measurement, error) {
	var all tally
	for _, t := range tallies {
		all.commands += t.commands
		all.waits = append(all.waits, t.waits...)
	}
	if len(all.waits) == 0 {
		return Measurement{}, errors.New("no request began in the measured period")
	}
	slices.Sort(all.waits)
	nearestRank := func(q float64) time.Duration { return all.waits[int(math.Ceil(q*float64(len(all.waits))))-1] }
	return Measurement{float64(all.commands) / period.Seconds(), nearestRank(0.5), nearestRank(0.99), nearestRank(1)}, nil
}
