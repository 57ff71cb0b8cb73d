package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// stallTimeout is how long the last requests may take after a measurement ends.
const stallTimeout = 10 * time.Second

// A placement says which members the clients connect to.
type placement string

const onLeader placement = "leader" // the other is "spread"

func (p placement) member(client, leader int) int {
	if p == onLeader {
		return leader
	}
	// From the leader on, so that it has the same share in every system.
	return (leader + client) % len(memberNames)
}

// A load is a workload run by closed-loop clients: each sends its next request
// as soon as the last is answered.
type load struct {
	workload  workload
	clients   int
	placement placement
	warmUp    time.Duration
	duration  time.Duration
	// event, if set, is run at the start of the measured period.
	event func(context.Context) error
}

// A measurement describes the requests that began in one period of a load.
type measurement struct {
	perSecond            float64
	median, p99, longest time.Duration
}

func (l load) measure(ctx context.Context, s system) (measurement, error) {
	leader, err := s.leader(ctx)
	if err != nil {
		return measurement{}, err
	}
	conns := make([]conn, l.clients)
	for i := range conns {
		if conns[i], err = s.connect(l.placement.member(i, leader)); err != nil {
			return measurement{}, err
		}
		defer conns[i].Close()
	}

	from := time.Now().Add(l.warmUp)
	until := from.Add(l.duration)
	// Not a deadline, which gRPC would send and time with every request.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(time.Until(until)+stallTimeout, cancel).Stop()

	clients, ctx := errgroup.WithContext(ctx)
	latencies := make([][]time.Duration, l.clients)
	for i, c := range conns {
		clients.Go(func() (err error) {
			latencies[i], err = l.drive(ctx, c, from, until)
			return err
		})
	}
	if l.event != nil {
		clients.Go(func() error {
			if err := sleep(ctx, time.Until(from)); err != nil {
				return err
			}
			return l.event(ctx)
		})
	}
	if err := clients.Wait(); err != nil {
		return measurement{}, err
	}
	return summarize(slices.Concat(latencies...), l.duration)
}

// drive is one client. It returns the latencies of the requests that began in
// the period, however late they ended, so that no slow one is left out.
func (l load) drive(ctx context.Context, c conn, from, until time.Time) ([]time.Duration, error) {
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	var latencies []time.Duration
	for began := time.Now(); began.Before(until); began = time.Now() {
		if err := l.workload.request(ctx, c, random); err != nil {
			return nil, err
		}
		if !began.Before(from) {
			latencies = append(latencies, time.Since(began))
		}
	}
	return latencies, nil
}

func summarize(latencies []time.Duration, period time.Duration) (measurement, error) {
	if len(latencies) == 0 {
		return measurement{}, errors.New("no request began in the measured period")
	}
	slices.Sort(latencies)
	return measurement{
		perSecond: float64(len(latencies)) / period.Seconds(),
		median:    quantile(latencies, 0.5),
		p99:       quantile(latencies, 0.99),
		longest:   latencies[len(latencies)-1],
	}, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// quantile picks by nearest rank.
func quantile[T any](sorted []T, q float64) T {
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1]
}
