package pubsub

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// A Question asks how many subscriptions of one kind there are, by name.
type Question struct {
	Kind Kind
	// Names are those to count. If there are none, it is all that match Pattern.
	Names   []string
	Pattern string
	// Unless Everywhere is set, only subscriptions that were made in Namespaces count.
	Everywhere bool
	Namespaces []string
}

// MaxCensusSize bounds the names in one node's answer, in bytes.
const MaxCensusSize = 16 << 20

// A Census answers a Question.
type Census struct {
	// Counts leaves out the names with no subscription.
	Counts map[string]int
	// TooLarge says that it is incomplete, for MaxCensusSize.
	TooLarge bool
}

func appendText(text string, dst []byte) []byte { return codec.AppendBytes(dst, text) }

func (q Question) appendTo(dst []byte) []byte {
	dst = codec.AppendBytes(codec.AppendList(append(dst, byte(q.Kind)), q.Names, appendText), q.Pattern)
	return codec.AppendList(codec.AppendBool(dst, q.Everywhere), q.Namespaces, appendText)
}

func readQuestion(in *codec.Reader) Question {
	q := Question{Kind(in.Byte()), codec.ReadList(in, (*codec.Reader).Text), in.Text(), in.Bool(), codec.ReadList(in, (*codec.Reader).Text)}
	if q.Kind >= Kinds {
		in.Fail()
	}
	return q
}

func (c *Census) appendTo(dst []byte) []byte {
	dst = codec.AppendBool(dst, c.TooLarge)
	for _, name := range slices.Sorted(maps.Keys(c.Counts)) {
		dst = binary.AppendUvarint(codec.AppendBytes(dst, name), uint64(c.Counts[name]))
	}
	return dst
}

// add takes in another node's answer.
func (c *Census) add(in *codec.Reader) {
	c.TooLarge = in.Bool() || c.TooLarge
	for in.Len() > 0 {
		name := in.Text()
		c.Counts[name] += int(in.Uvarint())
	}
}
