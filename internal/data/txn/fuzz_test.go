package txn

import (
	"testing"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

func FuzzOp(f *testing.F) {
	decode := func(body []byte) (*op, error) {
		if o, ok := decodeOp(append([]byte{marker}, body...)); ok {
			return &o, nil
		}
		return nil, codec.ErrMalformed
	}
	claim := keyspace.Claim{Attempt: keyspace.Attempt{Origin: 1, Stamp: 2, Anchor: 3}, Born: 1 << 40}
	key := keyspace.KeyInSlot([]byte("0"), []byte("k"), keyspace.Slot([]byte("k")))
	fuzzing.Codec(f, decode, func(o *op, dst []byte) []byte { return append(dst, o.encode()[1:]...) },
		&op{kind: lock, claim: claim, lease: 500, wants: []keyspace.Want{{Key: key}}},
		&op{kind: widen, claim: claim, scope: slots.Set{slots.All}, namespaces: [][]byte{key.Namespace}},
		&op{kind: decide, claim: claim, edits: []keyspace.Edit{{Key: key}}, rest: make([]byte, 32)})
}
