package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/door/audience"
)

// A news is one message or event.
type news struct {
	text   string
	number int
	// series names those that must come in order with it: its publisher's, or its key's.
	series    string
	publisher wire.NodeID // zero for an event
	// moves counts those that had begun to hand slots over. Another may reorder a key's events.
	moves int
	// owed means that a listener must hear it, or of a gap, and void that nobody may.
	owed, void bool
	// era is the cluster's when it was heard, or 0.
	era int
}

// A listener is subscribed to all the crier's news, for one boot of a node.
type listener struct {
	process    *process
	subscriber *audience.Subscriber
	// from is the number of the first news that was told after it had subscribed.
	from int
	// heard holds how many gaps had been announced before each news.
	heard  map[*news]int
	latest map[string]*news // by series
	// gaps holds how much news had been told when each was found in the queue.
	gaps []int
}

func newListener(p *process, from int) *listener {
	l := &listener{process: p, from: from, heard: map[*news]int{}, latest: map[string]*news{}}
	l.subscriber = p.audience.NewSubscriber(func(namespace string) bool { return namespace == newsroom }, nil)
	p.violate(checkPubSub, l.subscriber.Add(newsroom, pubsub.Topic{Kind: pubsub.Pattern, Name: "*"}))
	return l
}

// hear empties the queue, and fails at a phantom, a copy or a wrong order.
func (l *listener) hear(c *crier) error {
	for taken := l.subscriber.Take(); len(taken) > 0; taken = l.subscriber.Take() {
		for _, d := range taken {
			text := d.Channel + " " + d.Payload
			if c.recordBytes([]byte(text)); d.Missed {
				l.gaps = append(l.gaps, len(c.told))
			} else if err := l.note(c, c.news[text]); err != nil {
				return fmt.Errorf("a subscriber at %s got %q %w", l.process.name, text, err)
			}
		}
	}
	return nil
}

func (l *listener) note(c *crier, n *news) error {
	if n == nil {
		return errors.New("though nothing of the kind has happened")
	}
	if _, again := l.heard[n]; again {
		return errors.New("twice")
	}
	if n.era != 0 && n.era != l.process.bootEra {
		return errors.New("again after all nodes had restarted")
	}
	n.era = l.process.bootEra
	before := l.latest[n.series]
	if before != nil && before.number > n.number && (n.publisher != 0 || n.moves == c.reached[probe.MoveActivate]) {
		return fmt.Errorf("after %q", before.text)
	}
	l.heard[n], l.latest[n.series] = len(l.gaps), n
	return nil
}

// account requires each loss to have been announced in time, and none from the number peace on.
func (l *listener) account(c *crier, peace int) error {
	lasts := !l.process.dead && slices.Contains(c.members(), l.process.machine)
	// gapsBefore holds, for a series, the gaps before the next of it that was heard.
	gapsBefore := map[string]int{}
	for _, n := range slices.Backward(c.told) {
		gaps, heard := l.heard[n]
		switch {
		case heard && n.void:
			return fmt.Errorf("a subscriber at %s got %q of a write that was not applied", l.process.name, n.text)
		case heard:
			if n.publisher != 0 {
				gapsBefore[n.series] = gaps
			}
			continue
		case !n.owed || n.number < l.from:
			continue
		case lasts && n.number >= peace:
			return fmt.Errorf("a subscriber at %s never got %q, in a cluster at peace", l.process.name, n.text)
		}
		gaps, followed := gapsBefore[n.series]
		if !followed {
			// A node that has been removed may have published to nodes that never knew it.
			if gaps = len(l.gaps); !lasts || n.publisher != 0 && c.layout.Node(n.publisher) == nil {
				continue
			}
		}
		if gaps == 0 || l.gaps[gaps-1] <= n.number {
			return fmt.Errorf("a subscriber at %s missed %q, and was not told", l.process.name, n.text)
		}
		c.count(lossAnnounced)
	}
	return nil
}
