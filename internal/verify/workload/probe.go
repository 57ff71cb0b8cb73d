package workload

import "github.com/patchouli/patchouli/internal/base/request"

// A probe reads a family's keys or elements with a request each. Sent during a write
// across shards or just after it, it finds a shard that still shows the old data.
type probe struct {
	family *family
	reads  []request.Request
}

// pieces returns a read of each key, or of each element where the pattern has probes.
func (f *family) pieces() []request.Command {
	if f.pattern.probes == nil {
		return f.onEachKey(f.pattern.readWhole)
	}
	return f.onEachKey(f.pattern.probes...)
}

// newProbe returns a probe that has no reads if the family is all of one piece.
func (w *Workload) newProbe(f *family) probe {
	p, commands := probe{family: f}, f.pieces()
	if len(commands) > 1 {
		for _, i := range w.rng.Perm(len(commands))[:min(len(commands), maxPipeline-1)] {
			p.reads = append(p.reads, request.Request{Commands: commands[i : i+1]})
		}
	}
	return p
}

// continueProbe returns the next read of the client's probe, or all that are left.
func (w *Workload) continueProbe(c *client) []request.Request {
	n := 1
	if w.rng.IntN(3) == 0 {
		n = len(c.probe.reads)
	}
	requests := c.probe.reads[:n:n]
	c.probe.reads = c.probe.reads[n:]
	for _, r := range requests {
		c.issue(ticket{family: c.probe.family, role: reading}, r)
	}
	return requests
}
