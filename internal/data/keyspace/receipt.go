package keyspace

import "github.com/patchouli/patchouli/internal/base/slots"

// IsReserved reports whether a namespace is the store's own. Its keys lock, expire and
// move like any others, but are not listed, flushed, dumped or counted in Size.
func IsReserved[T string | []byte](namespace T) bool { return len(namespace) > 0 && namespace[0] == 0 }

// receipts holds an atom for each recent request that had an idempotency key.
var receipts = []byte{0}

// ReceiptIDSize is the length of what tells one receipt from another in its slot.
const ReceiptIDSize = 16

// A ReceiptName is room for the name of a receipt: a hash tag and an ID.
type ReceiptName [len("{xx}") + ReceiptIDSize]byte

// Key fills the name in, so that it falls into a slot.
func (n *ReceiptName) Key(slot int, id []byte) Key {
	name := append(append(n[:0], '{', slotTags[slot][0], slotTags[slot][1], '}'), id...)
	return Key{receipts, name, slot}
}

// slotTags has a hash tag for each slot. The checksum of two bytes takes every value
// once, so a slot has four to choose from.
var slotTags = func() (tags [slots.Count][2]byte) {
	for n := range 1 << 16 {
		if tag := [2]byte{byte(n >> 8), byte(n)}; tag[0] != '}' && tag[1] != '}' {
			tags[Slot(tag[:])] = tag
		}
	}
	return tags
}()
