package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop/live"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/base/tuning"
	"github.com/patchouli/patchouli/internal/cluster/capacity"
	"github.com/patchouli/patchouli/internal/cluster/directory"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/peercall"
	"github.com/patchouli/patchouli/internal/cluster/transport"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/core"
	"github.com/patchouli/patchouli/internal/door/audience"
	"github.com/patchouli/patchouli/internal/observe/hotkeys"
	"github.com/patchouli/patchouli/internal/observe/instrument"
	"github.com/patchouli/patchouli/internal/storage/snapshot/bolt"
	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/storage/vfs/osfs"
	"github.com/patchouli/patchouli/raftnode"
)

// Reasons why a node does not start, or stops. Test for them with [errors.Is].
var (
	// ErrClosed means that Close was called.
	ErrClosed = errors.New("the node is closed")
	// ErrExposed means that the peer port would be open to strangers; see Config.Insecure.
	ErrExposed = errors.New("the peer port would admit anyone from beyond loopback")
	// ErrLocked means that another node is using the data folder.
	ErrLocked = osfs.ErrLocked
	// ErrDamaged means that stored data is corrupt or missing. The files are kept. A
	// node that its cluster can refill sets them aside and rejoins, at the latest at
	// its next start.
	ErrDamaged = vfs.ErrDamaged
	// ErrRemoved means that the cluster has removed this node, or replaced its folder.
	ErrRemoved = directory.ErrRemoved
)

const (
	// closeTimeout bounds the wait for a disk or a state machine that hangs.
	closeTimeout = 10 * time.Second
	// Frames that wait for a loop may take up maxInbound bytes; beyond that the node
	// stops reading from its peers. Each counts for frameOverhead more than it holds.
	maxInbound    = 64 << 20
	frameOverhead = 256
	maxWorkers    = 16
)

// member is the life of a node, whatever its state machine.
type member struct {
	name      string
	dir       string
	log       *slog.Logger
	folder    *osfs.Dir
	engine    *bolt.Folder
	world     *live.World
	core      atomic.Pointer[incarnation]
	transport *transport.Transport
	audience  *audience.Table

	instruments *instrument.Set
	hotKeys     *hotkeys.Sampler
	peers       *peercall.Exchange

	latestMap atomic.Pointer[layout.Map]
	mapped    chan struct{} // closed once there is one

	plan founding.Plan
	// idle is set until the first map, if the node waits to be deployed.
	idle      atomic.Bool
	endowment atomic.Pointer[func() []layout.Document]

	mu    sync.Mutex
	ready chan struct{} // closed while the node is ready

	// done is closed once the node has stopped, with closeErr set.
	done     chan struct{}
	closeErr error
}

func start(cfg Config, machine string, newShard func(int64, slots.Range) raftnode.StateMachine) (_ *member, err error) {
	listener := cfg.Listener
	defer func() {
		if err != nil && listener != nil {
			_ = listener.Close() // the first error is the one to report
		}
	}()
	prepared, err := cfg.prepare(machine)
	if err != nil {
		return nil, err
	}
	plan := prepared.plan
	folder, err := osfs.Open(cfg.Dir)
	if err != nil {
		return nil, fmt.Errorf("data folder %s: %w", cfg.Dir, err)
	}
	if prepared.port != nil {
		if listener, err = net.Listen("tcp", prepared.port.String()); err != nil {
			return nil, errors.Join(fmt.Errorf("opening the peer port: %w", err), folder.Close())
		}
	}
	if listener != nil {
		if plan.Addr, err = cfg.advertised(plan.Name, listener.Addr()); err != nil {
			return nil, errors.Join(err, folder.Close())
		}
	}
	found, err := founding.Open(folder, plan, rand.Uint64())
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data folder %s: %w", cfg.Dir, err), folder.Close())
	}

	m := &member{
		name:        plan.Name,
		dir:         cfg.Dir,
		log:         cmp.Or(cfg.Logger, slog.Default()).With("node", plan.Name),
		folder:      folder,
		audience:    audience.NewTable(),
		instruments: instrument.New(),
		hotKeys:     hotkeys.NewSampler(),
		mapped:      make(chan struct{}),
		ready:       make(chan struct{}),
		done:        make(chan struct{}),
	}
	m.plan = plan
	m.idle.Store(plan.Idle && found.Map == nil)
	m.launch(listener, prepared.security, core.Config{Plan: plan, Folder: found, NewShard: newShard, Audience: m.audience, MemoryBudget: cfg.MemoryBudget})
	return m, nil
}

