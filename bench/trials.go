package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

// A trial is one way to measure Patchouli and a peer, and the lines that it gives the table.
type trial struct {
	name          string
	subject, peer func() system
	// spoils says that measure leaves a system unfit for another round.
	spoils  bool
	measure func(context.Context, system) (reading, error)
	lines   []line
}

// A reading is what a trial found of one system in one round.
type reading struct {
	loadgen.Measurement
	bytesPerKey float64
}

// A line holds one figure against the peer's.
type line struct {
	work   string
	figure figure
	target float64 // for the ratio of Patchouli's to the peer's
}

func servers() system         { return &patchouli{shards: 1} }
func stockServers() system    { return &patchouli{shards: 1, stock: true} }
func remoteClients() system   { return &dialled{patchouli{shards: 1}} }
func oneRemoteClient() system { return &sharing{system: remoteClients()} }
func oneEtcdClient() system   { return &sharing{system: etcdMembers()} }
func library() system         { return new(embedded) }
func etcdMembers() system     { return new(etcd) }
func durableValkey() system   { return &valkey{durable: true} }
func inMemoryValkey() system  { return new(valkey) }
func hashicorpRaft() system   { return new(hashicorp) }

// trials puts the clients where the peer allows, for both systems: only etcd
// serves these commands on every member.
func (c *comparison) trials() []trial {
	sets, gets := keyCommand(loadgen.Data.Sets), keyCommand(loadgen.Data.Gets)
	return []trial{{
		name: "set", subject: servers, peer: etcdMembers, measure: c.under(sets, 64, 1, c.Placement),
		lines: []line{{"SET, 64 clients", rate, 6}, {"SET, 64 clients, 99th percentile", p99Wait, 0.25}},
	}, {
		name: "set-stock", subject: stockServers, peer: etcdMembers, measure: c.under(sets, 64, 1, c.Placement),
		lines: []line{{"SET, 64 clients, through go-redis", rate, 6}},
	}, {
		name: "remote", subject: oneRemoteClient, peer: oneEtcdClient, measure: c.under(sets, 64, 1, onLeader),
		lines: []line{{"Go client, 64 writers that share one", rate, 3}},
	}, {
		name: "remote-each", subject: remoteClients, peer: etcdMembers, measure: c.under(sets, 64, 1, onLeader),
		lines: []line{{"Go client, 64 writers with one each", rate, 3}},
	}, {
		name: "set-256", subject: servers, peer: durableValkey, measure: c.under(sets, 256, 1, onLeader),
		lines: []line{{"SET, 256 clients", rate, 2}},
	}, {
		name: "set-pipelined", subject: servers, peer: durableValkey, measure: c.under(sets, 64, 16, onLeader),
		lines: []line{{"SET, 64 clients, pipelines of 16", rate, 3}},
	}, {
		name: "set-alone", subject: servers, peer: etcdMembers, measure: c.under(sets, 1, 1, onLeader),
		lines: []line{{"SET, 1 client, median", medianWait, 0.5}},
	}, {
		name: "get", subject: servers, peer: etcdMembers, measure: c.under(gets, 64, 1, c.Placement),
		lines: []line{{"linearizable GET, 64 clients", rate, 5}},
	}, {
		name: "get-pipelined", subject: servers, peer: inMemoryValkey, measure: c.under(gets, 64, 16, onLeader),
		lines: []line{{"linearizable GET, 64 clients, pipelines of 16", rate, 0.8}},
	}, {
		name: "limiter", subject: servers, peer: durableValkey, measure: c.limiting(c.Keys, onLeader),
		lines: []line{{"redis_rate, 64 clients, many keys", rate, 1}},
	}, {
		name: "limiter-hot", subject: servers, peer: durableValkey, measure: c.limiting(1, onLeader),
		lines: []line{{"redis_rate, 64 clients, one key", rate, 1}},
	}, {
		name: "limiter-hot-spread", subject: servers, peer: durableValkey, measure: c.limiting(1, onAll),
		lines: []line{{"redis_rate, 64 clients, one key, through all nodes", rate, 1}},
	}, {
		name: "metrics-set", subject: servers, peer: unmeteredServers, measure: c.under(sets, 64, 1, c.Placement),
		lines: []line{{"with metrics: SET, 64 clients", rate, 0.97}},
	}, {
		name: "metrics-get-pipelined", subject: servers, peer: unmeteredServers, measure: c.under(gets, 64, 16, onLeader),
		lines: []line{{"with metrics: GET, 64 clients, pipelines of 16", rate, 0.97}},
	}, {
		name: "embedded", subject: library, peer: hashicorpRaft, measure: c.under(sets, 4096, 1, onLeader),
		lines: []line{{"embedded writes, 4,096 callers", rate, 8}},
	}, {
		name: "failover", subject: servers, peer: etcdMembers, spoils: true, measure: c.killingTheLeader,
		lines: []line{{"longest write gap when the leader is killed", longestWait, 0.5}},
	}, {
		name: "heap", subject: library, peer: inMemoryValkey, spoils: true, measure: c.holdingManyKeys,
		lines: []line{{"memory per key, live heap against resident", keyMemory, 1.25}},
	}, {
		name: "resident", subject: servers, peer: inMemoryValkey, spoils: true, measure: c.holdingManyKeys,
		lines: []line{{"memory per key, resident", keyMemory, 2}},
	}}
}

