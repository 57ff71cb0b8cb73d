package main

import (
	"context"
	"time"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

// A placement says which members the clients connect to.
type placement string

const (
	onLeader placement = "leader"
	onAll    placement = "spread"
)

func (p placement) member(client, leader int) int {
	if p == onLeader {
		return leader
	}
	// From the leader on, so that it has the same share in every system.
	return (leader + client) % len(memberNames)
}

// A workload makes a client of one member of a system.
type workload func(ctx context.Context, member int) (loadgen.Client, error)

// A load is a workload, and who runs it where and for how long.
type load struct {
	workload  workload
	clients   int
	placement placement
	warmUp    time.Duration
	duration  time.Duration
	// event, if set, is run at the start of the measured period.
	event func(context.Context) error
}

func (l load) measure(ctx context.Context, s system) (loadgen.Measurement, error) {
	leader, err := s.leader(ctx)
	if err != nil {
		return loadgen.Measurement{}, err
	}
	return loadgen.Load{
		Clients: l.clients, WarmUp: l.warmUp, Duration: l.duration, Event: l.event,
		Connect: func(ctx context.Context, i int) (loadgen.Client, error) {
			return l.workload(ctx, l.placement.member(i, leader))
		},
	}.Measure(ctx)
}

// A keyCommand is [loadgen.Data.Sets] or [loadgen.Data.Gets].
type keyCommand func(data loadgen.Data, s loadgen.Store, depth int) loadgen.Client

func (command keyCommand) on(s system, data loadgen.Data, depth int) workload {
	return func(ctx context.Context, member int) (loadgen.Client, error) {
		store, err := s.connect(ctx, member)
		return command(data, store, depth), err
	}
}

// fill sets every key of data.
func fill(ctx context.Context, s system, data loadgen.Data) error {
	const clients = 16
	leader, err := s.leader(ctx)
	if err != nil {
		return err
	}
	return data.Fill(ctx, clients, func(ctx context.Context, _ int) (loadgen.Store, error) { return s.connect(ctx, leader) })
}
