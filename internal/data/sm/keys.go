package sm

import (
	"bytes"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// typeNames are Redis's words for the types.
var typeNames = [...]string{
	keyspace.None: "none", keyspace.Atom: "string", keyspace.Dict: "hash", keyspace.Set: "set", keyspace.List: "list", keyspace.SortedSet: "zset",
}

func typeOf(c *call) error {
	c.out = reply.AppendStatus(c.out, typeNames[c.view.Get(c.key(1)).Type])
	return nil
}

func keyversion(c *call) error {
	c.integer(int64(c.view.Version(c.key(1))))
	return nil
}

func del(c *call) error {
	deleted := 0
	for i := 1; i < len(c.args); i++ {
		if k := c.key(i); c.exists(k) {
			c.delete(k)
			deleted++
		}
	}
	c.count(deleted)
	return nil
}

func (c *call) delete(k keyspace.Key) {
	c.view.Delete(k)
	c.notify(keyevent.Generic, "del", k)
}

func exists(c *call) error {
	found := 0
	for i := 1; i < len(c.args); i++ {
		found += oneIf(c.exists(c.key(i)))
	}
	c.count(found)
	return nil
}

func sameKey(a, b keyspace.Key) bool {
	return bytes.Equal(a.Name, b.Name) && bytes.Equal(a.Namespace, b.Namespace)
}

func rename(c *call) error {
	_, err := c.renameKey(true)
	c.ok()
	return err
}

func renamenx(c *call) error {
	renamed, err := c.renameKey(false)
	c.boolean(renamed)
	return err
}

func (c *call) renameKey(replace bool) (renamed bool, err error) {
	src, dst := c.key(1), c.key(2)
	r := c.view.Get(src)
	if !r.Exists() {
		return false, failure("ERR no such key")
	}
	if sameKey(src, dst) || !replace && c.exists(dst) {
		return false, nil
	}
	c.view.Move(src, dst, r)
	c.notifyTransfer("rename_from", "rename_to", dst)
	return true, nil
}

func moveTarget(s *step) (keyspace.Key, error) {
	return keyspace.NewKey(s.args[2], s.args[1]), checkNamespace(s.args[2])
}

func move(c *call) error {
	dst, err := moveTarget(c.step)
	if err != nil {
		return err
	}
	return c.transfer(dst, false, c.view.Move, "move_from", "move_to")
}

func copyTarget(s *step) (keyspace.Key, error) {
	dst, _, err := parseCopy(s)
	return dst, err
}

func parseCopy(s *step) (dst keyspace.Key, replace bool, err error) {
	dst = s.key(2)
	for i := 3; i < len(s.args) && err == nil; i++ {
		switch {
		case isWord(s.args[i], "replace"):
			replace = true
		case isWord(s.args[i], "db") && i+1 < len(s.args):
			i++
			dst.Namespace, err = s.args[i], checkNamespace(s.args[i])
		default:
			err = errSyntax
		}
	}
	return dst, replace, err
}

func copyKey(c *call) error {
	dst, replace, err := parseCopy(c.step)
	if err != nil {
		return err
	}
	return c.transfer(dst, replace, c.view.Copy, "", "copy_to")
}

// transfer moves or copies the first key to dst, and replies whether it could.
func (c *call) transfer(dst keyspace.Key, replace bool, how func(src, dst keyspace.Key, r keyspace.Record), from, to string) error {
	src := c.key(1)
	if sameKey(src, dst) {
		return errSameObject
	}
	r := c.view.Get(src)
	possible := r.Exists() && (replace || !c.exists(dst))
	if possible {
		how(src, dst, r)
		c.notifyTransfer(from, to, dst)
	}
	c.boolean(possible)
	return nil
}

// notifyTransfer names the events of the first key, if it has one, and of dst. That is new
// even if it has replaced another.
func (c *call) notifyTransfer(from, to string, dst keyspace.Key) {
	c.notify(keyevent.New, "new", dst)
	c.notifyIf(from != "", keyevent.Generic, from)
	c.notify(keyevent.Generic, to, dst)
}
