package api

import (
	"context"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/relay"
)

// waiting plans a blocking command. The client's own waits are many requests, for a caller
// that may give up. This is one, so it can have an idempotency key, and ends with its caller.
func waiting[Response any](d *durationpb.Duration, build func(timeout string) operation[Response]) operation[Response] {
	wait := d.AsDuration()
	if wait < time.Millisecond || wait > relay.MaxWait {
		return invalid[Response]("a wait of %v is not from 1ms to %v", wait, relay.MaxWait)
	}
	op := build(strconv.FormatFloat(wait.Seconds(), 'f', 3, 64))
	op.waits = true
	return op
}

// patient adds a blocking command's timeout to that of the request which has brought it.
type patient struct {
	request.Backend
	door   *Door
	caller *caller
}

func (b patient) Execute(ctx context.Context, requests []request.Request) {
	if wait := b.door.admitWaits(requests); wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(b.caller.ctx, wait+b.door.RequestTimeout)
		defer cancel()
	}
	b.Backend.Execute(ctx, requests)
}

// admitWaits returns the longest, and sees to it that none holds up a shutdown.
func (d *Door) admitWaits(requests []request.Request) time.Duration {
	longest, _ := relay.AdmitWaits(requests)
	for i := range requests {
		requests[i].Unblock = d.draining
	}
	return longest
}

// taken returns what BLMPOP or BZMPOP has popped, which follows the key's name.
func taken(pop *client.Op[client.Reply]) []client.Reply {
	if items := value(pop).Items; len(items) == 2 {
		return items[1].Items
	}
	return nil
}

func bytesOf(r client.Reply) []byte { return []byte(r.Text) }
