package relay

import (
	"fmt"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
)

const (
	// MaxWait is the longest timeout of a blocking command over HTTP, where a caller must be
	// able to tell a node that waits from one that has gone.
	MaxWait = 30 * time.Second
	// MaxPipelines is how many one stream may have unanswered. Past that it is not read.
	MaxPipelines = 4096
)

var waitTooLong = reply.AppendError(nil, fmt.Sprintf("ERR over HTTP a blocking command needs a timeout above 0, and of at most %.0f seconds", MaxWait.Seconds()))

// AdmitWaits refuses the requests that could wait for longer than MaxWait, and returns the
// longest wait of the others and their sum. One call of Execute runs at most one of them.
func AdmitWaits(requests []request.Request) (longest, sum time.Duration) {
	for i := range requests {
		r := &requests[i]
		if r.Reply != nil || r.Transaction || len(r.Commands) != 1 {
			continue
		}
		switch wait, blocks := sm.WaitOf(r.Commands[0]); {
		case !blocks:
		case wait == 0 || wait > MaxWait:
			r.Reply = waitTooLong
		default:
			longest, sum = max(longest, wait), sum+wait
		}
	}
	return longest, sum
}
