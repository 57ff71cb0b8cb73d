package sm

import "github.com/patchouli/patchouli/internal/reply"

func dbsize(c *call) error {
	c.integer(c.view.Count(c.namespace))
	return nil
}

func namespaces(c *call) error {
	all := c.view.Namespaces()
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
	c.view.Flush(namespace)
	c.ok()
	return nil
}

func quota(c *call) error {
	c.header(reply.Map, 2)
	c.text("used")
	c.integer(c.view.Used())
	c.text("limit")
	c.integer(c.view.Quota())
	return nil
}

func setquota(c *call) error {
	limit, err := parseInt(c.args[1])
	if err != nil {
		return err
	}
	if limit < 0 {
		return errNotPositive
	}
	c.view.SetQuota(limit)
	c.ok()
	return nil
}
