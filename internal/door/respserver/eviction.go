package respserver

import (
	"errors"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// eviction returns that of the connection's namespace, as far as this node has heard.
func (c *conn) eviction() keyspace.Eviction {
	m, err := c.server.config.Node.Map(c.requestContext())
	if err != nil {
		return keyspace.NoEviction
	}
	in := codec.NewReader([]byte(m.Document(layout.Allowances).Data))
	return keyspace.ReadAllowances(&in)[c.namespace].Eviction
}

func (c *conn) maxMemoryPolicy() (value string, problem []byte) { return c.eviction().String(), nil }

// prepareMaxMemoryPolicy accepts only the policy in force, which some applications set as they start.
func (c *conn) prepareMaxMemoryPolicy(value []byte) (func() []byte, error) {
	if !is(value, c.eviction().String()) {
		return nil, errors.New("each namespace has a policy of its own, which patchouli quota set --eviction changes")
	}
	return func() []byte { return ok }, nil
}

func (c *conn) evictionFields() (lines []string, known bool) {
	count := reply.Value{Token: reply.Token{Kind: reply.Int}}
	if c.eviction() != keyspace.NoEviction {
		count, _ = reply.Decode(c.ask("EVICTIONS"))
	}
	return []string{field("evicted_keys", count.Int)}, count.Kind == reply.Int
}
