package keyspace

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/codec"
	"github.com/patchouli/patchouli/internal/request"
)

// Allowances are the quotas of single namespaces, in logical bytes over all shards.
type Allowances map[string]int64

// Append appends what ReadAllowances reads.
func (a Allowances) Append(dst []byte) []byte {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		dst = binary.AppendUvarint(codec.AppendBytes(dst, name), uint64(a[name]))
	}
	return dst
}

// ReadAllowances reads all that is left.
func ReadAllowances(in *codec.Reader) Allowances {
	a := Allowances{}
	for in.Len() > 0 {
		name, bytes := in.Text(), int64(in.Uvarint())
		if a[name] = bytes; bytes <= 0 || name == "" || IsReserved(name) {
			in.Fail()
		}
	}
	return a
}

// allowances is the latest setting that a store knows. A change cannot be rolled back.
type allowances struct {
	serial uint64
	limits Allowances
	hash   uint64
}

func (a *allowances) appendTo(dst []byte) []byte {
	return a.limits.Append(binary.AppendUvarint(dst, a.serial))
}

// AdoptAllowances takes a setting if it is later than the store's.
func (s *Store) AdoptAllowances(serial uint64, limits Allowances) {
	if a := &s.allowances; serial > a.serial {
		a.serial, a.limits = serial, limits
		a.hash = xxhash.Sum64(a.appendTo(nil))
	}
}

// AllowancesSerial returns that of the last setting adopted.
func (s *Store) AllowancesSerial() uint64 { return s.allowances.serial }

// Allowance returns a namespace's quota, or 0 if it has none.
func (s *Store) Allowance(namespace []byte) int64 { return s.allowances.limits[string(namespace)] }

// RoomIn is Room for one namespace.
func (s *Store) RoomIn(namespace []byte) int64 {
	share := int64(request.MaxReceiptBytes)
	if !IsReserved(namespace) {
		limit := s.Allowance(namespace)
		if limit == 0 {
			return math.MaxInt64
		}
		share = s.shareOf(limit)
	}
	return share - s.usage.balance(string(namespace)).bytes
}

// A Tally marks a moment since the last Commit, for Overdrawn.
type Tally struct {
	size     int64
	postings int
}

// Tally marks the present.
func (s *Store) Tally() Tally { return Tally{s.Size(), len(s.usage.postings)} }

// Overdrawn reports whether the store, or a namespace, has grown since t and is past
// its share of a quota.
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
	}
	return false
}
