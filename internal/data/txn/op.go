package txn

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// marker opens every op, and no run of requests.
const marker = 0x81

// IsOp reports whether a run is for a [Participant].
func IsOp(run []byte) bool { return len(run) > 0 && run[0] == marker }

// ReadsPin reports whether a run is the op that reads a page of a dump.
func ReadsPin(run []byte) bool { return IsOp(run) && len(run) > 1 && kind(run[1]) == page }

type kind byte

// The numbers are stored: add kinds at the end.
const (
	open    kind = iota + 1
	renew        // extends the lease
	lock         // and fetch
	peek         // fetches without a lock; not logged
	widen        // takes the wide lock, for as much of a scope as the shard serves; with a lease, pins that
	decide       // commits, and applies some edits
	unwiden      // flushes, and gives up the wide lock
	apply
	forget
	resolve
	withdraw // aborts, unless it has been decided
	stage    // stores a part of what a large commit will have left to do
	repin    // gives a pin a new life
	page     // reads a pin; not logged
	swap     // applies edits that were made without locks, if what they were made from is unchanged
)

var probes = [...]*probe.Probe{
	open: probe.TxnOpen, renew: probe.TxnRenew, lock: probe.TxnLock, peek: probe.TxnPeek, widen: probe.TxnWiden, decide: probe.TxnDecide,
	unwiden: probe.TxnUnwiden, apply: probe.TxnApply, forget: probe.TxnForget, resolve: probe.TxnResolve, withdraw: probe.TxnWithdraw, stage: probe.TxnStage,
	repin: probe.DumpRepin, page: probe.DumpPage, swap: probe.TxnSwap,
}

// Step is what a message asks of its shard.
func (m *Message) Step() *probe.Probe { return probes[m.Data[1]] }

// An op is one step at one shard. Each kind leaves some fields empty.
type op struct {
	kind  kind
	claim keyspace.Claim
	lease int64 // in milliseconds

	// What the shard inherits.
	now     int64
	version uint64

	wants []keyspace.Want
	room  int // for the pieces, in bytes

	scope      slots.Set
	namespaces [][]byte // to list or to flush

	seen  []keyspace.Sighting // only a swap stores these
	edits []keyspace.Edit
	rest  []byte // a part of an encoded commit, or a bookmark
	part  int    // how many come before it, or before the one that is asked for
}

func appendName(name, dst []byte) []byte { return codec.AppendBytes(dst, name) }

func (o *op) encode() []byte {
	dst := o.claim.Append(append(make([]byte, 0, 192+len(o.rest)), marker, byte(o.kind)))
	dst = codec.AppendUvarints(dst, uint64(o.lease), uint64(o.now), o.version, uint64(o.room), uint64(o.part))
	dst = codec.AppendList(dst, o.wants, keyspace.Want.Append)
	dst = codec.AppendList(o.scope.Append(dst), o.namespaces, appendName)
	if o.kind == swap {
		dst = codec.AppendList(dst, o.seen, keyspace.Sighting.Append)
	}
	return append(codec.AppendList(dst, o.edits, keyspace.Edit.Append), o.rest...)
}

// maxNumber keeps sums of an op's numbers from overflowing.
const maxNumber = 1 << 60

func readNumber(in *codec.Reader) int64 { return int64(min(in.Uvarint(), maxNumber)) }

func readSize(in *codec.Reader) int { return int(min(in.Uvarint(), 1<<30)) }

func decodeOp(run []byte) (o op, ok bool) {
	in := codec.NewReader(run[1:])
	o = op{
		kind: kind(in.Byte()), claim: keyspace.ReadClaim(&in),
		lease: readNumber(&in), now: readNumber(&in), version: in.Uvarint(), room: readSize(&in),
		part: readSize(&in), wants: codec.ReadList(&in, keyspace.ReadWant),
		scope: slots.ReadSet(&in), namespaces: codec.ReadList(&in, (*codec.Reader).Bytes),
	}
	if o.kind == swap {
		o.seen = codec.ReadList(&in, keyspace.ReadSighting)
	}
	o.edits, o.rest = codec.ReadList(&in, keyspace.ReadEdit), in.Rest()
	return o, in.Finish() == nil && (o.claim.Stamp != 0 || o.kind == peek || o.kind == swap) && (o.kind != widen || len(o.scope) > 0)
}

type status byte

// The numbers are stored: add statuses at the end.
const (
	done      status = iota + 1
	wait             // for a younger holder
	yield            // to an older holder, or to any that a peek meets
	fenced           // the stamp is too low
	gone             // there is no record, and there never will be
	alive            // its lease has not run out
	committed        // and the rest is still to do
	tooMany          // keys to list
	malformed
	continued // as committed, with a part that is not the last; or likewise with a page
)

// An answer is the reply to an op that has run.
type answer struct {
	status status

	now     int64
	version uint64 // or the fence
	room    int64  // in the quota
	pieces  []keyspace.Piece

	scope   slots.Set
	changes uint64
	listed  []keyspace.Listed

	rest []byte
}

func (a *answer) appendTo(dst []byte) []byte {
	dst = codec.AppendUvarints(append(dst, byte(a.status)), uint64(a.now), a.version, a.changes)
	dst = codec.AppendList(binary.AppendVarint(dst, a.room), a.pieces, keyspace.Piece.Append)
	return append(codec.AppendList(a.scope.Append(dst), a.listed, keyspace.Listed.Append), a.rest...)
}

func readAnswer(in *codec.Reader) answer {
	return answer{
		status: status(in.Byte()), now: readNumber(in), version: in.Uvarint(), changes: in.Uvarint(),
		room: in.Varint(), pieces: codec.ReadList(in, keyspace.ReadPiece),
		scope: slots.ReadSet(in), listed: codec.ReadList(in, keyspace.ReadListed), rest: in.Rest(),
	}
}

// openAnswer reads what follows request.Answered.
func openAnswer(in *codec.Reader) (answer, error) {
	result := codec.NewReader(in.Bytes())
	body := codec.NewReader(reply.Next(&result).Bytes)
	a := readAnswer(&body)
	if body.Finish() != nil || a.status == malformed {
		return a, errMalformed
	}
	return a, nil
}

// A commit is all that ends an attempt. That of an aborted one changes nothing.
type commit struct {
	keyspace.Outcome
	widened []uint32 // the shards that may have its wide lock
}

// encode leaves out the edits that only unlock, which any resolver does unasked.
func (c *commit) encode() []byte {
	var writes []keyspace.Edit
	for _, e := range c.Edits {
		if e.Writes() {
			writes = append(writes, e)
		}
	}
	if len(writes) == 0 && len(c.Flushed) == 0 {
		return nil
	}
	dst := codec.AppendList(codec.AppendUvarints(nil, uint64(c.Now), c.Version), c.Flushed, appendName)
	dst = codec.AppendList(dst, c.widened, func(shard uint32, dst []byte) []byte { return binary.AppendUvarint(dst, uint64(shard)) })
	return codec.AppendList(dst, writes, keyspace.Edit.Append)
}

func decodeCommit(rest []byte) (c commit, err error) {
	in := codec.NewReader(rest)
	c.Now, c.Version, c.Flushed = readNumber(&in), in.Uvarint(), codec.ReadList(&in, (*codec.Reader).Bytes)
	c.widened = codec.ReadList(&in, func(in *codec.Reader) uint32 { return uint32(in.Uvarint()) })
	c.Edits = codec.ReadList(&in, keyspace.ReadEdit)
	return c, in.Finish()
}
