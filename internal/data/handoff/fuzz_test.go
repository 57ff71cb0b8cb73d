package handoff

import (
	"testing"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

func FuzzOp(f *testing.F) {
	fuzzing.Codec(f,
		func(body []byte) (op, error) { return decodeOp(append([]byte{marker}, body...)) },
		func(o op, dst []byte) []byte { return append(dst, o.encode()[1:]...) },
		op{kind: activate, legacy: keyspace.Legacy{Now: 1 << 40, Version: 7}},
		op{
			kind: chunk, attempt: attempt{Token{1, 2}, 3, slots.All}, chunks: 4,
			changes: []keyspace.Change{{Key: []byte("k"), Value: []byte("v")}, {Key: []byte("gone"), Deleted: true}},
		})
}
