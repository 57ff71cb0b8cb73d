package workload

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
)

// vigilPipelines bounds the reads of one deadline, which clients in a burst would multiply.
const vigilPipelines = 3

// A vigil reads a family again and again as a deadline passes. What expires and comes
// back does so for a moment, in which reads that are aimed at nothing seldom fall.
type vigil struct {
	deadline time.Time
	left     int
}

// keepVigil returns nil unless a deadline is at hand.
func (w *Workload) keepVigil(c *client, now time.Time) (reads []request.Request) {
	for _, f := range w.active {
		if f.vigil.left == 0 || f.vigil.deadline.Sub(now).Abs() > w.ttlUnit()/2 {
			continue
		}
		f.vigil.left--
		for range maxPipeline {
			reads = append(reads, c.issue(ticket{family: f, role: reading}, w.dice(f, now).read()))
		}
		break
	}
	return reads
}

func (w *Workload) ttlUnit() time.Duration { return max(w.opts.Skew, minTTLUnit) }
