package sim

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	api "github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/caller/host"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/door/audience"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

// InMemory returns an empty store for unit tests, and the clock that its TTLs and leases
// follow. It is a real node of one shard, without faults, ports or files. It works only
// within calls, so there is nothing to close. Any goroutine may use either result.
func InMemory() (*api.Client, *Clock) {
	n := newMemoryNode()
	clock := &Clock{node: n}
	return attach.Client(memoryHost{memoryNode: n, clock: clock}), clock
}

// A memoryHost is a client's backend and host. Only leases follow the Clock. The pauses
// of a caller that polls for a lock stay real, so that an Unlock is enough to end its wait.
type memoryHost struct {
	*memoryNode
	host.Real
	clock *Clock
}

var _ host.Host = memoryHost{}

func (h memoryHost) Now() time.Time { return h.clock.Now() }

func (h memoryHost) AfterFunc(d time.Duration, f func()) (stop func()) {
	return h.clock.afterFunc(d, f)
}

// A memoryNode is a node and its loop.World, which its callers take turns to run.
//
// Its timers are not tied to its clocks. They run on a little with each call and each
// move of the clocks, so a year passes as quickly as a second.
type memoryNode struct {
	mu      sync.Mutex
	events  scheduler
	elapsed time.Duration
	dice    dice
	node    *core.Node
}

const memoryQuota = 4 << 30

func newMemoryNode() *memoryNode {
	n := &memoryNode{events: scheduler{digest: xxhash.New()}, dice: newDice(0, "memory", 0)}
	plan := founding.Plan{
		Name: "memory", Founders: []founding.Founder{{Name: "memory"}}, Machine: core.StoreMachine,
		Shards: 1, Quota: memoryQuota, Settings: layout.Settings{Replicas: 1, MoveRate: 1 << 20},
	}
	files := simdisk.New(n.dice.split()).Mount(nil)
	folder, err := founding.Open(files, plan, n.dice.Uint64())
	if err != nil {
		n.Stop(err)
	}
	limits := tuning.Default()
	limits.SegmentSize, limits.SnapshotAfter = 64<<10, 1<<20 // the files take memory too
	ready := false
	n.node = core.New(core.Config{
		World: n, Plan: plan, Folder: folder, Engine: simdisk.Engine(files), Workers: 1, Tuning: limits,
		Logger: slog.New(slog.DiscardHandler), NewShard: steward.NewStore, OnReady: func(r bool) { ready = r },
		Audience: audience.NewTable(),
	})
	n.node.Start()
	if n.events.runUntil(time.Minute, func() bool { return ready }); !ready {
		n.Stop(context.DeadlineExceeded)
	}
	return n
}

// Execute implements request.Backend. A call waits only for what another goroutine may bring,
// an element or the end of a transaction, and lets that goroutine in meanwhile.
func (n *memoryNode) Execute(ctx context.Context, requests []request.Request) {
	const poll = time.Millisecond
	over := false
	call := router.NewCall(requests, func() { over = true })
	if call == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.node.Submit(call)
	for n.events.runFor(poll); !over; n.events.runFor(poll) {
		n.mu.Unlock()
		host.Sleep(ctx, host.Real{}, poll)
		n.mu.Lock()
		if ctx.Err() != nil {
			n.node.Cancel(call, "the caller gave up")
		} else if r := call.Blocking(); r != nil && r.Unblock != nil && r.Unblock.Err() != nil {
			n.node.Routing().Post(call.Unblock)
		}
	}
}

func (n *memoryNode) setClocks(elapsed time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.elapsed = elapsed
}

// catchUp lets the node's periodic work, such as expiry, see the time.
func (n *memoryNode) catchUp() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.events.runFor(layout.ReportInterval)
}

func (n *memoryNode) NewLoop() loop.Loop     { return memoryLoop{n} }
func (n *memoryNode) NewDiskLoop() loop.Loop { return memoryLoop{n} }
func (n *memoryNode) Wall() time.Time        { return beginning.Add(n.elapsed) }
func (*memoryNode) Send(string, []byte)      {} // it has no peers

// Stop can only follow a bug of ours, which the test had better not overlook.
func (*memoryNode) Stop(reason error) {
	panic(fmt.Errorf("sim: the store in memory has stopped: %w", reason))
}

// A memoryLoop takes no time for anything.
type memoryLoop struct{ node *memoryNode }

func (l memoryLoop) Post(event func())                   { l.After(0, event) }
func (l memoryLoop) After(d time.Duration, event func()) { l.node.events.after(d, event) }
func (l memoryLoop) Now() time.Duration                  { return l.node.elapsed }
func (l memoryLoop) Rand() *rand.Rand                    { return l.node.dice.Rand }

func (memoryLoop) Reach(*probe.Probe) {}

func (l memoryLoop) Go(job func(context.Context) error, done func()) {
	l.Post(func() {
		if err := job(context.Background()); err != nil {
			l.node.Stop(err)
		}
		l.Post(done)
	})
}
