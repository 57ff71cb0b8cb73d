package sim

import (
	"bytes"
	"time"
)

// A network carries frames between machines, by address.
type network struct {
	cluster *cluster
	links   [][]link // by sender, then receiver
	weather weather
}

type link struct {
	dice dice
	// The link loses everything until cutUntil, and holds everything until heldUntil.
	cutUntil, heldUntil time.Duration
	offered             int // bytes
}

// weather is how badly the network treats each frame, in percent.
type weather struct {
	loss, duplication, straggling int
	// straggle is the longest delay of a straggler or a duplicate.
	straggle time.Duration
}

func newNetwork(c *cluster) *network {
	n := &network{cluster: c, links: make([][]link, c.scenario.nodes), weather: c.scenario.weather}
	for from := range n.links {
		for to := range n.links {
			n.links[from] = append(n.links[from], link{dice: newDice(c.scenario.seed, "link", from<<16+to)})
		}
	}
	return n
}

func (n *network) send(from int, addr string, frame []byte) {
	c, to := n.cluster, n.cluster.byAddr[addr]
	c.recordBytes(frame)
	if to == nil {
		return
	}
	l := &n.links[from][to.index]
	l.offered += len(frame)
	if c.now < l.cutUntil || l.dice.percent(n.weather.loss) {
		return
	}
	// Every frame draws its own delay, so those sent close together change places.
	delay := max(0, l.heldUntil-c.now) + l.dice.between(c.scenario.latency/4, c.scenario.latency)
	if l.dice.percent(n.weather.duplication) {
		n.deliver(to, delay+l.dice.spread(time.Millisecond, n.weather.straggle), bytes.Clone(frame))
	}
	if l.dice.percent(n.weather.straggling) {
		delay += l.dice.spread(time.Millisecond, n.weather.straggle)
	}
	n.deliver(to, delay, frame)
}

// deliver reaches whichever boot of the machine runs when the frame arrives.
func (n *network) deliver(to *machine, delay time.Duration, frame []byte) {
	n.cluster.after(delay, func() {
		if p := to.running(); p != nil {
			p.node.Deliver(frame, nil)
		}
	})
}

func (n *network) heal() {
	n.weather = weather{}
	for _, links := range n.links {
		for to := range links {
			links[to].cutUntil, links[to].heldUntil = 0, 0
		}
	}
}
