package sm

import (
	"slices"

	"github.com/patchouli/patchouli/internal/base/reply"
)

// maxCompared bounds the work of LCS: the product of its atoms' lengths.
const maxCompared = 1 << 24

// pairsPerVisit is how many pairs of bytes take as long to compare as a row to walk over.
const pairsPerVisit = 64

var errTooMuchToCompare = failuref("ERR LCS exceeds the limit of %d for the product of the two lengths", maxCompared)

// A match is a run of bytes that two atoms share, from a in one and from b in the other.
type match struct{ a, b, length int }

// commonSubsequence returns a longest one as its runs, the last first. Among several it
// chooses as Valkey does.
func commonSubsequence(a, b []byte) (matches []match) {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	// A bit for each pair of prefixes says that it is better to shorten a's than b's.
	shortenA := bitmap(nil).widened(len(a) * len(b))
	lengths := make([]uint16, len(b)) // for a's prefix so far, and each of b's
	for i, x := range a {
		var diagonal, left uint16
		for j, above := range lengths {
			if x == b[j] {
				left = diagonal + 1
			} else if above > left {
				left = above
				shortenA.setBit(i*len(b)+j, 1)
			}
			diagonal, lengths[j] = above, left
		}
	}
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		length := 0
		for ; i >= 0 && j >= 0 && a[i] == b[j]; i, j = i-1, j-1 {
			length++
		}
		switch {
		case length > 0:
			matches = append(matches, match{i + 1, j + 1, length})
		case shortenA.bit(i*len(b)+j) == 1:
			i--
		default:
			j--
		}
	}
	return matches
}

type lcsOptions struct {
	length, positions, withLengths bool
	shortest                       int64
}

func parseLCSOptions(args [][]byte) (o lcsOptions, err error) {
	for i := 0; i < len(args) && err == nil; i++ {
		switch {
		case isWord(args[i], "len"):
			o.length = true
		case isWord(args[i], "idx"):
			o.positions = true
		case isWord(args[i], "withmatchlen"):
			o.withLengths = true
		case isWord(args[i], "minmatchlen") && i+1 < len(args):
			i++
			o.shortest, err = parseInt(args[i])
		default:
			err = errSyntax
		}
	}
	if err == nil && o.length && o.positions {
		err = failure("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func lcs(c *call) error {
	a, errA := c.atom(c.key(1))
	b, errB := c.atom(c.key(2))
	if errA != nil || errB != nil {
		return failure("ERR The specified keys must contain string values")
	}
	o, err := parseLCSOptions(c.args[3:])
	if err != nil {
		return err
	}
	pairs := int64(len(a.Value)) * int64(len(b.Value))
	if pairs > maxCompared {
		return errTooMuchToCompare
	}
	c.view.Visited += int(pairs) / pairsPerVisit

	matches := commonSubsequence(a.Value, b.Value)
	var common []byte
	for _, m := range slices.Backward(matches) {
		common = append(common, a.Value[m.a:m.a+m.length]...)
	}
	switch {
	case o.length:
		c.count(len(common))
	case o.positions:
		c.header(reply.Map, 2)
		c.text("matches")
		c.listMatches(slices.DeleteFunc(matches, func(m match) bool { return int64(m.length) < o.shortest }), o.withLengths)
		c.text("len")
		c.count(len(common))
	default:
		c.bulk(common)
	}
	return nil
}

func (c *call) listMatches(matches []match, withLengths bool) {
	c.header(reply.Array, len(matches))
	for _, m := range matches {
		c.header(reply.Array, 2+oneIf(withLengths))
		for _, start := range [...]int{m.a, m.b} {
			c.header(reply.Array, 2)
			c.count(start)
			c.count(start + m.length - 1)
		}
		if withLengths {
			c.count(m.length)
		}
	}
}
