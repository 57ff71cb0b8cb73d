package sm

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// A guard is what a request with request.Once has beyond its commands. Its receipt is an
// atom in the slot of its first key, and holds its fingerprint and its reply.
type guard struct {
	id          []byte
	until       int64
	fingerprint uint64
	// provisional says that a null is not the request's last word, and leaves no receipt:
	// it would end a series under a Hold, or the waiting of a blocking command.
	provisional bool

	name    keyspace.ReceiptName
	receipt keyspace.Key
}

const fingerprintSize = 8

var replyNotKept = reply.AppendError(nil, request.Uncertain+" an earlier try has run, but its reply was too large to keep")

func appendGuard(dst []byte, once *request.Once, provisional bool) []byte {
	id := sha256.Sum256(append(codec.AppendBytes(make([]byte, 0, 128), once.Owner), once.Key...))
	return codec.AppendBool(binary.AppendUvarint(append(dst, id[:keyspace.ReceiptIDSize]...), uint64(once.Until)), provisional)
}

// RecordNull changes a request with Route.Guarded and Route.Blocks, as [Encode] wrote it, so
// that it leaves a receipt even if it finds nothing.
func RecordNull(encoded []byte) {
	in := codec.NewReader(encoded[1:])
	readGuard(&in)
	encoded[len(encoded)-in.Len()-1] = 0
}

func readGuard(in *codec.Reader) *guard {
	return &guard{id: in.Take(keyspace.ReceiptIDSize), until: int64(in.Uvarint()), provisional: in.Bool()}
}

// spare is the room for receipts that the request must leave. Those of callers' own keys
// last long, and must not crowd out the ones that every write of a remote client needs.
func (g *guard) spare() int64 {
	if g.until == 0 {
		return request.MaxReceiptBytes / 2
	}
	return 0
}

// OpenReceipt takes the reply to a request with Route.Guarded, and returns the caller's.
// Unless it is recorded, this try has had no effect, and says nothing about any other.
func OpenReceipt(encoded []byte) (_ []byte, recorded bool) {
	in := codec.NewReader(encoded)
	if reply.Next(&in).Kind != reply.Array {
		return encoded, false
	}
	return in.Rest(), true
}

// executeOnce is execute, unless the request has a receipt. Even a failure leaves one,
// or a copy that was delayed could succeed after the caller has been told of it.
func (c *call) executeOnce(q *decoded) error {
	g := q.guard
	if g == nil {
		return c.execute(q)
	}
	outside := len(c.out)
	c.header(reply.Array, 1)
	if r := c.view.Get(g.receipt); len(r.Value) >= fingerprintSize {
		if binary.BigEndian.Uint64(r.Value) != g.fingerprint {
			return errKeyReused
		}
		c.out = append(c.out, r.Value[fingerprintSize:]...)
		return nil
	}
	deadline, err := c.receiptDeadline(g)
	if err != nil {
		return err
	}

	start, before := len(c.out), c.view.Savepoint()
	switch err := c.execute(q); {
	case errors.Is(err, errScattered), errors.Is(err, request.ErrGivenUp):
		return err
	case err != nil:
		c.view.Rollback(before)
		c.out = reply.AppendError(c.out[:start], err.Error())
	case g.provisional && reply.IsNull(c.out[start:]):
		c.out = slices.Delete(c.out, outside, start)
		return nil
	}
	kept := c.out[start:]
	if len(kept) > request.MaxReceiptReply {
		kept = replyNotKept
	}
	value := binary.BigEndian.AppendUint64(make([]byte, 0, fingerprintSize+len(kept)), g.fingerprint)
	c.view.PutAtom(g.receipt, append(value, kept...), deadline)
	return nil
}

func (c *call) receiptDeadline(g *guard) (int64, error) {
	switch latest := c.view.At + request.ReceiptLife.Milliseconds(); {
	case c.view.RoomIn(g.receipt.Namespace) <= g.spare():
		return 0, errTooManyReceipts
	case g.until == 0:
		return latest, nil
	case g.until <= c.view.At || g.until > latest:
		return 0, failure(request.UntimelyAt(c.view.At))
	default:
		return g.until, nil
	}
}