// under writes every key before a system's first round.
func (c *comparison) under(command keyCommand, clients, depth int, p placement) func(context.Context, system) (reading, error) {
	data, filled := loadgen.NewData(c.Keys, c.ValueSize), map[system]bool{}
	return func(ctx context.Context, s system) (reading, error) {
		if !filled[s] {
			if err := fill(ctx, s, data); err != nil {
				return reading{}, err
			}
			filled[s] = true
		}
		l := load{workload: command.on(s, data, depth), clients: clients, placement: p, warmUp: c.WarmUp, duration: c.Duration}
		m, err := l.measure(ctx, s)
		return reading{Measurement: m}, err
	}
}

// killingTheLeader has one client of a follower, who repeats a write until it succeeds.
// A try is short, or etcd would hold one that went to the dead leader for 7 s.
func (c *comparison) killingTheLeader(ctx context.Context, s system) (reading, error) {
	const try, killWithin = 100 * time.Millisecond, time.Second
	leader, err := s.leader(ctx)
	if err != nil {
		return reading{}, err
	}
	follower := (leader + 1) % len(memberNames)
	writer := keyCommand(loadgen.Data.Sets).on(s, loadgen.NewData(c.Keys, c.ValueSize), 1)
	succeeds := func(ctx context.Context) bool {
		ctx, cancel := context.WithTimeout(ctx, try)
		defer cancel()
		write, err := writer(ctx, follower)
		if err == nil {
			_, err = write(ctx)
		}
		if err != nil {
			<-ctx.Done()
		}
		return err == nil
	}
	insist := func(ctx context.Context) (int, error) {
		for !succeeds(ctx) {
			if err := ctx.Err(); err != nil {
				return 0, err
			}
		}
		return 1, nil
	}
	m, err := loadgen.Load{
		Clients: 1, WarmUp: c.WarmUp, Duration: 3 * killWithin,
		Connect: func(context.Context, int) (loadgen.Client, error) { return insist, nil },
		Event: func(ctx context.Context) error {
			// At any point between heartbeats, and after the last unmeasured write has ended.
			if err := sleep(ctx, killWithin/2+rand.N(killWithin/2)); err != nil {
				return err
			}
			return s.kill(leader)
		},
	}.Measure(ctx)
	return reading{Measurement: m}, err
}

// holdingManyKeys measures by how much a member grows.
func (c *comparison) holdingManyKeys(ctx context.Context, s system) (reading, error) {
	before, err := s.memory()
	if err != nil {
		return reading{}, err
	}
	if err := fill(ctx, s, loadgen.NewData(c.MemoryKeys, c.ValueSize)); err != nil {
		return reading{}, err
	}
	if err := sleep(ctx, c.Settle); err != nil {
		return reading{}, err
	}
	after, err := s.memory()
	return reading{bytesPerKey: float64(after-before) / float64(c.MemoryKeys)}, err
}
