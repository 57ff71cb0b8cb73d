package respserver

import (
	"context"
	"fmt"
	"testing"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
)

// versioned is a backend on which every read of a version gives a new one, the
// key "down" has no quorum, and a transaction answers with its conditions.
func versioned() backendFunc {
	version := int64(0)
	return func(_ context.Context, requests []request.Request) {
		for i := range requests {
			r := &requests[i]
			switch {
			case r.Reply != nil:
			case r.Transaction:
				r.Reply = reply.AppendHeader(nil, reply.Array, len(r.Conditions))
				for _, c := range r.Conditions {
					want, _ := reply.Decode(c.Want)
					r.Reply = reply.AppendStatus(r.Reply, fmt.Sprint(describe(c.Command), "=", want.Int))
				}
			case describe(r.Commands[0]) == "0:KEYVERSION down":
				r.Reply = failure("UNAVAILABLE no quorum")
			default:
				version++
				r.Reply = reply.AppendInt(nil, version)
			}
		}
	}
}

func TestWatchesBecomeConditions(t *testing.T) {
	p := open(t, versioned()).dial()
	p.check("WATCH a b a;SELECT x;WATCH a;SELECT 0;WATCH b;MULTI;EXEC", "+OK", "+OK", "+OK", "+OK", "+OK", "+OK",
		"*3 +0:KEYVERSION a=1 +0:KEYVERSION b=2 +x:KEYVERSION a=3")
	p.check("MULTI;EXEC", "+OK", "*0")
	p.check("WATCH a;UNWATCH;MULTI;EXEC", "+OK", "+OK", "+OK", "*0")
	p.check("WATCH a;MULTI;DISCARD;MULTI;EXEC", "+OK", "+OK", "+OK", "+OK", "*0")
	p.check("WATCH a;RESET;MULTI;EXEC", "+OK", "+RESET", "+OK", "*0")
}

func TestFailedWatchFailsExec(t *testing.T) {
	const aborted = "-EXECABORT Transaction discarded because a WATCH failed."
	p := open(t, versioned()).dial()
	p.check("WATCH a down;WATCH b;MULTI;INCR a;EXEC", "-UNAVAILABLE no quorum", "+OK", "+OK", "+QUEUED", aborted)
	p.check("MULTI;EXEC", "+OK", "*0")
	p.send(encode("WATCH", filler(request.MaxValueSize+1)))
	p.check("MULTI;EXEC", "-ERR value exceeds...", "+OK", aborted)
	p.check("WATCH down;UNWATCH;MULTI;EXEC", "-UNAVAILABLE no quorum", "+OK", "+OK", "*0")
}

func TestConnectionCommandsKeepTheirPlace(t *testing.T) {
	p := open(t, mirror).dial()
	p.check(`MULTI;PING;GET a;SELECT x;GET b;SELECT "";GET c;CLIENT GETNAME;HELLO 3;CLIENT GETNAME`, "+OK")
	for range 9 {
		p.expect("+QUEUED")
	}
	p.check("EXEC;GET d", "*9 +PONG +0:GET a +OK +x:GET b -ERR a namespace's name must be 1 to 128 bytes long +x:GET c $-1 "+
		"%7 server patchouli version 7.2.4 proto :3 id :1 mode standalone role master modules *0 _", "+x:GET d")
}

func TestConnectionCommandsDieWithTheirTransaction(t *testing.T) {
	for want, answer := range map[string][]byte{"*-1": reply.AppendNullArray(nil), "-UNCERTAIN": failure("UNCERTAIN")} {
		p := open(t, func(ctx context.Context, requests []request.Request) {
			if requests[0].Transaction {
				requests[0].Reply = answer
			}
			mirror(ctx, requests)
		}).dial()
		p.check("MULTI;SELECT x;INCR n;EXEC;GET a", "+OK", "+QUEUED", "+QUEUED", want, "+0:GET a")
	}
}

func TestQueuedArgumentsOutliveTheReadBuffer(t *testing.T) {
	p := open(t, mirror).dial()
	p.check("MULTI;SET first 1", "+OK", "+QUEUED")
	p.check("SET overwritten 22222", "+QUEUED")
	p.check("EXEC", "*2 +0:SET first 1 +0:SET overwritten 22222")
}

func TestStaleReadsAreOptInAndNeverWatched(t *testing.T) {
	p := open(t, mirror).dial()
	p.check("GET a;READONLY;GET a;MULTI;GET a;EXEC", "+0:GET a", "+OK", "+stale 0:GET a", "+OK", "+QUEUED", "*1 +stale 0:GET a")
	p.check("WATCH a;GET a;MULTI;GET a;EXEC", "+OK", "+0:GET a", "+OK", "+QUEUED", "*1 +0:GET a")
	p.check("GET a;READWRITE;GET a", "+stale 0:GET a", "+OK", "+0:GET a")
	p.check("READONLY;RESET;GET a", "+OK", "+RESET", "+0:GET a")
}
