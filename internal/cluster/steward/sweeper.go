package steward

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// How many resolutions, and how many removals of spread keys, a worker has under way.
const (
	maxResolving = 1024
	maxRemoving  = 256
)

// A sweeper remembers what the worker's shards have been left with: the traces of
// transactions, and spread keys past their deadlines.
type sweeper struct {
	resolving map[traceID]bool
	removing  map[string]bool
}

type traceID struct {
	group   wire.GroupID
	attempt keyspace.Attempt
}

func newSweeper() sweeper { return sweeper{resolving: map[traceID]bool{}, removing: map[string]bool{}} }

func (s *Steward) sweep(group wire.GroupID, store *Store) {
	w, now, before := &s.sweeper, s.loop.Now(), store.traces
	store.traces = map[keyspace.Attempt]time.Duration{}
	for _, trace := range store.Participant().Traces() {
		id := traceID{group, trace.Attempt}
		since, known := before[trace.Attempt]
		if !known {
			since = now
		}
		if store.traces[trace.Attempt] = since; now-since >= s.Host.Tuning.Lease()/2 && !w.resolving[id] && len(w.resolving) < maxResolving {
			w.resolving[id] = true
			s.Submit(&router.Resolution{Group: group, Trace: trace, Done: func() {
				s.loop.Post(func() { delete(w.resolving, id) })
			}})
		}
	}
	for k := range store.Participant().Store.Lapsed() {
		if len(w.removing) == maxRemoving {
			break
		}
		s.removeLapsed(k)
	}
}

// removeLapsed just looks at the key: any coordinator that finds it lapsed removes it.
func (s *Steward) removeLapsed(k keyspace.Key) {
	id := k.ID()
	if s.sweeper.removing[id] {
		return
	}
	s.sweeper.removing[id] = true
	look := request.Command{Namespace: string(k.Namespace), Args: [][]byte{[]byte("exists"), k.Name}}
	s.Submit(router.NewCall([]request.Request{{Commands: []request.Command{look}}}, func() {
		s.loop.Post(func() { delete(s.sweeper.removing, id) })
	}))
}
