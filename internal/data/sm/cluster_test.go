package sm

import (
	"bytes"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/handoff"
)

// A testShard is a log with two replicas: one applies entries at once and gives
// the replies, and the other lags, is sometimes restored, and hosts the movers. For some
// seeds it has a memory budget.
type testShard struct {
	head      *Machine
	local     *coldReplica
	unapplied []loggedEvent
}

type loggedEvent struct {
	event
	result []byte
	hash   uint64
}

// A cluster is some shards, one move at a time, and all that can go wrong with it.
type cluster struct {
	t tester
	*rand.Rand
	shards    map[uint32]*testShard
	chunkSize int
	budget    int64
	clock     time.Duration

	from    uint32 // 0 if there is no order
	order   handoff.Order
	movers  []*testMover
	strays  []func() // ops that are still on their way
	faulty  bool
	results map[bool]int // finished moves, by whether they moved
}

const shardCount = 3

// newCluster gives every slot to shard 1.
func newCluster(t tester, seed uint64) *cluster {
	c := &cluster{t: t, Rand: rand.New(rand.NewPCG(seed, 0)), shards: map[uint32]*testShard{}, results: map[bool]int{}}
	c.chunkSize = []int{1, 300, 4000}[c.IntN(3)]
	c.budget = []int64{0, 0, 1, 8 << 10}[seed%4]
	for id := uint32(1); id <= shardCount; id++ {
		served := slots.Range{End: slots.Count * oneIf(id == 1)}
		c.shards[id] = &testShard{head: NewShard(0, served), local: newColdReplica(t, NewShard(0, served), c.budget)}
	}
	return c
}

func (c *cluster) oneIn(n int) bool { return c.IntN(n) == 0 }

func (c *cluster) anyShard() uint32 { return 1 + c.Uint32N(shardCount) }

func (c *cluster) log(id uint32, e event) []byte {
	s := c.shards[id]
	result := e(s.head)
	s.unapplied = append(s.unapplied, loggedEvent{e, result, s.head.Hash()})

	var all slots.Set
	for _, s := range c.shards {
		for _, r := range s.head.Source().Serving() {
			if len(all.Within(r)) > 0 {
				c.t.Fatalf("two shards serve slots of %v", r)
			}
			all = all.With(r)
		}
	}
	return result
}

func (c *cluster) apply(id uint32, run []byte) []byte {
	return c.log(id, func(m *Machine) []byte { return m.Apply(nil, run, 1) })
}

func (c *cluster) catchUp(id uint32, entries int) {
	s := c.shards[id]
	for ; entries > 0 && len(s.unapplied) > 0; entries-- {
		e := s.unapplied[0]
		if s.unapplied = s.unapplied[1:]; !bytes.Equal(s.local.happen(e.event), e.result) || s.local.Hash() != e.hash {
			c.t.Fatalf("the replicas of shard %d differ", id)
		}
	}
}

// restart kills a shard's movers, and restores its lagging replica from a snapshot.
func (c *cluster) restart(id uint32) {
	c.movers = slices.DeleteFunc(c.movers, func(m *testMover) bool {
		if m.shard == id {
			m.stop()
		}
		return m.shard == id
	})
	s := c.shards[id]
	c.catchUp(id, len(s.unapplied))
	s.local = s.local.restarted()
	if s.local.Hash() != s.head.Hash() || s.local.Size() != s.head.Size() ||
		!bytes.Equal(s.local.Read(nil, handoff.Sizes(), 0, 0), s.head.Read(nil, handoff.Sizes(), 0, 0)) {
		c.t.Fatalf("shard %d was restored with size %d for %d, or another hash", id, s.local.Size(), s.head.Size())
	}
}

func (c *cluster) startMove(from, to uint32, r slots.Range) {
	c.from, c.order = from, handoff.Order{Move: c.order.Move + 1, To: to, Slots: r, Rate: []int64{0, 1 << 20}[c.IntN(2)]}
}

