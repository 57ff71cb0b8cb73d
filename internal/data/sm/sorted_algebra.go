package sm

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/patchouli/patchouli/internal/base/double"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// maxRepeatedWork bounds what a short command can ask for by naming a large key, or a
// template, many times.
const maxRepeatedWork = request.MaxArgs

// maxRepeatedBytes does so for elements that are few, but large.
const maxRepeatedBytes = 256 << 20

var (
	errRepeatedWork  = failuref("ERR repeated keys or templates exceed the limit of %d elements", maxRepeatedWork)
	errRepeatedBytes = failuref("ERR repeated keys or weights exceed the limit of %d bytes", maxRepeatedBytes)
)

// An operand is a sorted set, or a set whose members all score 1.
type operand struct {
	keyspace.Collection
	sorted bool
	weight float64
}

// weighted may be NaN. The conversion keeps a processor from fusing it with a sum, which
// would round differently from that of another replica.
func (o *operand) weighted(member keyspace.Element) float64 {
	if !o.sorted {
		return o.weight
	}
	return float64(o.weight * member.Score())
}

type scored struct {
	name  []byte
	score float64
}

// A combination is the arguments of ZUNION or one of its kin.
type combination struct {
	operands   []operand
	aggregate  func(sofar, next float64) float64
	withScores bool
	limit      int64
}

func zeroIfNaN(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return x
}

func sumOfScores(sofar, next float64) float64 { return zeroIfNaN(sofar + next) }

// Unlike min and max, these pass over NaN.
func leastScore(sofar, next float64) float64 {
	if next < sofar {
		return next
	}
	return sofar
}

func greatestScore(sofar, next float64) float64 { return -leastScore(-sofar, -next) }

func (c *call) openOperands() (operands []operand, options [][]byte, err error) {
	count, err := parseInt(c.args[c.countAt])
	first := c.countAt + 1
	switch {
	case err != nil:
		return nil, nil, err
	case count < 1:
		return nil, nil, failuref("ERR at least 1 input key is needed for '%s' command", c.Name)
	case count > int64(len(c.args)-first):
		return nil, nil, errSyntax
	}
	for i := range int(count) {
		o := operand{weight: 1}
		if o.Collection, o.sorted = c.view.Open(c.key(first+i), keyspace.SortedSet); !o.sorted {
			if o.Collection, err = c.open(first+i, keyspace.Set); err != nil {
				return nil, nil, err
			}
		}
		operands = append(operands, o)
	}
	return operands, c.args[first+len(operands):], nil
}

// parseCombination takes WEIGHTS and AGGREGATE if it weighs, and LIMIT if it only counts.
func (c *call) parseCombination(weighs, counts bool) (q combination, err error) {
	var args [][]byte
	q.operands, args, err = c.openOperands()
	for q.aggregate = sumOfScores; len(args) > 0 && err == nil; {
		word, taken := args[0], 2
		switch {
		case weighs && isWord(word, "weights") && len(args) > len(q.operands):
			taken, err = 1+len(q.operands), q.setWeights(args[1:])
		case weighs && isWord(word, "aggregate") && len(args) > 1:
			err = q.setAggregate(args[1])
		case counts && isWord(word, "limit") && len(args) > 1:
			q.limit, err = parseAtLeast(args[1], 0, "ERR LIMIT can't be negative")
		case !counts && !c.Write && isWord(word, "withscores"):
			taken, q.withScores = 1, true
		default:
			return q, errSyntax
		}
		args = args[taken:]
	}
	return q, err
}

func (q *combination) setWeights(args [][]byte) error {
	for i := range q.operands {
		var ok bool
		if q.operands[i].weight, ok = double.Parse(args[i]); !ok {
			return failure("ERR weight value is not a float")
		}
	}
	return nil
}

func (q *combination) setAggregate(word []byte) error {
	switch {
	case isWord(word, "sum"):
		q.aggregate = sumOfScores
	case isWord(word, "min"):
		q.aggregate = leastScore
	case isWord(word, "max"):
		q.aggregate = greatestScore
	default:
		return errSyntax
	}
	return nil
}

