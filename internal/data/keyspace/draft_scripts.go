package keyspace

import "github.com/patchouli/patchouli/internal/base/codec"

// Scripts is the dict in which SCRIPT LOAD keeps each script under its digest.
var Scripts = NewKey(scripting, []byte("scripts"))

var scripting = []byte("\x00scripting")

// ClockKey returns one of many keys that never exist. To fetch it is to ask its shard the time.
func ClockKey(n uint64) Key { return NewKey(scripting, codec.AppendUvarints(nil, n)) }

// Bytes returns the logical size of the elements.
func (c *Collection) Bytes() int64 { return c.record.bytes }

// Require is Reach for a key that the run will use in any case. It reports whether the key is
// new to the draft. Until it is loaded, it seems absent.
func (s *Store) Require(k Key, names [][]byte) (added bool) {
	if s.draft.byName[k.ID()] != nil {
		return false
	}
	s.draft.Add(k, true, names)
	s.purge(k) // what List has put there is only a name
	return true
}

// Lacks reports whether the run on a draft has met a gap.
func (s *Store) Lacks() bool { return len(s.draft.wanted) > 0 }

// A Sighting is the state in which a key or a bucket was fetched.
type Sighting struct {
	Key     Key
	version uint64
	exists  bool
}

// Sighting returns the state of a gap that Fetched has returned.
func (g Gap) Sighting() Sighting {
	return Sighting{g.Key(), g.share.latest.version, g.share.latest.record.Exists()}
}

// Append appends what ReadSighting reads.
func (s Sighting) Append(dst []byte) []byte {
	return codec.AppendBool(codec.AppendUvarints(s.Key.Append(dst), s.version), s.exists)
}

// ReadSighting is the inverse of Append.
func ReadSighting(in *codec.Reader) Sighting { return Sighting{ReadKey(in), in.Uvarint(), in.Bool()} }

// Unchanged reports whether a key is as it was seen, with nothing due by now.
func (s *Store) Unchanged(seen Sighting, now int64) bool {
	view := View{Store: s, At: now, Tentative: true}
	r := view.Get(seen.Key)
	version := r.version
	if !r.Exists() {
		version = s.lastDeletion(seen.Key.slot)
	}
	return !view.MetDue && version == seen.version && r.Exists() == seen.exists
}

// Overtakes reports whether an edit that was made without a lock comes too late, though
// its key is unchanged. Above all, a receipt must not be written after its time.
func (s *Store) Overtakes(e *Edit) bool { return e.kind >= replace && due(e.record.Deadline, s.now) }
