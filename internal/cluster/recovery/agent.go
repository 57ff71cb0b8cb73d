package recovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/founding"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// repeatInterval spaces out all that is sent until it is answered.
const repeatInterval = 200 * time.Millisecond

// ErrRestart is the reason with which a recovery stops a node's world. Its host must start
// it again from its folder.
var ErrRestart = errors.New("the node restarts for a recovery")

// Config connects an Agent to its node.
type Config struct {
	World  loop.World
	Loop   loop.Loop
	Logger *slog.Logger
	Plan   founding.Plan
	// Folder is as this start found it, and Map returns the newest that it has had since.
	Folder founding.Folder
	Map    func() *layout.Map
	// Peers and Gather serve a node that is not halted. Gather describes its replicas, and
	// calls done on the loop, unless that cannot be done just now.
	Peers  func() []wire.Peer
	Gather func(done func([]Copy))
}

// An Agent is a member's part in recoveries. It runs on the configured loop.
type Agent struct {
	Config
	self address
	// charter is the one that made the cluster, if this node was among its survivors.
	charter *charter
	// vow is nil unless the node is halted, and halt until it has replayed its logs.
	vow  *vow
	halt *halt
	// busy says that a job is under way. Whatever would need another is dropped, and comes again.
	busy   bool
	survey *survey
}

// A vow is the content of the decree file.
type vow struct {
	decree
	Abandoned []uint64
}

// New returns the Agent of a folder that is in a cluster. Call Halt if it is Halted, else Start.
func New(cfg Config) (*Agent, error) {
	id, cluster := cfg.Folder.Identity, cfg.Map().Cluster
	a := &Agent{Config: cfg, self: address{id.Node, id.Boot, cfg.Plan.Addr}}
	var (
		v vow
		c charter
	)
	if err := errors.Join(decodeFile(cfg.Folder.Decree, &v), decodeFile(cfg.Folder.Charter, &c)); err != nil {
		return nil, fmt.Errorf("reading the record of a recovery: %w", err)
	}
	if v.Survivors != nil && v.From == cluster {
		a.vow = &v
	}
	if c.Map != nil && c.Ballot.Cluster == cluster {
		a.charter = &c
	}
	return a, nil
}

func decodeFile[T vow | charter](data []byte, into *T) error {
	if data == nil {
		return nil
	}
	return json.Unmarshal(data, into)
}

// Halted reports whether the node must run no replica.
func (a *Agent) Halted() bool { return a.vow != nil }

// Start is for a node that runs its replicas.
func (a *Agent) Start() {
	if len(a.Map().Lineage.Predecessors) > 0 {
		a.tellOutcasts()
		loop.Every(a.Loop, repeatInterval, a.tellOutcasts)
	}
}

// Receive handles a Recovery frame.
func (a *Agent) Receive(h wire.Header, body []byte) {
	var m message
	if json.Unmarshal(body, &m) == nil {
		a.handle(h.Cluster, m)
	}
}

func (a *Agent) handle(cluster uint64, m message) {
	switch {
	case m.Tidings != nil:
		a.hearTidings(m)
	case m.Charter != nil:
		a.hearCharter(m)
	case cluster != a.Map().Cluster:
		a.answerStranger(cluster, m)
	case m.Question != nil:
		a.answerQuestion(m)
	case m.Inventory != nil:
		a.hearInventory(m)
	case m.Call != nil:
		a.hearCall(m)
	case a.halt != nil && a.halt.council != nil:
		a.hearSurvivor(m)
	}
}

func (a *Agent) send(addr string, m message) {
	m.Sender, m.Store = a.self, a.Folder.Identity.Store
	cluster := a.Map().Cluster
	if addr == a.self.Addr {
		a.Loop.Post(func() { a.handle(cluster, m) })
		return
	}
	body, err := json.Marshal(m)
	if err != nil {
		a.World.Stop(err)
	} else if addr != "" {
		a.World.Send(addr, append(wire.Header{Kind: wire.Recovery, Cluster: cluster}.NewFrame(len(body)), body...))
	}
}

func (a *Agent) sendToAll(addrs []string, m message) {
	for _, addr := range slices.Compact(slices.Sorted(slices.Values(addrs))) {
		a.send(addr, m)
	}
}

// work runs a job, unless one is under way.
func (a *Agent) work(job func(context.Context) error, done func()) {
	if a.busy {
		return
	}
	a.busy = true
	a.Loop.Go(func(ctx context.Context) error {
		if err := job(ctx); err != nil {
			return fmt.Errorf("recovering the cluster: %w", err)
		}
		return nil
	}, func() {
		a.busy = false
		done()
	})
}

func (a *Agent) restart() {
	a.busy = true
	a.World.Stop(ErrRestart)
}

// obey halts the node under a decree that names it, unless it has that or a later one.
func (a *Agent) obey(d decree) {
	v := vow{decree: d}
	if !d.names(a.Folder.Identity.Store) || d.From != a.Map().Cluster {
		return
	}
	if old := a.vow; old != nil {
		if d.Ballot.compare(old.Ballot) <= 0 {
			return
		}
		v.Abandoned = append(slices.Clone(old.Abandoned), old.Ballot.Cluster)
	}
	a.work(func(context.Context) error {
		data, err := json.Marshal(v)
		if err != nil {
			return err
		}
		return founding.SaveDecree(a.Folder.FS, data)
	}, func() {
		if a.Loop.Reach(probe.Halted); a.vow != nil {
			a.Loop.Reach(probe.DecreeReplaced)
		}
		a.Logger.Warn("halting for a recovery of the cluster", "survivors", len(d.Survivors))
		a.restart()
	})
}

func (d *decree) names(store uint64) bool {
	return slices.ContainsFunc(d.Survivors, func(n layout.Node) bool { return n.Store == store })
}

// yieldsTo reports whether the node should heed a recovered cluster. A halted one prefers
// its own decree if that is later, unless the word comes from a survivor without which it
// cannot be carried out.
func (a *Agent) yieldsTo(b ballot, sender uint64) bool {
	return a.vow == nil || b.compare(a.vow.Ballot) >= 0 || a.vow.names(sender)
}
