package respserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/sm"
)

// No reply is ever MOVED or ASK. A client with an old map pays one more hop, and so
// is never made to resend a write.

// notClustered is in Redis's words, by which clients know to treat the node as one server.
var notClustered = failure("ERR This instance has cluster support disabled")

func clusterCommands() []command {
	return []command{
		{name: "slots", arity: 2, run: describing((*topology).slots), settles: true,
			summary: "Returns each range of slots with its leader, then its other replicas."},
		{name: "shards", arity: 2, run: describing((*topology).shards), settles: true,
			summary: "Returns the same, by leader."},
		{name: "nodes", arity: 2, run: describing((*topology).nodes), settles: true,
			summary: "Lists the nodes, each as the primary of the slots that it leads."},
		{name: "info", arity: 2, run: describing((*topology).info), settles: true,
			summary: "Says whether every slot has a leader."},
		{name: "myid", arity: 2, run: describing(func(t *topology) []byte { return reply.AppendBulk(nil, t.self.id) }), settles: true,
			summary: "Returns this node's id."},
		{name: "keyslot", arity: 3, run: (*conn).keyslot,
			syntax: "key", summary: "Returns the slot of a key."},
	}
}

// mode returns the word for a server's mode, and whether that is cluster mode as 1 or 0.
func (s *Server) mode() (word string, clustered int) {
	if s.config.Cluster {
		return "cluster", 1
	}
	return "standalone", 0
}

func (*conn) keyslot(args [][]byte) []byte { return reply.AppendInt(nil, int64(sm.Slot(args[2]))) }

func (c *conn) asking([][]byte) []byte {
	if !c.server.config.Cluster {
		return notClustered
	}
	return ok
}

func describing(describe func(*topology) []byte) func(*conn, [][]byte) []byte {
	return func(c *conn, _ [][]byte) []byte {
		if !c.server.config.Cluster {
			return notClustered
		}
		ctx, n := c.requestContext(), c.server.config.Node
		m, err := n.Map(ctx)
		if err != nil {
			return noMap
		}
		t, err := newTopology(m, c.server.lookout.sight(ctx, n), n.Name(), c.socket.LocalAddr().String())
		if err != nil {
			return failure(request.FailureText(false, err.Error()))
		}
		return describe(t)
	}
}

var noMap = failure(request.FailureText(false, "the node is not a member of a cluster"))

func (t *topology) slots() []byte {
	type held struct {
		slots.Range
		by []*member
	}
	var all []held
	for _, p := range t.members {
		for _, r := range p.slots {
			all = append(all, held{r, append([]*member{p}, p.replicas...)})
		}
	}
	slices.SortFunc(all, func(a, b held) int { return cmp.Compare(a.Start, b.Start) })
	out := reply.AppendHeader(nil, reply.Array, len(all))
	for _, h := range all {
		out = appendRange(reply.AppendHeader(out, reply.Array, 2+len(h.by)), h.Range)
		for _, m := range h.by {
			out = reply.AppendInt(reply.AppendBulk(reply.AppendHeader(out, reply.Array, 4), m.host), int64(m.port))
			out = reply.AppendHeader(reply.AppendBulk(out, m.id), reply.Map, 0)
		}
	}
	return out
}

func appendRange(dst []byte, r slots.Range) []byte {
	return reply.AppendInt(reply.AppendInt(dst, int64(r.Start)), int64(r.End-1))
}

func (t *topology) shards() []byte {
	primaries := t.primaries()
	out := reply.AppendHeader(nil, reply.Array, len(primaries))
	for _, p := range primaries {
		out = reply.AppendBulk(reply.AppendHeader(out, reply.Map, 2), "slots")
		out = reply.AppendHeader(out, reply.Array, 2*len(p.slots))
		for _, r := range p.slots {
			out = appendRange(out, r)
		}
		out = p.appendAs(reply.AppendHeader(reply.AppendBulk(out, "nodes"), reply.Array, 1+len(p.replicas)), "master")
		for _, r := range p.replicas {
			out = r.appendAs(out, "replica")
		}
	}
	return out
}

// appendAs gives the port under both its names, since a node has one whether or not it uses TLS.
func (m *member) appendAs(dst []byte, role string) []byte {
	dst = appendBulks(reply.AppendHeader(dst, reply.Map, 7), "id", m.id, "ip", m.host, "endpoint", m.host, "role", role, "health", "online")
	for _, name := range [...]string{"port", "tls-port"} {
		dst = reply.AppendInt(reply.AppendBulk(dst, name), int64(m.port))
	}
	return dst
}

func (t *topology) nodes() []byte {
	var text strings.Builder
	for _, m := range t.members {
		flags, link := "master", "connected"
		if m == t.self {
			flags = "myself,master"
		} else if !m.reachable {
			flags, link = "master,fail", "disconnected"
		}
		fmt.Fprintf(&text, "%s %s:%d@0 %s - 0 0 %d %s", m.id, m.host, m.port, flags, m.number, link)
		for _, r := range m.slots {
			text.WriteString(" " + r.String())
		}
		text.WriteString("\n")
	}
	return reply.AppendVerbatim(nil, text.String())
}

func (t *topology) info() []byte {
	state := "ok"
	if t.leaderless > 0 {
		state = "fail"
	}
	return reply.AppendVerbatim(nil, strings.Join([]string{
		"cluster_state:" + state,
		field("cluster_slots_assigned", slots.Count),
		field("cluster_slots_ok", slots.Count-t.leaderless),
		field("cluster_slots_pfail", 0),
		field("cluster_slots_fail", t.leaderless),
		field("cluster_known_nodes", len(t.members)),
		field("cluster_size", len(t.primaries())),
		field("cluster_current_epoch", int64(t.version)),
		field("cluster_my_epoch", int(t.self.number)),
		"",
	}, "\r\n"))
}
