//go:build unix

package e2e_test

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchouli/patchouli/linearizability"
)

var (
	tortureFor  = flag.Duration("torture.for", 0, "the least time under faults; zero skips TestTorture")
	tortureSeed = flag.Uint64("torture.seed", 0, "the seed of the faults and the workload; zero draws one")
	tortureBug  = flag.String("torture.bug", "", "a bug to plant")
)

var tortureNodes = []string{"a", "b", "c", "d", "e"}

const (
	tortureShards = 3
	// tortureWrites is how many writes each node must acknowledge after each round.
	tortureWrites = 3
	// tortureAnswers is the least that a run must have to check. A slow machine takes longer.
	tortureAnswers = 2000
	// tortureOvertime is how much longer than asked a run may take to meet all that it must.
	tortureOvertime = 3 * processPatience
	tortureStride   = 13 // of the stock that gives moves and snapshots their bulk
)

// A torture is a cluster of real processes under load and faults.
type torture struct {
	binary  string
	nodes   servedCluster
	network *network
	load    *checkedLoad

	runs    map[*servedNode][]*process
	killed  map[*process]bool
	struck  map[string]int // by the name of the fault
	moves   atomic.Int64
	journal bytes.Buffer
}

func TestTorture(t *testing.T) {
	if *tortureFor == 0 {
		t.Skip("run make torture")
	}
	seed := cmp.Or(*tortureSeed, 1+rand.Uint64N(1e9))
	r := &torture{
		binary: buildForTorture(t, *tortureBug), nodes: planCluster(t, tortureNodes...),
		runs: map[*servedNode][]*process{}, killed: map[*process]bool{}, struck: map[string]int{},
	}
	t.Cleanup(func() { r.keepEvidence(t) }) // runs once all else has stopped
	r.note(t, "make torture FOR=%v SEED=%d BUG=%s", *tortureFor, seed, *tortureBug)
	r.network = interpose(t, r.nodes)
	for _, n := range r.nodes {
		n.flags = []string{"--shards", fmt.Sprint(tortureShards)}
	}
	r.launch(t, r.nodes)
	defer r.nodes.kill() // or after a failure the clients might wait long for replies
	r.awaitReady(t)
	stock := stockUp(t, r.nodes[0], tortureStride)
	launch(t, commandOf(r.binary, "settings", "--move-rate", tortureMoveRate, "--addr", r.nodes[0].http)).exitsWith(t, 0)
	r.load = newLoad(t, r.nodes, true, seed)
	r.load.perPhase = tortureWrites

	r.torment(t, seed)

	eventually(t, "the last move ends", func() bool { return r.nodes[0].lastPlan(t).Finished() })
	r.nodes.settles(t)
	r.load.end()
	for _, n := range r.nodes {
		eventually(t, "node "+n.name+" answers the audit", func() bool { return r.load.audit(t, n) })
	}
	r.load.isLinearizable(t)
	stock.audit(t, r.nodes[0])
	if n := r.logged("level=ERROR"); n > 0 {
		t.Errorf("the nodes logged %d errors", n)
	}
}

// torment deals rounds of faults, under moves, until the time is up and nothing is lacking.
func (r *torture) torment(t *testing.T, seed uint64) {
	ctx, stop := context.WithCancel(t.Context())
	var churn sync.WaitGroup
	defer churn.Wait()
	defer stop()
	churn.Go(func() { r.moveSlots(ctx, seed) })
	for _, n := range r.nodes {
		client := redisWithoutRetries(t, n.resp)
		churn.Go(func() { padLogs(ctx, client) })
	}

	end := time.Now().Add(*tortureFor)
	for round := range schedule(seed) {
		r.inflict(t, round)
		r.note(t, "healed")
		r.awaitReady(t)
		r.load.progresses(t, "after that", r.nodes)
		counts, lacking := r.coverage()
		switch late := time.Since(end); {
		case late > 0 && !lacking:
			r.note(t, "%s", counts)
			return
		case late > tortureOvertime:
			t.Fatalf("something never happened: %s", counts)
		}
	}
}

// coverage counts all that must happen for a pass to mean something.
func (r *torture) coverage() (counts string, lacking bool) {
	var parts []string
	count := func(what string, n, least int) {
		parts, lacking = append(parts, fmt.Sprintf("%s: %d", what, n)), lacking || n < least
	}
	for _, f := range faults {
		count(f.name, r.struck[f.name], 1)
	}
	count("snapshots saved", r.logged("saved a snapshot"), 1)
	count("snapshots installed", r.logged("installed a snapshot"), 1)
	count("moves done", int(r.moves.Load()), 1)
	var answered, failed int
	for _, n := range r.nodes {
		tally := r.load.tally(n)
		answered, failed = answered+tally.answered, failed+tally.broken+len(tally.refusals)
	}
	count("operations answered", answered, max(tortureAnswers, failed))
	count("broken or refused", failed, 1)
	return strings.Join(parts, ", "), lacking
}

func (r *torture) launch(t *testing.T, nodes servedCluster) {
	t.Helper()
	for _, n := range nodes {
		n.process = launch(t, commandOf(r.binary, n.args()...))
		n.quiet = true
		r.runs[n] = append(r.runs[n], n.process)
	}
}

func (r *torture) awaitReady(t *testing.T) {
	t.Helper()
	for _, n := range r.nodes {
		n.awaitReady(t)
	}
}

// logged counts a text in the logs of all the nodes.
func (r *torture) logged(text string) (n int) {
	for _, runs := range r.runs {
		for _, p := range runs {
			n += strings.Count(p.stderr.String(), text)
		}
	}
	return n
}

// note logs with the time of day in UTC, as the checker's report gives it.
func (r *torture) note(t *testing.T, format string, args ...any) {
	t.Helper()
	line := time.Now().UTC().Format("15:04:05.000 ") + fmt.Sprintf(format, args...)
	t.Log(line)
	fmt.Fprintln(&r.journal, line)
}

// keepEvidence saves what a failed run leaves to go on, since no seed replays one exactly.
func (r *torture) keepEvidence(t *testing.T) {
	if !t.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", "patchouli-torture-")
	succeeds(t, err)
	keep := func(name string, content *bytes.Buffer) {
		succeeds(t, os.WriteFile(filepath.Join(dir, name), content.Bytes(), 0o600))
		t.Log("kept", filepath.Join(dir, name))
	}
	keep("faults.log", &r.journal)
	for _, n := range r.nodes {
		var log bytes.Buffer
		for _, p := range r.runs[n] {
			fmt.Fprintf(&log, "%s--- %v\n", p.stderr.String(), p.cmd.ProcessState)
		}
		keep("node-"+n.name+".log", &log)
	}
	if r.load == nil {
		return
	}
	var file, page bytes.Buffer
	history := r.load.workload.History()
	succeeds(t, linearizability.WriteHistory(&file, history, loadCheckOptions))
	keep("history.jsonl", &file)
	if err := linearizability.Visualize(&page, history, loadCheckOptions); err != nil {
		t.Log(err)
	} else {
		keep("history.html", &page)
	}
	t.Log("to check it again: patchouli check", filepath.Join(dir, "history.jsonl"))
}