// step lets one thing happen to the move.
func (c *cluster) step() {
	c.clock += time.Millisecond
	c.catchUp(c.anyShard(), 1+c.IntN(12))
	if c.faulty {
		c.injectFault()
	}
	if c.from != 0 {
		source := c.shards[c.from].local.Source()
		if move, moved := source.Finished(); move == c.order.Move {
			c.from = 0
			c.results[moved]++
		} else if !slices.ContainsFunc(c.movers, func(m *testMover) bool { return m.deposed == nil && m.shard == c.from }) &&
			handoff.Pending(source, c.order, true) {
			c.startMover()
		}
	}
	if len(c.movers) > 0 {
		i := c.IntN(len(c.movers))
		if _, running := c.movers[i].resume(); !running {
			c.movers = slices.Delete(c.movers, i, i+1)
		}
	}
}

func (c *cluster) injectFault() {
	switch fault := c.IntN(400); {
	case fault < 6:
		c.restart(c.anyShard())
	case fault < 10 && len(c.movers) > 0 && c.movers[0].deposed == nil:
		order := c.order
		c.movers[0].deposed, c.movers[0].life = &order, c.IntN(60)
	case fault < 20 && len(c.strays) > 0:
		i := c.IntN(len(c.strays))
		c.strays[i]()
		c.strays = slices.Delete(c.strays, i, i+1)
	case fault == 20:
		c.order.Cancelled = true
	case fault < 40:
		c.order.Paused = fault < 25
	}
}

// finishMove ends the faults until the move is over.
func (c *cluster) finishMove() {
	faulty := c.faulty
	c.faulty, c.order.Paused = false, false
	for steps := 0; c.from != 0; steps++ {
		if c.step(); steps%8 == 0 {
			c.log(c.anyShard(), func(m *Machine) []byte { m.Advance(0); return nil })
		}
		if steps > 200_000 {
			c.t.Fatalf("%+v does not finish", c.order)
		}
	}
	c.faulty = faulty
}

func (c *cluster) close() {
	for _, m := range c.movers {
		m.stop()
	}
	c.movers = nil
}

// A testMover is a coroutine that runs handoff.Run, and its Env.
type testMover struct {
	*cluster
	shard  uint32
	yield  func(struct{}) bool
	resume func() (struct{}, bool)
	stop   func()

	// A deposed mover keeps its last order, and goes on for some more calls.
	deposed *handoff.Order
	life    int
}

var errKilled = errors.New("killed")

func (c *cluster) startMover() {
	m := &testMover{cluster: c, shard: c.from}
	m.resume, m.stop = iter.Pull(func(yield func(struct{}) bool) {
		m.yield = yield
		if err := handoff.Run(m, c.shards[m.shard].local.Source(), c.chunkSize); err != nil && !errors.Is(err, errKilled) {
			c.t.Fatalf("the mover failed: %v", err)
		}
	})
	c.movers = append(c.movers, m)
}

func (m *testMover) Order() (handoff.Order, bool) {
	if m.deposed != nil {
		return *m.deposed, m.deposed.Move == m.order.Move && m.from == m.shard
	}
	return m.order, m.from == m.shard
}

func (m *testMover) AtSender(op []byte) ([]byte, error) { return m.AtShard(m.shard, op) }

func (m *testMover) AtShard(id uint32, op []byte) ([]byte, error) {
	if m.faulty && m.oneIn(60) || m.Sleep(0) != nil {
		m.strays = append(m.strays, func() { m.apply(id, op) })
		return nil, errKilled
	}
	return m.apply(id, op), m.Sleep(0)
}

func (m *testMover) Sleep(time.Duration) error {
	if m.life--; !m.yield(struct{}{}) || m.deposed != nil && m.life < 0 {
		return errKilled
	}
	return nil
}

// Aside lets the machine go on before the job reads its view.
func (m *testMover) Aside(job func() error, ended func()) error {
	defer ended()
	if err := m.Sleep(0); err != nil {
		return err
	}
	return job()
}

func (m *testMover) Now() time.Duration { return m.clock }

func (*testMover) Reach(*probe.Probe) {}

func (m *testMover) Progress(_ uint64, copied, total int64) {
	if copied < 0 || copied > total {
		m.t.Fatalf("copied %d of %d", copied, total)
	}
}
