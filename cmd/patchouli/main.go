// Command patchouli runs, inspects and simulates Patchouli clusters. It adds
// only flags and signals to packages node, server and sim.
//
// Results go to standard output; logs and errors go to standard error.
package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

type commandLine struct {
	Dev    devCommand    `cmd:"" help:"Run a whole cluster in this process, to try things out."`
	Serve  serveCommand  `cmd:"" help:"Run one node of a cluster."`
	Status statusCommand `cmd:"" help:"Show a cluster's nodes and shards."`
	Sim    simCommand    `cmd:"" help:"Run clusters in the simulator, under faults, and check their histories."`
}

func newParser(cli *commandLine) *kong.Kong {
	return kong.Must(cli,
		kong.Name("patchouli"),
		kong.Description("A replicated store with Redis's data structures, linearizable and durable."))
}

func main() {
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := newParser(new(commandLine)).Parse(args)
	if err != nil {
		exit(exitUsage, err)
	}
	if err := command.Run(); err != nil {
		exit(exitFailure, err)
	}
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "patchouli:", printable(err.Error()))
	os.Exit(code)
}

// printable escapes line breaks and terminal controls in text from elsewhere.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