func (q *combination) collections() []keyspace.Collection {
	all := make([]keyspace.Collection, len(q.operands))
	for i := range all {
		all[i] = q.operands[i].Collection
	}
	return all
}

// prepareToWeigh puts the smallest operand first, as Valkey does, since a sum's rounding
// depends on the order. Each repeat of a key has its own weight, so none can be left out.
func (q *combination) prepareToWeigh() error {
	slices.SortStableFunc(q.operands, func(a, b operand) int { return cmp.Compare(a.Len(), b.Len()) })
	repeated, size := 0, int64(0)
	for i := range q.operands {
		repeated, size = repeated+q.operands[i].Len(), size+q.operands[i].Bytes()
	}
	for _, once := range distinct(q.collections()) {
		repeated, size = repeated-once.Len(), size-once.Bytes()
	}
	switch {
	case repeated > maxRepeatedWork:
		return errRepeatedWork
	case size > maxRepeatedBytes:
		return errRepeatedBytes
	default:
		return nil
	}
}

func (q *combination) union() (members []scored) {
	places := map[string]int{}
	for i := range q.operands {
		o := &q.operands[i]
		for _, e := range o.All() {
			score := zeroIfNaN(o.weighted(e))
			if at, seen := places[string(e.Name)]; seen {
				members[at].score = q.aggregate(members[at].score, score)
			} else {
				places[string(e.Name)], members = len(members), append(members, scored{e.Name, score})
			}
		}
	}
	return members
}

func (q *combination) intersection() (members []scored) {
	smallest, others := &q.operands[0], q.operands[1:]
candidates:
	for _, e := range smallest.All() {
		score := zeroIfNaN(smallest.weighted(e))
		for i := range others {
			same, exists := others[i].Get(e.Name)
			if !exists {
				continue candidates
			}
			score = q.aggregate(score, others[i].weighted(same))
		}
		members = append(members, scored{e.Name, score})
	}
	return members
}

func (q *combination) difference() (members []scored) {
	for _, e := range difference(q.collections()) {
		members = append(members, scored{e.Name, q.operands[0].weighted(e)})
	}
	return members
}

// A sortedOperator is ZUNION, ZINTER or ZDIFF.
type sortedOperator struct {
	weighs  bool
	members func(*combination) []scored
}

var (
	sortedUnion        = sortedOperator{true, (*combination).union}
	sortedIntersection = sortedOperator{true, (*combination).intersection}
	sortedDifference   = sortedOperator{false, (*combination).difference}
)

func (op sortedOperator) run(c *call) (members []scored, withScores bool, err error) {
	q, err := c.parseCombination(op.weighs, false)
	if err == nil && op.weighs {
		err = q.prepareToWeigh()
	}
	if err != nil {
		return nil, false, err
	}
	return op.members(&q), q.withScores, nil
}

func (op sortedOperator) reply(c *call) error {
	members, withScores, err := op.run(c)
	slices.SortFunc(members, func(a, b scored) int { return cmp.Or(cmp.Compare(a.score, b.score), bytes.Compare(a.name, b.name)) })
	if withScores {
		c.header(reply.Pairs, len(members))
	} else {
		c.header(reply.Array, len(members))
	}
	for _, m := range members {
		if c.bulk(m.name); withScores {
			c.double(m.score)
		}
	}
	return err
}

func (op sortedOperator) store(c *call) error {
	members, _, err := op.run(c)
	if err != nil {
		return err
	}
	result := c.view.Create(c.key(1), keyspace.SortedSet)
	for _, m := range members {
		result.Put(keyspace.Member(m.name, m.score))
	}
	c.storeResult(c.key(1), &result, keyevent.SortedSet, c.Name)
	return nil
}

func zintercard(c *call) error {
	q, err := c.parseCombination(false, true)
	if err == nil {
		c.count(len(intersectionUpTo(q.collections(), q.limit)))
	}
	return err
}
