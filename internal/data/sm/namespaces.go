package sm

import (
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

func dbsize(c *call) error {
	c.integer(c.view.Count(c.scope, c.namespace))
	return nil
}

func namespaces(c *call) error {
	all := c.view.Namespaces(c.scope)
	c.header(reply.Map, len(all))
	for _, namespace := range all {
		c.bulk([]byte(namespace.Name))
		c.integer(namespace.Keys)
	}
	return nil
}

func flushdb(c *call) error { return c.flush(c.namespace) }

func flushall(c *call) error { return c.flush(nil) }

// flush treats SYNC and ASYNC alike: keys vanish at once and memory follows.
func (c *call) flush(namespace []byte) error {
	if len(c.args) > 2 || len(c.args) == 2 && !isWord(c.args[1], "sync") && !isWord(c.args[1], "async") {
		return errSyntax
	}
	c.view.Flush(c.scope, namespace)
	c.ok()
	return nil
}

func quota(c *call) error {
	c.out = appendQuota(c.out, c.view.Used(c.scope), c.view.Quota().Bytes)
	return nil
}

func nsquota(c *call) error {
	c.out = appendQuota(c.out, c.view.UsedIn(c.scope, c.namespace), c.view.Allowance(c.namespace))
	return nil
}

func appendQuota(dst []byte, used, limit int64) []byte {
	dst = reply.AppendHeader(dst, reply.Map, 2)
	dst = reply.AppendInt(reply.AppendBulk(dst, "used"), used)
	return reply.AppendInt(reply.AppendBulk(dst, "limit"), limit)
}

func setquota(c *call) error {
	limit, err := parseInt(c.args[1])
	if err != nil {
		return err
	}
	if limit < 0 {
		return errNotPositive
	}
	c.view.AdoptQuota(keyspace.Quota{Serial: c.view.Quota().Serial + 1, Bytes: limit})
	c.ok()
	return nil
}
