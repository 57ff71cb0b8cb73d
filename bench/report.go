package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
)

// A series is one system's measurements, a round each.
type series struct {
	system string
	rounds []measurement
}

// A figure is a column of the summary.
type figure struct {
	heading  string
	decimals int
	of       func(measurement) float64
}

var figures = []figure{
	{"requests/s", 0, func(m measurement) float64 { return m.perSecond }},
	{"median ms", 2, func(m measurement) float64 { return m.median.Seconds() * 1000 }},
	{"p99 ms", 2, func(m measurement) float64 { return m.p99.Seconds() * 1000 }},
}

func printHeading(w io.Writer, l load, rounds int, dir string) {
	fmt.Fprintf(w, "%s\n%d clients, placement %s; %d rounds of %v, each after %v of warm-up\n",
		l.workload.description, l.clients, l.placement, rounds, l.duration, l.warmUp)
	printMachine(w, dir)
}

func printMachine(w io.Writer, dir string) {
	fmt.Fprintf(w, "%s %s/%s, %d CPUs for all servers and clients; data in %s\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), dir)
}

func printRound(w io.Writer, round int, system string, m measurement) {
	fmt.Fprintf(w, "round %d  %-12s", round, system)
	for _, f := range figures {
		fmt.Fprintf(w, "  %8.*f %s", f.decimals, f.of(m), f.heading)
	}
	fmt.Fprintln(w)
}

// printSummary prints each system's figures, then the ratios of the first's to
// each other's. A ratio is taken within a round, where both met the same machine.
func printSummary(w io.Writer, results []series) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	defer table.Flush()
	row := func(label string, cell func(figure) string) {
		fmt.Fprint(table, label)
		for _, f := range figures {
			fmt.Fprint(table, "\t", cell(f))
		}
		fmt.Fprintln(table)
	}
	row("\nmedian of rounds (least to most)", func(f figure) string { return f.heading })
	for _, s := range results {
		row(s.system, func(f figure) string { return spread(s.values(f), f.decimals) })
	}
	for _, peer := range results[1:] {
		row(results[0].system+" / "+peer.system, func(f figure) string {
			ratios := results[0].values(f)
			for round, value := range peer.values(f) {
				ratios[round] /= value
			}
			return spread(ratios, 2)
		})
	}
}

func (s series) values(f figure) []float64 {
	values := make([]float64, len(s.rounds))
	for round, m := range s.rounds {
		values[round] = f.of(m)
	}
	return values
}

func spread(values []float64, decimals int) string {
	slices.Sort(values)
	n := len(values)
	median := (values[(n-1)/2] + values[n/2]) / 2
	return fmt.Sprintf("%.*f (%.*f to %.*f)", decimals, median, decimals, values[0], decimals, values[n-1])
}
