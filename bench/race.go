package main

import (
	"context"
	"fmt"
	"io"
	"time"
)

// A pace says how two workloads are measured against each other.
type pace struct {
	Rounds   int           `default:"5" help:"How many times each workload is measured."`
	Duration time.Duration `default:"4s" help:"Length of one measurement."`
	WarmUp   time.Duration `default:"500ms" help:"Unmeasured load before each measurement."`
	Clients  int           `default:"64" help:"Closed-loop clients, spread over the nodes."`
}

func (p pace) valid() bool { return min(p.Rounds, p.Clients) > 0 && p.Duration > 0 && p.WarmUp >= 0 }

func (p pace) load(w workload) load {
	return load{workload: w, clients: p.Clients, placement: onAll, warmUp: p.WarmUp, duration: p.Duration}
}

type rival struct {
	name     string
	workload workload
}

// race measures the two in turns, and returns the median ratio of their rates in a round.
func (p pace) race(ctx context.Context, out io.Writer, s system, subject, baseline rival) (float64, error) {
	return p.raceOn(ctx, out, [2]system{s, s}, subject, baseline)
}

// raceOn is race with a system for each.
func (p pace) raceOn(ctx context.Context, out io.Writer, systems [2]system, subject, baseline rival) (float64, error) {
	rivals := []rival{subject, baseline}
	results := []series{{system: subject.name}, {system: baseline.name}}
	for round := range p.Rounds {
		for _, i := range turns(round) {
			m, err := p.load(rivals[i].workload).measure(ctx, systems[i])
			if err != nil {
				return 0, fmt.Errorf("%s, round %d: %w", rivals[i].name, round+1, err)
			}
			r := reading{Measurement: m}
			results[i].rounds = append(results[i].rounds, r)
			printRound(out, round+1, rivals[i].name, r, []figure{rate, medianWait, p99Wait})
		}
	}
	printSummary(out, results[0], results[1])
	return results[0].over(results[1], rate).median, nil
}
