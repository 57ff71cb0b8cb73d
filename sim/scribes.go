package sim

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/linearizability"
)

const (
	scriptsNamespace = "scripts"
	scribeCount      = 3
)

// A counter's register says who got each number. One shares the counter's slot, so that its
// scripts can commit without locks. Likewise two of the purses share a slot.
var (
	registers = map[string]string{"{near}counter": "{near}register", "far counter": "far register"}
	counters  = []string{"{near}counter", "{near}counter", "far counter"}
	purses    = []string{"{purse}a", "{purse}b", "purse c"}
)

// scribes run scripts on a few hot keys, many at once at one node. Each draws a number and
// signs for it, moves money between purses, or checks that the purses hold nothing in all.
type scribes struct {
	*cluster
	dice  dice
	draws []*drawing
	// highest is the greatest number of each counter that a caller has been given.
	highest map[string]int
}

// A drawing is one script that takes a number. Its signature is its place in draws.
type drawing struct {
	counter string
	number  int  // once it is known to have got one
	void    bool // it is known to have had no effect
}

func newScribes(c *cluster) *scribes {
	return &scribes{cluster: c, dice: newDice(c.scenario.seed, "scribes", 0), highest: map[string]int{}}
}

func (s *scribes) start() {
	for range scribeCount {
		s.work(nil)
	}
}

func (*scribes) keys() []string { return []string{counters[0], counters[2], purses[0], purses[2]} }

// work sends a burst of requests, and the next once the first of them has ended.
func (s *scribes) work(home *machine) {
	if s.healed {
		return
	}
	home = s.nextHome(s.dice, home)
	again := func() { s.after(s.rest(s.dice), func() { s.work(home) }) }
	if home.running() == nil {
		s.after(s.dice.between(0, 100*time.Millisecond), again)
		return
	}
	for range 1 + s.dice.IntN(3) {
		s.send(home.process, again)
		again = func() {}
	}
}

func (s *scribes) send(p *process, done func()) {
	r, check := s.next()
	standIn := new(standIn)
	r.Interpreter = standIn
	x := &exchange{process: p, requests: []request.Request{r}}
	x.done = func() {
		op := describe(&x.requests[0])
		s.tracef("a scribe at %s: %v -> %v", p.name, op.Request, op.Reply)
		if op.Outcome == linearizability.Answered && !standIn.committed {
			s.violate(checkScripts, fmt.Errorf("%v was answered with %v, and its interpreter not told", op.Request, op.Reply))
		}
		if err := check(op.Outcome, op.Reply); err != nil {
			s.violate(checkScripts, fmt.Errorf("%v was answered with %v: %w", op.Request, op.Reply, err))
		}
		done()
	}
	timeout := 4 * time.Second
	if s.dice.percent(15) {
		timeout = s.dice.spread(100*time.Microsecond, time.Second)
	}
	x.start(timeout)
}

type verdict func(linearizability.Outcome, linearizability.Reply) error

func scriptRequest(words ...string) request.Request {
	command := request.Command{Namespace: scriptsNamespace}
	for _, word := range words {
		command.Args = append(command.Args, []byte(word))
	}
	return request.Request{Commands: []request.Command{command}}
}

func (s *scribes) next() (request.Request, verdict) {
	from, to, amount := oneOf(s.dice, purses...), oneOf(s.dice, purses...), strconv.Itoa(1+s.dice.IntN(100))
	switch n := s.dice.IntN(100); {
	case n < 55:
		return s.draw()
	case n < 70:
		return scriptRequest("EVAL", payScript, "1", from, to, amount), givesZero
	case n < 80: // which meets the scripts' locks, and changes what they have read
		r := scriptRequest("DECRBY", from, amount)
		r.Commands, r.Transaction = append(r.Commands, scriptRequest("EVAL", giveScript, "0", to, amount).Commands...), true
		return r, func(linearizability.Outcome, linearizability.Reply) error { return nil }
	case n < 99:
		return scriptRequest(oneOf(s.dice, "EVAL", "EVAL_RO"), auditScript, "0"), givesZero
	default:
		return scriptRequest("EVAL", censusScript, "0"), givesZero
	}
}

func givesZero(outcome linearizability.Outcome, r linearizability.Reply) error {
	if outcome == linearizability.Answered && (r.Kind != linearizability.Int || r.Int != 0) {
		return errors.New("the purses must hold nothing in all")
	}
	return nil
}

func (s *scribes) draw() (request.Request, verdict) {
	d := &drawing{counter: oneOf(s.dice, counters...)}
	ending, floor := oneOf(s.dice, returns, returns, returns, raises, isStopped), s.highest[d.counter]
	r := scriptRequest("EVAL", drawScript, oneOf(s.dice, "1", "1", "1", "0"), d.counter, strconv.Itoa(len(s.draws)), ending)
	s.draws = append(s.draws, d)
	return r, func(outcome linearizability.Outcome, r linearizability.Reply) error {
		if d.void = outcome == linearizability.NotApplied || ending == isStopped; d.void || outcome == linearizability.Unknown {
			return nil
		}
		if _, err := fmt.Sscanf(r.Text, drawnFormat, &d.number); err != nil || d.number <= floor {
			return fmt.Errorf("%d had been given out before it was sent", floor)
		}
		s.highest[d.counter] = max(s.highest[d.counter], d.number)
		return nil
	}
}

// conclude holds each register to what its callers were told.
func (s *scribes) conclude(m *machine) error {
	for _, counter := range counters[1:] {
		r := scriptRequest("GET", counter)
		r.Commands, r.Transaction = append(r.Commands, scriptRequest("HGETALL", registers[counter]).Commands...), true
		answer, err := m.ask(r)
		if err != nil {
			return err
		}
		s.violate(checkScripts, s.checkRegister(counter, amountOf(answer.Items[0].Text), answer.Items[1].Items))
	}
	r := scriptRequest("EVAL", auditScript, "0")
	r.Interpreter = new(standIn)
	answer, err := m.ask(r)
	if err == nil {
		s.violate(checkScripts, givesZero(linearizability.Answered, answer))
	}
	return err
}

func (s *scribes) checkRegister(counter string, count int, fields []linearizability.Reply) error {
	numbers := map[int]int{} // by signature
	for i := 0; i < len(fields); i += 2 {
		numbers[amountOf(fields[i+1].Text)] = amountOf(fields[i].Text)
	}
	if len(numbers) != count || len(fields) != 2*count {
		return fmt.Errorf("%s is at %d, and %d scripts have signed for %d numbers", counter, count, len(numbers), len(fields)/2)
	}
	for signature, d := range s.draws {
		if got := numbers[signature]; d.counter == counter && (d.void || d.number != 0) && got != d.number {
			return fmt.Errorf("script %d has signed for %d of %s, and its caller was told of %d (0 is none)", signature, got, counter, d.number)
		}
	}
	return nil
}
