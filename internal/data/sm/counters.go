package sm

import (
	"math"
	"math/big"
	"strconv"

	"github.com/patchouli/patchouli/internal/base/longdouble"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// Counters are stored as text. A missing one counts as zero, and one that
// exists keeps its deadline.

func incr(c *call) error { return c.addToAtom(1) }

func decr(c *call) error { return c.addToAtom(-1) }

func incrby(c *call) error {
	delta, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	return c.addToAtom(delta)
}

func decrby(c *call) error {
	delta, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if delta == math.MinInt64 {
		return failure("ERR decrement would overflow")
	}
	return c.addToAtom(-delta)
}

// maxIntSize is the length of the longest integer's text.
const maxIntSize = len("-9223372036854775808")

func (c *call) addToAtom(delta int64) error {
	k := c.key(1)
	r, err := c.atom(k)
	if err != nil {
		return err
	}
	sum, err := addInt(r.Value, r.Exists(), delta, errNotInteger)
	if err != nil {
		return err
	}
	var text [maxIntSize]byte
	c.view.PutAtom(k, strconv.AppendInt(text[:0], sum, 10), r.Deadline)
	c.notify(keyevent.String, "incrby", k)
	c.integer(sum)
	return nil
}

func hincrby(c *call) error {
	delta, err := parseInt(c.args[3])
	if err != nil {
		return err
	}
	dict, err := c.open(1, keyspace.Dict)
	if err != nil {
		return err
	}
	old, exists := dict.Get(c.args[2])
	sum, err := addInt(old.Value, exists, delta, "ERR hash value is not an integer")
	if err != nil {
		return err
	}
	dict.Put(keyspace.Element{Name: c.args[2], Value: strconv.AppendInt(nil, sum, 10), Deadline: old.Deadline})
	dict.Save()
	dict.Notify("hincrby")
	c.integer(sum)
	return nil
}

func addInt(counter []byte, exists bool, delta int64, notInteger failure) (int64, error) {
	if !exists {
		return delta, nil
	}
	n, err := parseInt(counter)
	if err != nil {
		return 0, notInteger
	}
	if sum := n + delta; (sum > n) == (delta > 0) {
		return sum, nil
	}
	return 0, errOverflow
}

func incrbyfloat(c *call) error {
	k := c.key(1)
	r, err := c.atom(k)
	if err != nil {
		return err
	}
	delta, ok := longdouble.Parse(c.args[2])
	if !ok {
		return errNotFloat
	}
	sum, err := addFloat(r.Value, r.Exists(), delta, errNotFloat)
	if err != nil {
		return err
	}
	c.view.PutAtom(k, sum, r.Deadline)
	c.notify(keyevent.String, "incrbyfloat", k)
	c.bulk(sum)
	return nil
}

func hincrbyfloat(c *call) error {
	delta, ok := longdouble.Parse(c.args[3])
	if !ok {
		return errNotFloat
	}
	if delta.IsInf() {
		return failure("ERR value is NaN or Infinity")
	}
	dict, err := c.open(1, keyspace.Dict)
	if err != nil {
		return err
	}
	old, exists := dict.Get(c.args[2])
	sum, err := addFloat(old.Value, exists, delta, "ERR hash value is not a float")
	if err != nil {
		return err
	}
	dict.Put(keyspace.Element{Name: c.args[2], Value: sum, Deadline: old.Deadline})
	dict.Save()
	dict.Notify("hincrbyfloat")
	c.bulk(sum)
	return nil
}

func addFloat(counter []byte, exists bool, delta *big.Float, notFloat failure) ([]byte, error) {
	if !exists {
		counter = []byte("0")
	}
	x, ok := longdouble.Parse(counter)
	if !ok {
		return nil, notFloat
	}
	sum, ok := longdouble.Sum(x, delta)
	if !ok {
		return nil, errNotFinite
	}
	return []byte(sum), nil
}
