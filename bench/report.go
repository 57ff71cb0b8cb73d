package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

// A series is one system's readings, a round each.
type series struct {
	system string
	rounds []reading
}

// A figure is one number of a reading.
type figure struct {
	unit         string
	decimals     int
	moreIsBetter bool
	of           func(reading) float64
}

var (
	rate        = figure{"a second", 0, true, func(r reading) float64 { return r.PerSecond }}
	medianWait  = figure{"ms", 2, false, func(r reading) float64 { return milliseconds(r.Median) }}
	p99Wait     = figure{"ms", 1, false, func(r reading) float64 { return milliseconds(r.P99) }}
	longestWait = figure{"ms", 0, false, func(r reading) float64 { return milliseconds(r.Longest) }}
	keyMemory   = figure{"bytes", 0, false, func(r reading) float64 { return r.bytesPerKey }}
)

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (s series) values(f figure) []float64 {
	values := make([]float64, len(s.rounds))
	for round, r := range s.rounds {
		values[round] = f.of(r)
	}
	return values
}

// over takes a ratio within each round, where both met the same machine.
func (s series) over(other series, f figure) spread {
	ratios := s.values(f)
	for round, value := range other.values(f) {
		ratios[round] /= value
	}
	return spreadOf(ratios)
}

// A spread sums up the rounds.
type spread struct{ median, least, most float64 }

func spreadOf(values []float64) spread {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return spread{(sorted[(n-1)/2] + sorted[n/2]) / 2, sorted[0], sorted[n-1]}
}

func (s spread) format(decimals int) string {
	return fmt.Sprintf("%s (%s to %s)", number(s.median, decimals), number(s.least, decimals), number(s.most, decimals))
}

func number(x float64, decimals int) string {
	return humanize.FormatFloat("#,###."+"######"[:decimals], x)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}

func printHeading(w io.Writer, work string, l load, rounds int, dir string) {
	fmt.Fprintf(w, "%s\n%d clients, placement %s; %d rounds of %v, each after %v of warm-up\n",
		work, l.clients, l.placement, rounds, l.duration, l.warmUp)
	printMachine(w, dir)
}

func printMachine(w io.Writer, dir string) {
	fmt.Fprintf(w, "%s %s/%s, %d CPUs for all servers and clients; data in %s\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), dir)
}

func printRound(w io.Writer, round int, system string, r reading, figures []figure) {
	fmt.Fprintf(w, "round %d  %-24s", round, system)
	for _, f := range figures {
		fmt.Fprintf(w, "  %9s %s", number(f.of(r), f.decimals), f.unit)
	}
	fmt.Fprintln(w)
}

// printSummary prints the rates and waits of two series, and their ratios.
func printSummary(w io.Writer, subject, baseline series) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\nmedian of rounds (least to most)\trequests/s\tmedian ms\tp99 ms")
	printRow := func(label string, cell func(figure) string) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", label, cell(rate), cell(medianWait), cell(p99Wait))
	}
	for _, s := range []series{subject, baseline} {
		printRow(s.system, func(f figure) string { return spreadOf(s.values(f)).format(f.decimals) })
	}
	printRow(subject.system+" / "+baseline.system, func(f figure) string { return subject.over(baseline, f).format(2) })
}

// A row is a line of the comparison, as measured.
type row struct {
	line
	subject, peer series
}

func (r row) ratio() spread { return r.subject.over(r.peer, r.figure) }

func (r row) met() bool {
	if r.figure.moreIsBetter {
		return r.ratio().median >= r.target
	}
	return r.ratio().median <= r.target
}

// printComparison prints Markdown.
func printComparison(w io.Writer, rows []row) {
	fmt.Fprintln(w, "\n| work | Patchouli | peer | its figure | ratio | target |\n| --- | --- | --- | --- | --- | --- |")
	for _, r := range rows {
		median := func(s series) string {
			return number(spreadOf(s.values(r.figure)).median, r.figure.decimals) + " " + r.figure.unit
		}
		bound := "≤"
		if r.figure.moreIsBetter {
			bound = "≥"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s %v, %s |\n",
			r.work, median(r.subject), r.peer.system, median(r.peer), r.ratio().format(2), bound, r.target, verdict(r.met()))
	}
}
