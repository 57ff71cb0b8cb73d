package respserver

import (
	"bufio"
	"errors"
	"strings"
	"sync"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/audience"
	"github.com/patchouli/patchouli/internal/door/resp"
)

// kindPrefixes open the names of each kind's commands and pushes.
var kindPrefixes = [pubsub.Kinds]string{pubsub.Pattern: "p", pubsub.ShardChannel: "s"}

func subscriptionCommands() (rows []command) {
	for kind, noun := range [pubsub.Kinds]string{"channel", "pattern", "shardchannel"} {
		prefix, plural := kindPrefixes[kind], strings.Replace(noun, "shard", "shard ", 1)+"s"
		sharded := kind == int(pubsub.ShardChannel) // cluster clients route such names as keys
		rows = append(rows,
			command{name: prefix + "subscribe", arity: -2, run: subscribe(pubsub.Kind(kind)), hasKeys: sharded, settles: true, forSubscribers: true,
				syntax: noun + " [" + noun + " ...]", summary: "Listens to " + plural + "."},
			command{name: prefix + "unsubscribe", arity: -1, run: unsubscribe(pubsub.Kind(kind)), hasKeys: sharded, settles: true, forSubscribers: true,
				syntax: "[" + noun + " ...]", summary: "Stops listening to some " + plural + ", or to all."})
	}
	return rows
}

// A pusher writes a subscriber's messages between the connection's rounds, from a
// goroutine of its own. It lasts from the first subscription until the connection closes.
type pusher struct {
	*audience.Subscriber
	// turn is held by whoever writes: by the connection, for a whole round.
	turn sync.Mutex
	done chan struct{}
}

// subscriber must be called during a round.
func (c *conn) subscriber() *pusher {
	if c.pusher != nil {
		return c.pusher
	}
	tooSlow := sync.OnceFunc(func() { go c.dropSubscriber("it is too far behind its messages") })
	p := &pusher{done: make(chan struct{})}
	p.Subscriber = c.server.gate.NewSubscriber(func() access.Session { return c.shared().session }, tooSlow)
	p.turn.Lock()
	c.change(func(own *profile) { own.pusher = p })
	go func() {
		defer close(p.done)
		for range p.News() {
			if err := c.pushBetweenRounds(p); err != nil {
				c.dropSubscriber(err.Error())
				return
			}
		}
		if err := p.Err(); !errors.Is(err, pubsub.ErrClosed) {
			c.dropSubscriber(err.Error())
		}
	}()
	return p
}

func (c *conn) takeTurn() {
	if c.pusher != nil {
		c.pusher.turn.Lock()
	}
}

func (c *conn) yieldTurn() {
	if c.pusher != nil {
		c.pusher.turn.Unlock()
	}
}

// dropSubscriber may be called from any goroutine.
func (c *conn) dropSubscriber(reason string) {
	if c.socket.Close() == nil {
		c.server.config.Logger.Warn("dropping a Redis subscriber", "id", c.id, "addr", c.socket.RemoteAddr().String(), "reason", reason)
	}
}

// stop waits for a write that is under way, which the stall limit bounds.
func (p *pusher) stop() {
	p.Close()
	<-p.done
}

func (c *conn) pushBetweenRounds(p *pusher) error {
	p.turn.Lock()
	defer p.turn.Unlock()
	taken := p.Take()
	if c.version == resp.V2 && !c.onlyListens() {
		return nil // it has unsubscribed in a transaction, and would take them for replies
	}
	w := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	defer w.Reset(nil)
	w.Reset(unhurried{&c.socket})
	writeDeliveries(w, c.version, taken)
	return w.Flush()
}

// unhurried writes to a socket that another goroutine is reading, so it does not read ahead.
type unhurried struct{ *socket }

func (u unhurried) Write(p []byte) (int, error) {
	u.server.instruments.RESP.Sent.Add(uint64(len(p)))
	return u.writeFrom(p, 0)
}

