package keyspace

import (
	"slices"

	"github.com/patchouli/patchouli/internal/data/keyevent"
)

// Events say what has happened to keys. Rollback undoes them with the changes, but they are
// not replicated state: nothing that a store holds or answers depends on them.
type Events struct {
	// Wanted is the setting in effect. While it is 0, nothing is noted.
	Wanted keyevent.Flags
	Noted  []keyevent.Event
}

// Notify notes an event of a key.
func (e *Events) Notify(class keyevent.Flags, name string, k Key) {
	if e.Wanted != 0 {
		e.note(class, name, k)
	}
}

func (e *Events) note(class keyevent.Flags, name string, k Key) {
	if e.Wanted&(class|keyevent.Inferred) != 0 && !IsReserved(k.Namespace) {
		e.Noted = append(e.Noted, keyevent.Event{Class: class, Name: name, Namespace: string(k.Namespace), Key: string(k.Name)})
	}
}

// class returns that of the changes to a collection.
func (t Type) class() keyevent.Flags {
	return [...]keyevent.Flags{Dict: keyevent.Hash, Set: keyevent.Set, List: keyevent.List, SortedSet: keyevent.SortedSet}[t]
}

// Notify notes a change to the collection's elements.
func (c *Collection) Notify(name string) { c.view.Events.Notify(c.record.Type.class(), name, c.key) }

// A DeadlineEvent ends the name of what has happened to deadlines, of a key or of elements.
type DeadlineEvent string

// The events of deadlines.
const (
	Expire  DeadlineEvent = "expire"
	Persist DeadlineEvent = "persist"
	Expired DeadlineEvent = "expired"
)

func (d DeadlineEvent) class(otherwise keyevent.Flags) keyevent.Flags {
	if d == Expired {
		return keyevent.Expired
	}
	return otherwise
}

// NotifyDeadline notes what has happened to a key's own.
func (e *Events) NotifyDeadline(what DeadlineEvent, k Key) {
	e.Notify(what.class(keyevent.Generic), string(what), k)
}

// NotifyDeadline notes what has happened to those of some fields or members.
func (c *Collection) NotifyDeadline(what DeadlineEvent) {
	if c.view.Events.Wanted == 0 {
		return
	}
	initial := "h"
	if c.record.Type == Set {
		initial = "s"
	}
	c.view.Events.note(what.class(c.record.Type.class()), initial+string(what), c.key)
}

// Events returns those of the run under way, and the switch for noting them.
func (d *Draft) Events() *Events { return &d.store.Events }

// A keyName is a key as events name it.
type keyName struct{ namespace, name string }

// takeByKey is Take for edits to carry. It leaves out flushes, which each store notes itself.
func (e *Events) takeByKey() map[keyName][]keyevent.Event {
	if len(e.Noted) == 0 {
		return nil
	}
	byKey := map[keyName][]keyevent.Event{}
	for _, event := range e.Take() {
		if event.Class != keyevent.Flush {
			k := keyName{event.Namespace, event.Key}
			byKey[k] = append(byKey[k], keyevent.Event{Class: event.Class, Name: event.Name})
		}
	}
	return byKey
}

// Take returns the wanted events, and forgets them all. No Savepoint may be in use.
func (e *Events) Take() []keyevent.Event {
	taken := slices.DeleteFunc(e.Noted, func(event keyevent.Event) bool { return event.Class&e.Wanted == 0 })
	e.Noted = nil
	return taken
}
