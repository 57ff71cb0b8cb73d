package sm

import (
	"iter"

	"github.com/cespare/xxhash/v2"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// maxIdleArgs bounds the scratch memory that a machine keeps between runs.
const maxIdleArgs = 4096

// A decoded request refers to the bytes of its run.
type decoded struct {
	flags      byte
	steps      []step // the conditions, then the commands
	conditions int
	writes     bool
	respreads  bool
	derives    bool // keys from data
	// A survey's visit is for the owner of slot, and asks about these slots only.
	slot      int
	uncovered slots.Set
	// mark is from when a listing first met a lock.
	mark keyspace.Mark
	// bucketsFound goes with the verdict request.Spread.
	bucketsFound int
	guard        *guard // or nil

	args [][]byte // backs the arguments of all steps
}

// A step is one command of a request, or one condition.
type step struct {
	*command
	namespace []byte
	args      [][]byte // the first, in the name's place, is empty

	// buckets is over how many the sender takes the key to be spread, if it sent the
	// step to one of them.
	buckets int

	want    []byte
	negated bool

	// The last argument whose slot was asked for, and that slot. Checking who serves
	// a key and then using it thus hashes it once.
	hashed, slot int
}

// key returns argument i as a key of the step's namespace.
func (s *step) key(i int) keyspace.Key {
	return keyspace.KeyInSlot(s.namespace, s.args[i], s.slotOf(i))
}

// keys yields all the keys that the step can touch.
func (s *step) keys() iter.Seq[keyspace.Key] {
	return func(yield func(keyspace.Key) bool) {
		for i := range s.keyPositions(s.args) {
			if !yield(s.key(i)) {
				return
			}
		}
		if s.target != nil {
			if k, err := s.target(s); err == nil {
				yield(k)
			}
		}
	}
}

func (s *step) slotOf(i int) int {
	if s.hashed != i {
		s.hashed, s.slot = i, keyspace.Slot(s.args[i])
	}
	return s.slot
}

// decode reads the next request. It trusts nothing that a handler relies on,
// and after an error leaves no input.
func (q *decoded) decode(in *codec.Reader) error {
	q.reset()
	if q.flags = in.Byte(); q.flags&^allFlags != 0 {
		in.Fail()
	}
	buckets := 0
	if q.flags&flagBucket != 0 {
		buckets = int(min(in.Uvarint(), request.MaxBuckets))
	}
	if q.flags&flagMarked != 0 {
		q.mark = keyspace.Mark{Tenure: in.Uvarint(), Version: in.Uvarint()}
	}
	if q.flags&flagVisit != 0 {
		q.slot, q.uncovered = int(min(in.Uvarint(), slots.Count)), slots.ReadSet(in)
	}
	if q.flags&flagGuarded != 0 {
		q.guard = readGuard(in)
	}
	body, commands := *in, 1
	if q.flags&flagTransaction != 0 {
		q.conditions, commands = in.Count(), in.Count()
	}
	for i := 0; i < q.conditions+commands && in.Err() == nil; i++ {
		q.decodeStep(in, i < q.conditions)
	}
	if in.Err() == nil && q.flags&flagVisit != 0 && (!q.isSurvey() || !q.uncovered.Has(q.slot)) {
		in.Fail()
	}
	if in.Err() == nil && q.flags&flagBucket != 0 && (q.flags&flagTransaction != 0 || !q.steps[0].confine(buckets)) {
		in.Fail()
	}
	if q.guard != nil && (!q.writes || q.flags&flagBucket != 0) {
		in.Fail()
	}
	if in.Err() != nil {
		return errMalformed
	}
	if g := q.guard; g != nil {
		g.fingerprint = xxhash.Sum64(body.Take(body.Len()-in.Len())) + uint64(q.flags&(flagTransaction|flagAllOrNothing))
		g.receipt = g.name.Key(q.routeSlot(), g.id)
	}
	return nil
}

func (q *decoded) isSurvey() bool { return q.flags&flagTransaction == 0 && q.steps[0].merger != nil }

func (q *decoded) decodeStep(in *codec.Reader, isCondition bool) {
	opcode, namespace, args := in.Uvarint(), in.Bytes(), in.Count()
	if opcode >= uint64(len(byOpcode)) || byOpcode[opcode] == nil || len(q.args)+args >= request.MaxArgs {
		in.Fail()
		return
	}
	start := len(q.args)
	q.args = append(q.args, nil)
	for range args {
		q.args = append(q.args, in.Bytes())
	}
	s := step{command: byOpcode[opcode], namespace: namespace, args: q.args[start:]}
	if isCondition {
		s.negated, s.want = in.Bool(), in.Bytes()
	}
	named := checkNamespace(namespace) == nil || string(namespace) == request.OwnNamespace
	if s.check(s.args) != nil || !named || isCondition && s.Write {
		in.Fail()
	}
	q.writes, q.respreads = q.writes || s.Write, q.respreads || s.reach == itsBuckets
	q.derives = q.derives || s.derivesKeys(s.args)
	q.steps = append(q.steps, s)
}

func (q *decoded) reset() {
	clear(q.steps)
	clear(q.args)
	*q = decoded{steps: q.steps[:0], args: q.args[:0]}
}

// release lets go of the run's bytes.
func (q *decoded) release() {
	if q.reset(); cap(q.args) > maxIdleArgs {
		*q = decoded{}
	}
}
