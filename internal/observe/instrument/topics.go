package instrument

import (
	"context"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/peercall"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

// What every node answers its peers.
const (
	Readings     peercall.Topic[struct{}, figures.Reading]            = "figures"
	Reports      peercall.Topic[struct{}, []figures.Client]           = "clients"
	SlowEntries  peercall.Topic[SlowLogQuestion, []figures.SlowEntry] = "slow-log"
	SlowLogReset peercall.Topic[struct{}, struct{}]                   = "slow-log-reset"
)

// A SlowLogQuestion asks for the newest entries of some namespaces, or of all.
type SlowLogQuestion struct {
	Limit      int
	Namespaces []string
	Everywhere bool
}

// Serve answers those topics. read returns the node's whole reading.
func (s *Set) Serve(x *peercall.Exchange, read func(context.Context) (figures.Reading, error)) {
	Readings.Serve(x, func(ctx context.Context, _ struct{}) (figures.Reading, error) { return read(ctx) })
	Reports.Serve(x, func(context.Context, struct{}) ([]figures.Client, error) { return s.Clients.List(time.Now()), nil })
	SlowEntries.Serve(x, func(_ context.Context, q SlowLogQuestion) ([]figures.SlowEntry, error) {
		return fitting(s.SlowLog.Newest(q.Limit, func(name string) bool { return q.Everywhere || slices.Contains(q.Namespaces, name) })), nil
	})
	SlowLogReset.Serve(x, func(context.Context, struct{}) (struct{}, error) {
		s.SlowLog.Reset()
		return struct{}{}, nil
	})
}

// fitting leaves off the oldest entries of a log that is too large for one answer.
func fitting(entries []figures.SlowEntry) []figures.SlowEntry {
	const entryOverhead = 1024 // more than all but the arguments
	room := peercall.MaxSize
	for i, e := range entries {
		room -= entryOverhead
		for _, arg := range e.Args {
			room -= len(arg)
		}
		if room < 0 {
			return entries[:i]
		}
	}
	return entries
}
