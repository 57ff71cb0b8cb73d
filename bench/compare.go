package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

type comparison struct {
	Only       []string      `placeholder:"TRIAL" help:"Run only these trials, by the names that a run prints."`
	Rounds     int           `default:"5" help:"How many times each system is measured in each trial."`
	Duration   time.Duration `default:"10s" help:"Length of one measurement."`
	WarmUp     time.Duration `default:"1s" help:"Unmeasured load before each measurement."`
	Placement  placement     `default:"spread" enum:"spread,leader" help:"Where many clients connect in the trials against etcd: spread over all nodes, or all on the leader."`
	Keys       int           `default:"100000" help:"Number of keys that requests are drawn from."`
	ValueSize  int           `default:"100" help:"Bytes in a value."`
	MemoryKeys int           `default:"1000000" help:"Number of keys whose memory is measured."`
	Settle     time.Duration `default:"5s" help:"Time between writing those keys and measuring their memory."`
	Chart      string        `placeholder:"FILE" help:"Where to write a chart of the ratios, as SVG."`
	Site       site          `embed:""`
}

// Validate is called by kong.
func (c *comparison) Validate() error {
	if min(c.Rounds, c.Keys, c.ValueSize, c.MemoryKeys) < 1 || c.Duration <= 0 || min(c.WarmUp, c.Settle) < 0 {
		return errNotPositive
	}
	var names []string
	for _, t := range c.trials() {
		names = append(names, t.name)
	}
	for _, name := range c.Only {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%q is not a trial, which are: %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

func (c *comparison) Run() error {
	trials := slices.DeleteFunc(c.trials(), func(t trial) bool { return len(c.Only) > 0 && !slices.Contains(c.Only, t.name) })
	// Not after minutes of other trials.
	if slices.ContainsFunc(trials, func(t trial) bool { _, is := t.peer().(*valkey); return is }) {
		if _, err := valkeyVersion(); err != nil {
			return err
		}
	}
	err := c.Site.with(nil, func(_ context.Context, dir string) error {
		fmt.Printf("%d keys with %d-byte values; %d rounds of %v, each after %v of warm-up\n", c.Keys, c.ValueSize, c.Rounds, c.Duration, c.WarmUp)
		printMachine(os.Stdout, dir)
		return printFloor(os.Stdout, dir)
	})
	if err != nil {
		return err
	}
	var table []row
	for _, t := range trials {
		rows, err := c.run(os.Stdout, t)
		if err != nil {
			printComparison(os.Stdout, table)
			return fmt.Errorf("%s: %w", t.name, err)
		}
		table = append(table, rows...)
	}
	printComparison(os.Stdout, table)
	if c.Chart == "" {
		return nil
	}
	return os.WriteFile(c.Chart, chart(table), 0o666)
}

// run starts systems of the trial's own, so that no other is idling beside them.
func (c *comparison) run(out io.Writer, t trial) ([]row, error) {
	fmt.Fprintf(out, "\n%s\n", t.name)
	var results [2]series
	for round := 0; round < c.Rounds; {
		systems := []system{t.subject(), t.peer()}
		err := c.Site.with(systems, func(ctx context.Context, _ string) error {
			for fit := true; fit && round < c.Rounds; fit, round = !t.spoils, round+1 {
				for _, i := range turns(round) {
					r, err := t.measure(ctx, systems[i])
					if err != nil {
						return fmt.Errorf("%s, round %d: %w", systems[i].name(), round+1, err)
					}
					results[i] = series{systems[i].name(), append(results[i].rounds, r)}
					printRound(out, round+1, systems[i].name(), r, t.figures())
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	var rows []row
	for _, l := range t.lines {
		rows = append(rows, row{l, results[0], results[1]})
	}
	return rows, nil
}

// turns lets each of two go first in every other round.
func turns(round int) []int { return []int{round % 2, 1 - round%2} }

func (t trial) figures() (figures []figure) {
	for _, l := range t.lines {
		figures = append(figures, l.figure)
	}
	return figures
}