func (m *member) launch(listener net.Listener, security *tls.Config, cfg core.Config) {
	m.world = live.NewWorld(m.send)
	m.peers = peercall.NewExchange(m.world.Context(), m.name, func(use func(*wire.Peers)) { m.core.Load().WithPeers(use) })
	m.instruments.Serve(m.peers, inside{m}.Reading)
	m.hotKeys.Serve(m.peers)
	m.engine = bolt.Engine(m.dir)
	cfg.Engine, cfg.Workers = m.engine, min(runtime.GOMAXPROCS(0), maxWorkers)
	cfg.OnSync = m.instruments.Synced
	cfg.Tuning, cfg.Logger, cfg.OnReady, cfg.OnMap = tuning.Default(), m.log, m.setReady, m.setMap
	cfg.FreeMemory = capacity.FreeMemory
	m.core.Store(m.incarnate(cfg))
	m.transport = transport.Start(transport.Config{Listener: listener, TLS: security, Deliver: m.deliver, HungUp: m.hungUp, Logger: m.log})
	m.core.Load().Start()
	closed := make(chan error, 1)
	go func() { closed <- m.supervise(cfg) }()
	context.AfterFunc(m.world.Context(), func() { m.windDown(closed) })
}

func (m *member) send(addr string, frame []byte) {
	m.instruments.Peer.Sent.Add(uint64(len(frame)))
	m.transport.Send(addr, frame)
}

func (m *member) deliver(frame []byte) {
	m.instruments.Peer.Received.Add(uint64(len(frame)))
	weight := min(int64(len(frame))+frameOverhead, maxInbound)
	in := m.core.Load()
	if in.inbound.Acquire(in.world.Context(), weight) != nil {
		return
	}
	if handled := func() { in.inbound.Release(weight) }; !m.peers.Deliver(frame, handled) {
		in.Deliver(frame, handled)
	}
}

func (m *member) hungUp(last []byte) { m.core.Load().HungUp(last) }

// windDown runs once the world has stopped, for whatever reason.
func (m *member) windDown(coreClosed <-chan error) {
	defer close(m.done)
	if reason := m.reason(); !errors.Is(reason, ErrClosed) {
		m.log.Error("the node has stopped", "reason", reason)
	}
	m.audience.Close(failure(false, "the node has stopped"))
	released := make(chan error, 1)
	go func() {
		// The folder stays locked for as long as anything might write to it.
		released <- errors.Join(m.transport.Close(), <-coreClosed, m.folder.Close())
	}()
	select {
	case m.closeErr = <-released:
	case <-time.After(closeTimeout):
		m.closeErr = fmt.Errorf("the disk or the state machine has not returned in %v; %s stays locked until it does", closeTimeout, m.dir)
	}
}

func (m *member) reason() error { return context.Cause(m.world.Context()) }

func (m *member) setReady(ready bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ready {
		close(m.ready)
	} else {
		m.ready = make(chan struct{})
	}
}

func (m *member) readyChannel() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ready
}

// Ready reports whether the node can serve every slot: it knows a leader for each
// shard, and its own replicas have caught up since it started. Calls need not wait
// for that, since they wait themselves.
func (m *member) Ready() bool {
	select {
	case <-m.readyChannel():
		return m.reason() == nil
	default:
		return false
	}
}

// WaitReady waits until the node is ready. If the node stops first it returns
// why, and if ctx ends first, what the node was waiting for.
func (m *member) WaitReady(ctx context.Context) error {
	select {
	case <-m.readyChannel():
	case <-m.world.Context().Done():
	case <-ctx.Done():
		return fmt.Errorf("node %s is not ready: %s: %w", m.name, m.waitingFor(), ctx.Err())
	}
	return m.reason()
}

// Done is closed once the node has stopped, by Close or by itself, and has let go
// of its port and its folder.
func (m *member) Done() <-chan struct{} { return m.done }

// Err is nil while the node runs, and then says why it stopped.
func (m *member) Err() error { return m.reason() }

// Close stops the node, and may be called more than once. Calls in progress end
// with an error. It waits for the disk for 10 seconds at most. Nothing that was
// acknowledged depends on it, so its error is never about lost data.
func (m *member) Close() error {
	m.world.Stop(ErrClosed)
	<-m.done
	return m.closeErr
}
