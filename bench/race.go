package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"
)

// A pace says how two workloads are measured against each other on one cluster.
type pace struct {
	Rounds   int           `default:"5" help:"How many times each workload is measured."`
	Duration time.Duration `default:"4s" help:"Length of one measurement."`
	WarmUp   time.Duration `default:"500ms" help:"Unmeasured load before each measurement."`
	Clients  int           `default:"64" help:"Closed-loop clients, spread over the nodes."`
}

func (p pace) valid() bool { return min(p.Rounds, p.Clients) > 0 && p.Duration > 0 && p.WarmUp >= 0 }

func (p pace) load(w workload) load {
	return load{workload: w, clients: p.Clients, placement: "spread", warmUp: p.WarmUp, duration: p.Duration}
}

type rival struct {
	name     string
	workload workload
}

// race measures the two in turns, and returns the median ratio of their rates in a round.
func (p pace) race(ctx context.Context, out io.Writer, s system, subject, baseline rival) (float64, error) {
	rivals := []rival{subject, baseline}
	results := []series{{system: subject.name}, {system: baseline.name}}
	var ratios []float64
	for round := range p.Rounds {
		for turn := range rivals {
			i := (round + turn) % len(rivals) // each takes its turn at going first
			m, err := p.load(rivals[i].workload).measure(ctx, s)
			if err != nil {
				return 0, fmt.Errorf("%s, round %d: %w", rivals[i].name, round+1, err)
			}
			results[i].rounds = append(results[i].rounds, m)
			printRound(out, round+1, rivals[i].name, m)
		}
		ratios = append(ratios, results[0].rounds[round].perSecond/results[1].rounds[round].perSecond)
	}
	printSummary(out, results)
	slices.Sort(ratios)
	return quantile(ratios, 0.5), nil
}

func verdict(met bool) string {
	if met {
		return "target met"
	}
	return "target missed"
}
