package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

// The longest wait during a move is to be under one of these: a multiple of the
// longest without a move, or a time.
const (
	targetRatio = 5
	targetWait  = 100 * time.Millisecond
)

// A moveBench moves the slot of a large dict back and forth between two shards.
// A window with a move outlasts it, to take in the sender's clearing up.
type moveBench struct {
	Rounds    int           `default:"4" help:"How many moves are made at each rate."`
	Window    time.Duration `default:"25s" help:"Length of one measurement, with a move or without. A move must fit in it."`
	WarmUp    time.Duration `default:"1s" help:"Unmeasured load before each measurement."`
	Clients   int           `default:"16" help:"Closed-loop writers, spread over the nodes."`
	Fields    int           `default:"1000000" help:"Number of fields in the dict."`
	Keys      int           `default:"100000" help:"Number of other keys that are written, in both shards."`
	ValueSize int           `default:"100" help:"Bytes in a value."`
	Site      site          `embed:""`
}

// Validate is called by kong.
func (b *moveBench) Validate() error {
	if min(b.Rounds, b.Clients, b.Keys, b.ValueSize) < 1 || b.Window <= 0 || b.WarmUp < 0 {
		return errNotPositive
	}
	if b.Fields < b.Clients {
		return errors.New("the dict needs a field for each client")
	}
	return nil
}

func (b *moveBench) Run() error {
	dict := &largeDict{valueSize: b.ValueSize, fields: make([]dictField, b.Fields)}
	cluster, others := &patchouli{shards: 2}, loadgen.NewData(b.Keys, b.ValueSize)
	s := shuttle{cluster: cluster, dict: dict, load: load{
		workload: halfAndHalf(cluster.repeating(dict.overwrite), keyCommand(loadgen.Data.Sets).on(cluster, others, 1)),
		clients:  b.Clients, placement: onAll, warmUp: b.WarmUp, duration: b.Window,
	}}
	return b.Site.with([]system{s.cluster}, func(ctx context.Context, dir string) error {
		work := fmt.Sprintf("half: overwrites in a dict of %d fields (%.1f MB); half: writes to %v", b.Fields, float64(dict.size())/1e6, others)
		printHeading(os.Stdout, work, s.load, b.Rounds, dir)
		if err := s.prepare(ctx); err != nil {
			return err
		}
		if err := s.series(ctx, fmt.Sprintf("at the default rate of %d MiB/s", layout.DefaultMoveRate>>20), b.Rounds); err != nil {
			return err
		}
		if err := s.cluster.admin(ctx, "settings", "--move-rate", "0"); err != nil {
			return err
		}
		return s.series(ctx, "unthrottled", b.Rounds)
	})
}

// halfAndHalf draws each request from one of two workloads.
func halfAndHalf(first, second workload) workload {
	return func(ctx context.Context, member int) (loadgen.Client, error) {
		a, errA := first(ctx, member)
		b, errB := second(ctx, member)
		both := []loadgen.Client{a, b}
		return func(ctx context.Context) (int, error) { return both[rand.IntN(2)](ctx) }, errors.Join(errA, errB)
	}
}

// A shuttle is a cluster of two shards, one of which has the dict.
type shuttle struct {
	cluster *patchouli
	dict    *largeDict
	load    load
	holder  int // the shard's index
}

// A moveRound is the longest waits in two windows, and the move in the second.
type moveRound struct {
	still, moving time.Duration
	took          time.Duration
}

func (r moveRound) ratio() float64 { return float64(r.moving) / float64(r.still) }

func (r moveRound) meetsTarget() bool { return r.ratio() < targetRatio || r.moving < targetWait }

func (r moveRound) String() string {
	return fmt.Sprintf("longest wait %6.1f ms without a move, %6.1f ms with one, ratio %5.2f, target %s",
		r.still.Seconds()*1000, r.moving.Seconds()*1000, r.ratio(), verdict(r.meetsTarget()))
}

func (s *shuttle) prepare(ctx context.Context) error {
	if err := s.moveTo(ctx, s.holder); err != nil {
		return err
	}
	c := s.cluster.dial(0)
	defer c.Close()
	if err := s.dict.fill(ctx, c); err != nil {
		return err
	}
	// The snapshots that filling sets off must not lengthen the first waits without a move.
	_, err := s.load.measure(ctx, s.cluster)
	return err
}

func (s *shuttle) moveTo(ctx context.Context, shard int) error {
	return s.cluster.carryOut(ctx, "slots", "move", strconv.Itoa(keyspace.Slot([]byte(dictKey))), "--to", strconv.Itoa(shard+1))
}

func (s *shuttle) series(ctx context.Context, title string, rounds int) error {
	fmt.Println(title)
	var worst moveRound
	var rates []float64
	for i := range rounds {
		r, err := s.round(ctx)
		if err != nil {
			return fmt.Errorf("%s, round %d: %w", title, i+1, err)
		}
		worst.still, worst.moving = max(worst.still, r.still), max(worst.moving, r.moving)
		rates = append(rates, float64(s.dict.size())/1e6/r.took.Seconds())
		fmt.Printf("round %d  %v; moved in %.2f s at %.1f MB/s\n", i+1, r, r.took.Seconds(), rates[i])
	}
	fmt.Printf("in all   %v; %s MB/s; no client error, dict verified after each move\n\n", worst, spreadOf(rates).format(1))
	return nil
}

func (s *shuttle) round(ctx context.Context) (r moveRound, err error) {
	still, err := s.load.measure(ctx, s.cluster)
	if err != nil {
		return r, fmt.Errorf("without a move: %w", err)
	}
	before, err := s.cluster.ledShards(ctx)
	if err != nil {
		return r, err
	}

	s.holder = 1 - s.holder
	withMove := s.load
	withMove.event = func(ctx context.Context) error {
		began := time.Now()
		err := s.moveTo(ctx, s.holder)
		if r.took = time.Since(began); r.took > s.load.duration {
			return fmt.Errorf("it outlasted the --window of %v", s.load.duration)
		}
		return err
	}
	moving, err := withMove.measure(ctx, s.cluster)
	if err != nil {
		return r, fmt.Errorf("with a move: %w", err)
	}
	r.still, r.moving = still.Longest, moving.Longest

	after, err := s.cluster.ledShards(ctx)
	if err != nil {
		return r, err
	}
	if after[s.holder].Slots != before[s.holder].Slots+1 {
		return r, fmt.Errorf("the slot did not move: the shards are %+v", after)
	}
	c := s.cluster.dial(s.holder)
	defer c.Close()
	return r, s.dict.verify(ctx, c)
}
