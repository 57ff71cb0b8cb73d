package sm

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

func spread(c *call) error {
	t := keyspace.Dict
	if isWord(c.args[2], "set") {
		t = keyspace.Set
	} else if !isWord(c.args[2], "hash") {
		return errSyntax
	}
	n, err := parseInt(c.args[3])
	switch {
	case err != nil:
		return err
	case n < 0 || n > request.MaxBuckets:
		return errBucketCount
	case !c.view.Spread(c.key(1), t, int(n)):
		return errWrongType
	}
	c.ok()
	return nil
}

func buckets(c *call) error {
	r := c.view.Get(c.key(1))
	c.count(r.Buckets())
	return nil
}

// only, from and after are the ways in which commands name their elements.
func only(i int) func([][]byte) [][]byte {
	return func(args [][]byte) [][]byte { return args[i : i+1] }
}

func from(first, width int) func([][]byte) [][]byte {
	return func(args [][]byte) [][]byte { return firstOfEach(args[first:], width) }
}

func (f family) after(first, width int) func([][]byte) [][]byte {
	return func(args [][]byte) [][]byte {
		_, counted, err := f.cut(args[first:])
		if err != nil {
			return nil
		}
		return firstOfEach(counted[1:], width)
	}
}

func firstOfEach(args [][]byte, width int) (firsts [][]byte) {
	if width == 1 {
		return args
	}
	for i := 0; i < len(args); i += width {
		firsts = append(firsts, args[i])
	}
	return firsts
}

// confinable reports whether the command may, with the right arguments, need just one bucket.
func (cmd *command) confinable() bool { return cmd.LastKey == 1 && (cmd.elements != nil || cmd.pages) }

// bucketSlot returns the slot of the one bucket, among so many, that the command needs.
func (cmd *command) bucketSlot(args [][]byte, buckets int) (slot int, ok bool) {
	if !cmd.confinable() || buckets == 0 {
		return 0, false
	}
	bucket := 0
	if cmd.pages {
		cursor, _ := parseCursor(args[2])
		bucket = keyspace.BucketAt(cursor, buckets)
	} else {
		for i, name := range cmd.elements(args) {
			its := keyspace.BucketAt(keyspace.PositionOf(name), buckets)
			if i > 0 && its != bucket {
				return 0, false
			}
			bucket = its
		}
	}
	return keyspace.BucketSlot(keyspace.Slot(args[1]), bucket, buckets), true
}

// confine makes the step's key mean one of its buckets.
func (s *step) confine(buckets int) (ok bool) {
	s.slot, ok = s.bucketSlot(s.args, buckets)
	s.hashed, s.buckets = 1, buckets
	return ok
}

// BucketSlot returns where a command that Encode has accepted can run alone, if its
// first argument is a key spread over so many buckets.
func BucketSlot(c request.Command, buckets int) (slot int, ok bool) {
	return lookup(c.Args[0]).bucketSlot(c.Args, buckets)
}

// AppendToBucket appends such a command again, encoded, for the owner of that slot.
func AppendToBucket(dst, encoded []byte, buckets int) []byte {
	return append(binary.AppendUvarint(append(dst, encoded[0]|flagBucket), uint64(buckets)), encoded[1:]...)
}
