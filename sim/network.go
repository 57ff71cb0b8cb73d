package sim

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// resetsPerLoss is the percentage of lost frames that a reset connection is to blame for.
const resetsPerLoss = 5

const maxChatter = 1000

var chatterKinds = []wire.Kind{wire.FoundingQuestion, wire.FoundingAnswer, wire.Gossip, wire.Hearsay, wire.ClockPing, wire.ClockPong, wire.PoolCard, wire.Recovery}

// A network carries frames between machines, by address.
type network struct {
	cluster *cluster
	links   [][]link // by sender, then receiver
	// The climate lasts long, and a storm overrides it.
	climate, storm           weather
	climateUntil, stormUntil time.Duration
	// lastArrival is when all that has been sent will have arrived.
	lastArrival time.Duration
}

type link struct {
	dice dice
	// The link loses everything until cutUntil, and holds everything until heldUntil.
	cutUntil, heldUntil time.Duration
	// Until echoUntil it repeats everything after echoDelay.
	echoUntil, echoDelay time.Duration
	offered              int    // bytes
	last                 []byte // the latest frame that got through
	// chatter counts the frames that no client has caused, in the second from chatterSince.
	chatter      int
	chatterSince time.Duration
}

// weather is how badly the network treats each frame, in percent.
type weather struct {
	loss, duplication, straggling int
	// straggle is the longest delay of a straggler or a duplicate.
	straggle time.Duration
}

func newNetwork(c *cluster) *network {
	n := &network{cluster: c, links: make([][]link, c.scenario.nodes)}
	for from := range n.links {
		for to := range n.links {
			n.links[from] = append(n.links[from], link{dice: newDice(c.scenario.timingSeed(), "link", from<<16+to)})
		}
	}
	return n
}

func (n *network) weather() weather {
	switch now := n.cluster.now; {
	case now < n.stormUntil:
		return n.storm
	case now < n.climateUntil:
		return n.climate
	default:
		return weather{}
	}
}

func (n *network) send(from int, addr string, frame []byte) {
	c, to := n.cluster, n.cluster.byAddr[addr]
	c.recordBytes(frame)
	if to == nil {
		return
	}
	l, weather := &n.links[from][to.index], n.weather()
	l.offered += len(frame)
	c.violate(checkRunning, l.countChatter(frame, c.now))
	if c.now < l.echoUntil {
		n.deliver(to, l.echoDelay, bytes.Clone(frame))
	}
	if c.now < l.cutUntil {
		return
	}
	if l.dice.percent(weather.loss) {
		if l.dice.percent(resetsPerLoss) {
			n.hangUp(from, to)
		}
		return
	}
	l.last = frame
	// Every frame draws its own delay, so those sent close together change places.
	delay := max(0, l.heldUntil-c.now) + l.dice.between(c.scenario.latency/4, c.scenario.latency)
	if l.dice.percent(weather.duplication) {
		n.deliver(to, delay+l.dice.spread(time.Millisecond, weather.straggle), bytes.Clone(frame))
	}
	if l.dice.percent(weather.straggling) {
		delay += l.dice.spread(time.Millisecond, weather.straggle)
	}
	n.deliver(to, delay, frame)
}

// deliver reaches whichever boot of the machine runs when the frame arrives.
func (n *network) deliver(to *machine, delay time.Duration, frame []byte) {
	n.lastArrival = max(n.lastArrival, n.cluster.now+delay)
	n.cluster.after(delay, func() {
		if p := to.running(); p != nil {
			p.node.Deliver(frame, nil)
		}
	})
}

// countChatter fails a run in which frames go round in circles, or it would never end.
func (l *link) countChatter(frame []byte, now time.Duration) error {
	if h, _ := wire.Split(frame); !slices.Contains(chatterKinds, h.Kind) {
		return nil
	}
	if now-l.chatterSince >= time.Second {
		l.chatter, l.chatterSince = 0, now
	}
	if l.chatter++; l.chatter > maxChatter {
		return fmt.Errorf("a node floods another with gossip or the like: over %d frames in a second", maxChatter)
	}
	return nil
}

// hangUp tells a machine that a connection to it was closed, if the link lets that through.
func (n *network) hangUp(from int, to *machine) {
	c, l := n.cluster, &n.links[from][to.index]
	last := l.last
	if l.last = nil; last == nil || c.now < l.cutUntil {
		return
	}
	c.after(max(0, l.heldUntil-c.now)+c.scenario.latency, func() {
		if p := to.running(); p != nil {
			p.node.HungUp(last)
		}
	})
}

func (n *network) heal() {
	n.climateUntil, n.stormUntil = 0, 0
	for _, links := range n.links {
		for to := range links {
			links[to] = link{dice: links[to].dice}
		}
	}
}
