package remote

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/relay"
	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/pb"
)

// The first report comes early, so that a new client soon shows.
const (
	firstReport    = time.Second
	reportInterval = 10 * time.Second
)

// unnamed counts the connections of this process that have had no name.
var unnamed atomic.Uint64

func defaultName() string {
	host, _ := os.Hostname()
	program, _ := os.Executable()
	suffix := fmt.Sprintf(":%d", os.Getpid())
	if n := unnamed.Add(1); n > 1 {
		suffix += fmt.Sprintf("#%d", n)
	}
	name := filepath.Base(program) + "@" + host
	return strings.ToValidUTF8(name[:min(len(name), relay.MaxClientName-len(suffix))], "") + suffix
}

// A reporter times a connection's calls, and tells one node of them.
type reporter struct {
	name string

	mu      sync.Mutex
	latency figures.Histogram
	errors  uint64
}

// record counts a call with all its tries: a command, or a pipeline or transaction as a whole.
func (r *reporter) record(took time.Duration, requests []request.Request) {
	sample, failed := figures.SampleOf(took), slices.ContainsFunc(requests, gaveUp)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latency.Record(sample, 1); failed {
		r.errors++
	}
}

// take returns the report on all since the last.
func (r *reporter) take(interval time.Duration) *pb.ClientReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := &r.latency
	report := &pb.ClientReport{
		Name: r.name, IntervalNs: int64(interval), Calls: h.Count, Errors: r.errors,
		P50Ns: int64(h.Quantile(0.5)), P90Ns: int64(h.Quantile(0.9)), P99Ns: int64(h.Quantile(0.99)), P999Ns: int64(h.Quantile(0.999)),
	}
	r.latency, r.errors = figures.Histogram{}, 0
	return report
}

// run ends with the pool. While there is no node to tell, the interval goes on.
func (r *reporter) run(p *pool) {
	for began, wait := time.Now(), firstReport; ; wait = reportInterval {
		select {
		case <-time.After(wait):
		case <-p.ctx.Done():
			return
		}
		if s := p.anyStream(); s != nil {
			s.post(&pb.RunRequest{Report: r.take(time.Since(began))})
			began = time.Now()
		}
	}
}

// anyStream keeps to one node for as long as that serves, and does not wait.
func (p *pool) anyStream() *stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := p.best(anySlot); e != nil {
		return e.streams[0]
	}
	return nil
}
