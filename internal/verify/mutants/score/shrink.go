package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/patchouli/patchouli/sim"
)

// fewFaults is few enough to read. Shrinking stops there, to save time.
const fewFaults = 5

// A shrinkage is what became of a failure's faults in the time that users' tests allow.
type shrinkage struct {
	From, To int
	Took     time.Duration
}

func (s *shrinkage) String() string {
	if s == nil {
		return ""
	}
	return fmt.Sprintf("%d to %d in %.0f s", s.From, s.To, s.Took.Seconds())
}

// playShrinking shrinks a seed that fails on the code that this program was built from.
func playShrinking(w io.Writer, seed uint64) error {
	ctx, cancel := context.WithTimeout(context.Background(), sim.ShrinkTime)
	defer cancel()
	var s *shrinkage
	began := time.Now()
	for smaller := range sim.Shrinking(ctx, sim.Options{Seed: seed, Duration: duration}) {
		faults := len(smaller.Script.Faults)
		if s == nil {
			s = &shrinkage{From: faults}
		}
		if s.To = faults; faults <= fewFaults {
			break
		}
	}
	if s == nil {
		return fmt.Errorf("seed %d passed when it was run again", seed)
	}
	s.Took = time.Since(began)
	return json.NewEncoder(w).Encode(s)
}

// shrink has a program with a bug in it shrink the seed that caught the bug.
func shrink(ctx context.Context, program string, seed uint64) (s *shrinkage, err error) {
	ctx, cancel := context.WithTimeout(ctx, sim.ShrinkTime+*patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, program, "-play", "-shrink", "-seeds", fmt.Sprint(seed)).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("shrinking seed %d: %w: %s", seed, err, firstLine(string(output)))
	}
	err = json.Unmarshal(output, &s)
	return s, err
}
