package instrument

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/registry"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

const (
	// MaxSlowEntries bounds a slow log, which so takes about 6 MiB at most.
	MaxSlowEntries = 1024
	// An entry is cut as in Redis.
	maxSlowArgs    = 32
	maxSlowArgSize = 128
)

// SlowLogSettings are the same on all nodes.
type SlowLogSettings struct {
	// SlowerThan is in microseconds. What takes that long is logged, and nothing if it is negative.
	SlowerThan int64 `json:"slower_than_us"`
	MaxEntries int   `json:"max_entries"`
}

// DefaultSlowLog allows ten times what Redis does, since the time here includes the wait for disks and peers.
var DefaultSlowLog = SlowLogSettings{SlowerThan: 100_000, MaxEntries: 128}

const slowLogDocument registry.Document[*SlowLogSettings] = "slow-log"

// SlowLogIn returns the settings that a map holds.
func SlowLogIn(m *layout.Map) SlowLogSettings {
	if stored, err := slowLogDocument.In(m); err == nil && stored != nil {
		return *stored
	}
	return DefaultSlowLog
}

// A SlowLogEdit changes the settings that it has.
type SlowLogEdit struct {
	SlowerThan, MaxEntries *int64
}

// Check says why the edit is invalid.
func (e SlowLogEdit) Check() error {
	if e.MaxEntries != nil && (*e.MaxEntries < 0 || *e.MaxEntries > MaxSlowEntries) {
		return fmt.Errorf("a slow log keeps 0 to %d entries", MaxSlowEntries)
	}
	return nil
}

// Store makes the edit, which has been checked, and waits until the nodes have it.
func (e SlowLogEdit) Store(ctx context.Context, store registry.Store) (now SlowLogSettings, err error) {
	err = slowLogDocument.Update(ctx, store, func(stored **SlowLogSettings) error {
		if now = DefaultSlowLog; *stored != nil {
			now = **stored
		}
		if e.SlowerThan != nil {
			now.SlowerThan = *e.SlowerThan
		}
		if e.MaxEntries != nil {
			now.MaxEntries = int(*e.MaxEntries)
		}
		*stored = &now
		return nil
	})
	if err == nil {
		store.AwaitSpread(ctx)
	}
	return now, err
}

// A SlowLog keeps a node's latest slow commands in memory.
type SlowLog struct {
	settings atomic.Pointer[SlowLogSettings]

	mu      sync.Mutex
	entries []figures.SlowEntry // oldest first
	nextID  uint64
}

// Configure takes the cluster's settings.
func (l *SlowLog) Configure(settings SlowLogSettings) {
	l.settings.Store(&settings)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trim()
}

// Settings returns those in effect.
func (l *SlowLog) Settings() SlowLogSettings { return *l.settings.Load() }

func (l *SlowLog) trim() {
	excess := max(len(l.entries)-l.Settings().MaxEntries, 0)
	clear(l.entries[:excess])
	l.entries = l.entries[excess:]
}

// Wants reports whether what has taken so long is to be logged.
func (l *SlowLog) Wants(took time.Duration) bool {
	threshold := l.settings.Load().SlowerThan
	return threshold >= 0 && took.Microseconds() >= threshold
}

// addBatch makes one entry for requests that were answered together. Which of them took the
// time cannot be told, so it names the likeliest. It leaves out a command that is meant to
// wait, and what is no command, which might be a password in the wrong place.
func (l *SlowLog) addBatch(b *batch, took time.Duration, who figures.Caller) {
	var heaviest *request.Command
	commands, most := 0, -1
	consider := func(c *request.Command, answer []byte) {
		weight := len(answer)
		for _, arg := range c.Args {
			weight += len(arg)
		}
		if commands++; weight > most && find(c.Args) != unknown {
			heaviest, most = c, weight
		}
	}
	for i := range b.requests {
		switch r := &b.requests[i]; {
		case !b.answered(i):
		case !r.Transaction && len(r.Commands) == 1 && find(r.Commands[0].Args).kind == figures.Blocking:
			return
		default:
			before := commands
			if r.Transaction {
				for c, answer := range results(r) {
					consider(c, answer)
				}
			}
			if commands == before {
				for j := range r.Commands {
					consider(&r.Commands[j], r.Reply)
				}
			}
		}
	}
	if heaviest != nil {
		l.add(*heaviest, commands, took, who)
	}
}

// Add logs a command that a door has answered by itself, and has removed any secret from.
func (l *SlowLog) Add(c request.Command, took time.Duration, who figures.Caller) {
	l.add(c, 1, took, who)
}

func (l *SlowLog) add(c request.Command, commands int, took time.Duration, who figures.Caller) {
	who.Name = clip(who.Name)
	e := figures.SlowEntry{At: time.Now(), Duration: took, Args: cut(c.Args), Commands: commands, Namespaces: []string{clip(c.Namespace)}, Caller: who}
	if _, second := sm.Needs(c); second.Namespace != "" {
		e.Namespaces = append(e.Namespaces, clip(second.Namespace))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	e.ID = l.nextID
	l.nextID++
	l.entries = append(l.entries, e)
	l.trim()
}

// clip leaves every valid namespace whole, and makes no invalid one valid.
func clip(name string) string {
	return strings.Clone(name[:min(len(name), request.MaxNamespaceSize+1)])
}

func cut(args [][]byte) [][]byte {
	kept := make([][]byte, min(len(args), maxSlowArgs))
	for i := range kept {
		switch arg := args[i]; {
		case i == maxSlowArgs-1 && len(args) > maxSlowArgs:
			kept[i] = fmt.Appendf(nil, "... (%d more arguments)", len(args)-i)
		case len(arg) > maxSlowArgSize:
			kept[i] = fmt.Appendf(nil, "%s... (%d more bytes)", arg[:maxSlowArgSize], len(arg)-maxSlowArgSize)
		default:
			kept[i] = slices.Clone(arg)
		}
	}
	return kept
}

// Newest returns up to limit entries, newest first, of those whose namespaces may all be read.
func (l *SlowLog) Newest(limit int, mayRead func(namespace string) bool) (found []figures.SlowEntry) {
	l.mu.Lock()
	all := slices.Clone(l.entries)
	l.mu.Unlock()
	for _, e := range slices.Backward(all) {
		if len(found) < limit && !slices.ContainsFunc(e.Namespaces, func(name string) bool { return !mayRead(name) }) {
			found = append(found, e)
		}
	}
	return found
}

// Reset drops the entries.
func (l *SlowLog) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

func (l *SlowLog) count() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.nextID
}
