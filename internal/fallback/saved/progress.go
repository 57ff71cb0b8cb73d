package saved

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/codec"
)

// Progress is how far a warm-up has got in its list. All keys before Next are saved,
// except those at the places in Owed. It is stored as varints: Next, and then each of Owed.
type Progress struct {
	Next int
	Owed []int
}

// ProgressKey names the atom that holds the progress through the list with this digest.
func ProgressKey(function string, list []byte) string {
	return Prefix(function) + "w:" + hex.EncodeToString(list)
}

// BeginProgress returns the stored progress through a list of n keys, or else starts at the front. That lasts
// for the retention and is never prolonged, so it does not outlive the answers that it speaks of.
func BeginProgress(ctx context.Context, c *client.Client, key string, n int, retention time.Duration) (Progress, error) {
	get := c.Atom(key).Get()
	if err := c.Batch(c.Atom(key).Create(Progress{}.encode(), retention), get).Run(ctx); err != nil {
		return Progress{}, err
	}
	stored, _ := get.Result() // the key exists
	r := codec.NewReader(stored)
	next := r.Uvarint()
	p, sound := Progress{Next: int(next)}, next <= uint64(n)
	for r.Len() > 0 {
		place := r.Uvarint()
		p.Owed, sound = append(p.Owed, int(place)), sound && place < next
	}
	if !sound || r.Err() != nil {
		return Progress{}, errors.New("the stored progress does not fit the list: delete " + key)
	}
	return p, nil
}

// Record stores the progress, unless it has expired or another instance has finished the list.
func (p Progress) Record(ctx context.Context, c *client.Client, key string) error {
	_, err := c.Atom(key).Update(p.encode()).Run(ctx)
	return err
}

func (p Progress) encode() []byte {
	stored := binary.AppendUvarint(nil, uint64(p.Next))
	for _, place := range p.Owed {
		stored = binary.AppendUvarint(stored, uint64(place))
	}
	return stored
}
