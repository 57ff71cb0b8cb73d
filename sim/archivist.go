package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/recovery"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	archiveNamespace = "archive"
	// The scroll is a set that is spread, gathered, deleted and given deadlines without end.
	scroll = "scroll"
	// A key that lives for stampLife tells by its deadline when it was written.
	stampLife = 1_000_000_000_000
)

// An archivist writes until a disaster, and then holds what is left to what the previews
// have promised. It only adds numbers to sets, so the order of its writes does not matter.
type archivist struct {
	*cluster
	dice      dice
	registers []*register
	stopped   bool
	writing   int
	// versions has the greatest that each key has been seen with.
	versions map[string]int64
}

// A register is one set, or two that get each number in one transaction.
type register struct {
	keys []string
	// issued counts the numbers that were sent, and acknowledged has the shards' time for
	// those that were answered.
	issued       int
	acknowledged map[int]int64
	// owed is how many the last set must have, once a surviving commit has been completed.
	owed int
}

func newArchivist(c *cluster) *archivist {
	a := &archivist{cluster: c, dice: newDice(c.scenario.seed, "archivist", 0), versions: map[string]int64{}}
	for i, size := range []int{1, 1, 2, 2, 2, 2} {
		l := &register{acknowledged: map[int]int64{}}
		for range size {
			l.keys = append(l.keys, fmt.Sprint("register", i, "-", a.dice.IntN(1000), "-", len(l.keys)))
		}
		a.registers = append(a.registers, l)
		a.keepWriting(func() (request.Request, func(linearizability.Reply)) { return a.entryIn(l) })
	}
	a.keepWriting(a.changeOfScroll)
	return a
}

func (a *archivist) someKey() string { return oneOf(a.dice, oneOf(a.dice, a.registers...).keys...) }

func (a *archivist) keepWriting(next func() (request.Request, func(linearizability.Reply))) {
	rest := a.dice.spread(time.Millisecond, time.Second)
	if a.disaster != nil {
		rest = a.dice.spread(100*time.Microsecond, 20*time.Millisecond)
	}
	a.after(rest, func() {
		p := oneOf(a.dice, a.machines...).running()
		if a.stopped {
			return
		}
		if p == nil {
			a.keepWriting(next)
			return
		}
		r, answered := next()
		x := &exchange{process: p, requests: []request.Request{r}}
		x.done = func() {
			op := describe(&x.requests[0])
			a.tracef("the archivist at %s: %v -> %v", p.name, op.Request, op.Reply)
			if op.Outcome == linearizability.Answered && op.Reply.Kind != linearizability.Error {
				answered(op.Reply)
			}
			a.writing--
			a.keepWriting(next)
		}
		a.writing++
		x.start(a.dice.spread(200*time.Millisecond, time.Second))
	})
}

func (a *archivist) entryIn(l *register) (request.Request, func(linearizability.Reply)) {
	l.issued++
	number, commands := l.issued, ""
	for _, key := range l.keys {
		commands += fmt.Sprintf("SADD %s %d; KEYVERSION %[1]s; ", key, number)
	}
	return requestIn(archiveNamespace, "%sSET {%s}stamp 0 PX %d; PEXPIRETIME {%[2]s}stamp", commands, l.keys[0], stampLife), func(r linearizability.Reply) {
		l.acknowledged[number] = r.Items[len(r.Items)-1].Int - stampLife
		for i, key := range l.keys {
			a.versions[key] = max(a.versions[key], r.Items[2*i+1].Int)
		}
	}
}

func (a *archivist) changeOfScroll() (request.Request, func(linearizability.Reply)) {
	change := oneOf(a.dice,
		fmt.Sprint("SPREAD scroll SET ", a.dice.IntN(6)), fmt.Sprint("SPREAD scroll SET ", 2+a.dice.IntN(4)), "DEL scroll",
		fmt.Sprint("PEXPIRE scroll ", stampLife), fmt.Sprint("SADD scroll ", a.dice.IntN(20)), fmt.Sprint("SADD scroll ", a.dice.IntN(20)))
	return requestIn(archiveNamespace, "%s; KEYVERSION scroll", change), func(r linearizability.Reply) {
		a.versions[scroll] = max(a.versions[scroll], r.Items[1].Int)
	}
}

