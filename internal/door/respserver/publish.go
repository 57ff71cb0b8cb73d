package respserver

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

var tooManyChannels = failure(fmt.Sprintf("ERR the names on one node exceed the limit of %d bytes", pubsub.MaxCensusSize))

func pubsubCommands() []command {
	rows := []command{
		{name: "publish", arity: 3, run: publish(false), refusal: mayPublish, countedLater: true,
			syntax: "channel message", summary: "Sends a message to the subscribers on every node, and counts them."},
		{name: "spublish", arity: 3, run: publish(true), hasKeys: true, refusal: mayPublish, countedLater: true,
			syntax: "shardchannel message", summary: "Does what PUBLISH does, for those who used SSUBSCRIBE."},
		{name: "pubsub", arity: -2, summary: "Describes the subscriptions on all nodes.", subcommands: []command{
			{name: "channels", arity: -2, run: listChannels(pubsub.Channel), settles: true,
				syntax: "[pattern]", summary: "Lists the channels that have subscribers."},
			{name: "numsub", arity: -2, run: countSubscribers(pubsub.Channel), settles: true,
				syntax: "[channel ...]", summary: "Counts the subscribers of each channel."},
			{name: "numpat", arity: 2, run: (*conn).countPatterns, settles: true,
				summary: "Counts the patterns that have subscribers."},
			{name: "shardchannels", arity: -2, run: listChannels(pubsub.ShardChannel), settles: true,
				syntax: "[pattern]", summary: "Lists the shard channels that have subscribers."},
			{name: "shardnumsub", arity: -2, run: countSubscribers(pubsub.ShardChannel), settles: true,
				syntax: "[shardchannel ...]", summary: "Counts the subscribers of each shard channel."},
		}},
	}
	rows = append(rows, subscriptionCommands()...)
	for i := range rows {
		rows[i].group = "pubsub"
	}
	return rows
}

func mayPublish(c *conn, namespace string, args [][]byte) error {
	return c.session.MayPublish(c.requestContext(), pubsub.Message{Namespace: namespace, Channel: string(args[1])})
}

// publish lets a message leave only after the commands before it have run, since it may
// announce what they did. Messages in a row leave together.
func publish(sharded bool) func(*conn, [][]byte) []byte {
	return func(c *conn, args [][]byte) []byte {
		m := pubsub.Message{Namespace: c.namespace, Channel: string(args[1]), Payload: string(args[2]), Sharded: sharded}
		if err := c.session.MayPublish(c.requestContext(), m); err != nil {
			return failure(err.Error())
		}
		if len(c.round.requests) > 0 {
			c.settle()
		}
		c.round.messages = append(c.round.messages, m)
		return nil
	}
}

// sendMessages answers the messages that open the round.
func (c *conn) sendMessages() {
	messages := c.round.messages
	c.round.messages = nil // the relay may keep them
	if c.flush(); c.err != nil {
		return
	}
	began := time.Now()
	receivers, err := c.session.Publish(c.requestContext(), messages)
	c.server.instruments.Published(figures.RESP, messages, err, time.Since(began), c.caller)
	for i := range messages {
		if err != nil {
			c.write(failure(err.Error()))
		} else {
			c.write(reply.AppendInt(nil, int64(receivers[i])))
		}
	}
}

func (c *conn) census(q pubsub.Question) (counts map[string]int, problem []byte) {
	census, err := c.session.Census(c.requestContext(), q)
	switch {
	case err != nil:
		return nil, failure(err.Error())
	case census.TooLarge:
		return nil, tooManyChannels
	default:
		return census.Counts, nil
	}
}

func listChannels(kind pubsub.Kind) func(*conn, [][]byte) []byte {
	return func(c *conn, args [][]byte) []byte {
		if len(args) > 3 {
			return failure("ERR unknown subcommand or wrong number of arguments for '" + excerpt(args[1]) + "'. Try PUBSUB HELP.")
		}
		q := pubsub.Question{Kind: kind, Pattern: "*"}
		if len(args) == 3 {
			q.Pattern = string(args[2])
		}
		if err := (pubsub.Topic{Kind: pubsub.Pattern, Name: q.Pattern}).Check(); err != nil {
			return failure(err.Error())
		}
		counts, problem := c.census(q)
		if problem != nil {
			return problem
		}
		return appendBulks(reply.AppendHeader(nil, reply.Array, len(counts)), slices.Sorted(maps.Keys(counts))...)
	}
}

func countSubscribers(kind pubsub.Kind) func(*conn, [][]byte) []byte {
	return func(c *conn, args [][]byte) []byte {
		names := texts(args[2:])
		counts, problem := c.census(pubsub.Question{Kind: kind, Names: names})
		if problem != nil {
			return problem
		}
		out := reply.AppendHeader(nil, reply.Array, 2*len(names))
		for _, name := range names {
			out = reply.AppendInt(reply.AppendBulk(out, name), int64(counts[name]))
		}
		return out
	}
}

func (c *conn) countPatterns([][]byte) []byte {
	counts, problem := c.census(pubsub.Question{Kind: pubsub.Pattern, Pattern: "*"})
	if problem != nil {
		return problem
	}
	return reply.AppendInt(nil, int64(len(counts)))
}

func texts(args [][]byte) []string {
	all := make([]string, len(args))
	for i, arg := range args {
		all[i] = string(arg)
	}
	return all
}
