package sm

import (
	"slices"

	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// Events returns what has happened to keys, and the switch for noting it. Using it counts
// as calling a method of the machine.
func (m *Machine) Events() *keyspace.Events { return &m.store.Events }

// notify names what the command has done to a key, in Redis's word. A handler leaves out
// "new", and the "del" of a collection that it has emptied: those are inferred.
func (c *call) notify(class keyevent.Flags, name string, k keyspace.Key) {
	c.view.Events.Notify(class, name, k)
}

// notifyIf is notify for the command's first key, if that has changed.
func (c *call) notifyIf(changed bool, class keyevent.Flags, name string) {
	if changed && c.view.Events.Wanted != 0 {
		c.notify(class, name, c.key(1))
	}
}

type keyName struct{ namespace, name string }

// A sighting is what inference knows of one of a command's keys.
type sighting struct {
	key       keyspace.Key
	isNew     bool // and no event has said so yet
	lastEvent int
}

// handleAndInfer runs a command that writes, and adds the events that follow from its own.
func (c *call) handleAndInfer() error {
	events, keys := &c.view.Events, map[keyName]*sighting{}
	for k := range c.keys() {
		keys[keyName{string(k.Namespace), string(k.Name)}] = &sighting{key: k, isNew: events.Wanted&keyevent.New != 0 && !c.exists(k)}
	}
	start := len(events.Noted)
	if err := c.handler(c); err != nil {
		return err
	}
	own := slices.Clone(events.Noted[start:])
	for i, e := range own {
		if s := keys[keyName{e.Namespace, e.Key}]; s != nil {
			s.lastEvent = i
		}
	}
	events.Noted = events.Noted[:start]
	for i, e := range own {
		s := keys[keyName{e.Namespace, e.Key}]
		if s != nil && s.isNew {
			if s.isNew = false; e.Class != keyevent.New {
				c.notify(keyevent.New, "new", s.key)
			}
		}
		events.Noted = append(events.Noted, e)
		if s != nil && s.lastEvent == i && isOfElements(e) && !c.exists(s.key) {
			c.notify(keyevent.Generic, "del", s.key)
		}
	}
	return nil
}

func isOfElements(e keyevent.Event) bool {
	return e.Class&keyevent.Elements != 0 || e.Class == keyevent.Expired && e.Name != string(keyspace.Expired)
}