// keptUntil returns the time before which a key's writes were promised by every preview,
// and whether all of them were.
func keptUntil(key string, previews []recovery.Report) (until int64, whole bool) {
	slot := sm.Slot([]byte(key))
	until, whole = forever.Milliseconds(), true
	for _, p := range previews {
		g := p.Groups[slices.IndexFunc(p.Groups, func(g recovery.GroupReport) bool { return g.Slots.Has(slot) })]
		switch {
		case p.LostSlots.Has(slot):
			until, whole = 0, false
		case g.Loss != recovery.NoLoss:
			until, whole = min(until, g.KeptUntil.UnixMilli()), false
		}
	}
	return until, whole
}

// audit reads everything back through a node of the recovered cluster.
func (a *archivist) audit(m *machine, previews []recovery.Report) error {
	for _, l := range a.registers {
		if err := a.auditRegister(m, l, previews); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.versions)) {
		r, err := m.ask(requestIn(archiveNamespace, "KEYVERSION %s; SADD %[1]s new; KEYVERSION %[1]s", key))
		if err != nil {
			return err
		}
		if r.Kind != linearizability.Array || r.Items[0].Int < a.versions[key] || r.Items[2].Int <= a.versions[key] {
			return fmt.Errorf("the version of %s was %d, and around the next write it is %v", key, a.versions[key], r)
		}
	}
	return a.auditScroll(m)
}

func (a *archivist) auditRegister(m *machine, l *register, previews []recovery.Report) error {
	until, whole := forever.Milliseconds(), true
	for _, key := range l.keys {
		its, kept := keptUntil(key, previews)
		until, whole = min(until, its), whole && kept
	}
	var first []int
	for i, key := range l.keys {
		numbers, err := m.numbersIn(key)
		if err != nil {
			return err
		}
		var missed []int
		lastPromised := 0
		for _, number := range slices.Sorted(maps.Keys(l.acknowledged)) {
			if l.acknowledged[number] < until {
				lastPromised = number
			}
			if slices.Contains(numbers, number) {
				continue
			}
			if a.count(writeLost); l.acknowledged[number] < until {
				missed = append(missed, number)
			}
		}
		if len(l.keys) > 1 && !whole { // only the last can have been under way, since it held the locks
			missed = slices.DeleteFunc(missed, func(number int) bool { return number == lastPromised })
		}
		switch {
		case len(missed) > 0:
			return fmt.Errorf("%s has lost %v, which the preview promised to keep", key, missed)
		case len(numbers) > 0 && (numbers[0] < 1 || slices.Max(numbers) > l.issued):
			return fmt.Errorf("%s has %v, of which some were never written to this cluster", key, numbers)
		case i == len(l.keys)-1 && len(numbers) < l.owed && len(previews) == 1:
			return fmt.Errorf("%s has %d numbers, and a commit that survived was to make them %d", key, len(numbers), l.owed)
		case i == 0:
			first = numbers
		case slices.Equal(numbers, first):
		case whole:
			return fmt.Errorf("a transaction is torn between shards that lost nothing: %q have %v and %v", l.keys, first, numbers)
		default:
			a.count(transactionTorn)
		}
	}
	return nil
}

func (m *machine) numbersIn(key string) (numbers []int, err error) {
	r, err := m.ask(requestIn(archiveNamespace, "SMEMBERS %s", key))
	for _, e := range r.Items {
		number, _ := strconv.Atoi(e.Text) // or 0, which was never written
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	return numbers, err
}

// auditScroll requires its buckets to agree, or none of this would get an answer. A stray
// one would show once the key is spread over its slot again.
func (a *archivist) auditScroll(m *machine) error {
	r, err := m.ask(requestIn(archiveNamespace, "SCARD scroll; SMEMBERS scroll"))
	if err == nil && (r.Kind != linearizability.Array || int(r.Items[0].Int) != len(r.Items[1].Items)) {
		return fmt.Errorf("the scroll's size and members disagree: %v", r)
	}
	for buckets := 2; buckets <= 5 && err == nil; buckets++ {
		_, err = m.ask(requestIn(archiveNamespace, "SPREAD scroll SET %d", buckets))
	}
	return err
}
