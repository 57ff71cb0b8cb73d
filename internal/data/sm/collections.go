package sm

import (
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// This file holds what the types of collection do alike.

// A collectionHandler is a handler that is given its first key, open.
type collectionHandler func(*call, *keyspace.Collection) error

func onDict(h collectionHandler) handler {
	return func(c *call) error { return c.with(keyspace.Dict, h) }
}

func onSet(h collectionHandler) handler {
	return func(c *call) error { return c.with(keyspace.Set, h) }
}

// with opens the command's first key as type t, runs h and saves the changes.
func (c *call) with(t keyspace.Type, h collectionHandler) (err error) {
	if c.collection, err = c.open(1, t); err != nil {
		return err
	}
	if err = h(c, &c.collection); err == nil {
		c.collection.Save()
	}
	return err
}

func length(c *call, collection *keyspace.Collection) error {
	c.count(collection.Len())
	return nil
}

func contains(c *call, collection *keyspace.Collection) error {
	c.boolean(collection.Has(c.args[2]))
	return nil
}

func remove(c *call, collection *keyspace.Collection) error {
	removed := 0
	for _, name := range c.args[2:] {
		removed += oneIf(collection.Delete(name))
	}
	if c.count(removed); removed > 0 {
		collection.Notify(c.Name)
	}
	return nil
}

// storeResult puts a collection from Create in place of all that k holds, and replies with its length.
func (c *call) storeResult(k keyspace.Key, result *keyspace.Collection, class keyevent.Flags, event string) {
	if result.Save(); result.Len() > 0 {
		c.notify(class, event, k)
	} else if c.exists(k) {
		c.delete(k)
	}
	c.count(result.Len())
}
