package directory

import (
	"testing"

	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

func FuzzGossip(f *testing.F) {
	a, b := address{boot: 1, addr: "a:1"}, address{boot: 300, addr: "b:2"}
	fuzzing.Codec(f, decode, message.append,
		message{sender: a},
		message{isAnswer: true, sender: a, version: 7, addresses: []listing{{1, a, true}, {2, b, false}}, encodedMap: []byte("a map")})
}
