package keyspace

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
)

// An Allowance is the quota of one namespace, in logical bytes over all shards.
type Allowance struct {
	Bytes    int64
	Eviction Eviction

	// Of one store's evictions.
	hand    Position
	evicted uint64
}

// Allowances are by namespace.
type Allowances map[string]Allowance

// Append appends what ReadAllowances reads.
func (a Allowances) Append(dst []byte) []byte {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		dst = a[name].appendTo(dst, name)
	}
	return dst
}

// appendTo puts a zero before the bytes if the rest follows them.
func (a Allowance) appendTo(dst []byte, name string) []byte {
	if dst = codec.AppendBytes(dst, name); a.Eviction == NoEviction {
		return binary.AppendUvarint(dst, uint64(a.Bytes))
	}
	return codec.AppendUvarints(dst, 0, uint64(a.Bytes), uint64(a.Eviction), uint64(a.hand), a.evicted)
}

// ReadAllowances reads all that is left.
func ReadAllowances(in *codec.Reader) Allowances {
	all := Allowances{}
	for in.Len() > 0 {
		name, a := in.Text(), Allowance{Bytes: int64(in.Uvarint())}
		if a.Bytes == 0 {
			a = Allowance{int64(in.Uvarint()), Eviction(in.Byte()), Position(in.Uvarint()), in.Uvarint()}
			if a.Eviction == NoEviction || int(a.Eviction) >= len(evictions) || a.hand > Start(slots.Count) {
				in.Fail()
			}
		}
		if all[name] = a; a.Bytes <= 0 || name == "" || IsReserved(name) {
			in.Fail()
		}
	}
	return all
}

// allowances is the latest setting that a store knows. A change cannot be rolled back.
type allowances struct {
	serial   uint64
	limits   Allowances
	evicting [][]byte // the namespaces that do, in order
	hash     uint64   // the serial plus a hash of each allowance
}

func (a *allowances) appendTo(dst []byte) []byte {
	return a.limits.Append(binary.AppendUvarint(dst, a.serial))
}

func (a *allowances) put(namespace string, next Allowance) {
	var buf [128]byte
	if old, ok := a.limits[namespace]; ok {
		a.hash -= xxhash.Sum64(old.appendTo(buf[:0], namespace))
	}
	a.limits[namespace] = next
	a.hash += xxhash.Sum64(next.appendTo(buf[:0], namespace))
}

// AdoptAllowances takes a setting if it is later than the store's. A namespace that
// evicts under both goes on where it was.
func (s *Store) AdoptAllowances(serial uint64, limits Allowances) {
	if serial <= s.allowances.serial {
		return
	}
	next := allowances{serial: serial, limits: Allowances{}, hash: serial}
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		a := limits[name]
		if a.Eviction != NoEviction {
			next.evicting = append(next.evicting, []byte(name))
			if old := s.allowances.limits[name]; old.Eviction != NoEviction {
				a.hand, a.evicted = old.hand, old.evicted
			}
		}
		next.put(name, a)
	}
	s.allowances = next
}

// AllowancesSerial returns that of the last setting adopted.
func (s *Store) AllowancesSerial() uint64 { return s.allowances.serial }

// Allowance returns a namespace's quota, or 0 if it has none.
func (s *Store) Allowance(namespace []byte) int64 {
	return s.allowances.limits[string(namespace)].Bytes
}

// RoomIn is Room for one namespace. One that evicts may borrow as much as its keys could
// pay back, up to a second share.
func (s *Store) RoomIn(namespace []byte) int64 {
	if IsReserved(namespace) {
		return request.MaxReceiptBytes - s.usage.balance(string(namespace)).bytes
	}
	a, limited := s.allowances.limits[string(namespace)]
	if !limited {
		return math.MaxInt64
	}
	share, held := s.shareOf(a.Bytes), s.usage.balance(string(namespace))
	if a.Eviction == NoEviction {
		return share - held.bytes
	}
	return share - held.bytes + min(share, held.bytes-held.bucketBytes)
}

// A Tally marks a moment since the last Commit, for Overdrawn.
type Tally struct {
	size     int64
	postings int
}

// Tally marks the present.
func (s *Store) Tally() Tally { return Tally{s.Size(), len(s.usage.postings)} }

// Overdrawn reports whether the store, or a namespace, has grown since t and is past
// what a quota leaves it.
func (s *Store) Overdrawn(t Tally) bool {
	if s.Size() > t.size && s.Room() < 0 {
		return true
	}
	if len(s.allowances.limits) == 0 {
		return false
	}
	growth := map[string]int64{}
	for _, p := range s.usage.postings[t.postings:] {
		growth[p.account.namespace] += p.change.bytes
	}
	for namespace, bytes := range growth {
		if bytes > 0 && s.RoomIn([]byte(namespace)) < 0 {
			return true
		}
		// To make room for this, all else would be evicted in vain.
		if a := s.allowances.limits[namespace]; a.Eviction != NoEviction && bytes > s.shareOf(a.Bytes) {
			return true
		}
	}
	return false
}