// writeDeliveries leaves out the news of gaps, for which the protocol has no word.
func writeDeliveries(w *bufio.Writer, version resp.Version, deliveries []pubsub.Delivery) {
	for _, d := range deliveries {
		switch {
		case d.Missed:
		case d.Via.Kind == pubsub.Pattern:
			version.WritePush(w, 4, "pmessage", d.Via.Name, d.Channel, d.Payload)
		case d.Via.Kind == pubsub.ShardChannel:
			version.WritePush(w, 3, "smessage", d.Channel, d.Payload)
		default:
			version.WritePush(w, 3, "message", d.Channel, d.Payload)
		}
	}
}

// pushQueued writes the messages that have come so far, behind the round's replies.
func (c *conn) pushQueued() {
	if c.pusher == nil || c.inExec {
		return
	}
	c.settle()
	for left := c.pusher.Queued(); left > 0 && c.err == nil; {
		taken := c.pusher.Take()
		writeDeliveries(c.writer(), c.version, taken)
		left -= max(len(taken), 1)
	}
}

func subscribe(kind pubsub.Kind) func(*conn, [][]byte) []byte {
	return func(c *conn, args [][]byte) []byte {
		if err := c.session.MaySubscribe(c.requestContext(), c.namespace); err != nil {
			return failure(err.Error())
		}
		for _, name := range texts(args[1:]) {
			if err := c.subscriber().Add(c.namespace, pubsub.Topic{Kind: kind, Name: name}); err != nil {
				return failure(err.Error())
			}
			c.confirm(kind, "subscribe", reply.AppendBulk(nil, name))
		}
		return nil
	}
}

func unsubscribe(kind pubsub.Kind) func(*conn, [][]byte) []byte {
	return func(c *conn, args [][]byte) []byte {
		p, names := c.subscriber(), texts(args[1:])
		if len(names) == 0 {
			names = p.Names(kind)
		}
		if len(names) == 0 {
			c.confirm(kind, "unsubscribe", reply.AppendNull(nil))
		}
		for _, name := range names {
			p.Remove(pubsub.Topic{Kind: kind, Name: name})
			c.pushQueued()
			c.confirm(kind, "unsubscribe", reply.AppendBulk(nil, name))
		}
		return nil
	}
}

func (c *conn) confirm(kind pubsub.Kind, verb string, name []byte) {
	counts := c.pusher.Counts()
	count := counts[pubsub.Channel] + counts[pubsub.Pattern]
	if kind == pubsub.ShardChannel {
		count = counts[kind]
	}
	c.version.WritePush(c.writer(), 3, kindPrefixes[kind]+verb)
	c.write(name)
	c.write(reply.AppendInt(nil, int64(count)))
}

// unsubscribeQuietly is RESET's part.
func (c *conn) unsubscribeQuietly() {
	if c.pusher == nil {
		return
	}
	for kind := range pubsub.Kind(pubsub.Kinds) {
		for _, name := range c.pusher.Names(kind) {
			c.pusher.Remove(pubsub.Topic{Kind: kind, Name: name})
		}
	}
	c.pushQueued()
}

func (p profile) isSubscribed() bool {
	return p.pusher != nil && p.pusher.Counts() != [pubsub.Kinds]int{}
}

// onlyListens reports whether replies could be taken for messages, as in RESP2 they can.
func (c *conn) onlyListens() bool { return c.pusher != nil && c.version == resp.V2 && c.isSubscribed() }

func (c *conn) refuseListener(local *command, args [][]byte) {
	var name string
	if local != nil {
		name = local.name
	} else if found, ok := sm.Lookup(args[0]); ok && fits(found.Arity, args) {
		name = found.Name
	} else { // the backend says what is wrong with it
		c.round.addCommand(request.Command{Namespace: c.namespace, Args: args}, false)
		return
	}
	c.reject(args[0], "ERR Can't execute '"+name+"': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
}

func (c *conn) pingAsSubscriber(args [][]byte) []byte {
	if len(args) > 2 || !c.onlyListens() {
		return c.ping(args)
	}
	return appendBulks(reply.AppendHeader(nil, reply.Array, 2), "pong", strings.Join(texts(args[1:]), ""))
}
