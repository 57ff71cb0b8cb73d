package rows

// A trial is a call of Try or Foresee that is under way.
type trial struct {
	active, counts bool
	// used waits for the trial to succeed, or each new try would make its rows more popular.
	used []Row
}

// maxTrialUses bounds trial.used. A read that gets so far counts as it goes.
const maxTrialUses = 1024

// abandoned and failure unwind the stack of an operation that cannot go on. Rows are read
// deep within code that has no other way to fail, and nearly always has no need of one.
type (
	abandoned struct{}
	failure   struct{ error }
)

// Try calls read, and abandons it by a panic if it meets a gap. It then reports false, and
// the next Fetch brings what was missing. So read must leave nothing half done. Calls do not nest.
func (t *Tree) Try(read func()) (done bool) { return t.try(read, true) }

// Foresee is Try for looking ahead: what read touches does not count as used, and like Peek it
// asks for nothing once the next Fetch has its fill.
func (t *Tree) Foresee(read func()) (done bool) { return t.try(read, false) }

func (t *Tree) try(read func(), counts bool) (done bool) {
	c := t.tier
	if c == nil || c.frozen {
		read()
		return true
	}
	c.trial.active, c.trial.counts = true, counts
	defer func() {
		clear(c.trial.used)
		if c.trial = (trial{used: c.trial.used[:0]}); !done {
			if cause := recover(); cause != nil && cause != (abandoned{}) {
				panic(cause)
			}
		}
	}()
	read()
	c.endTrialUses()
	return true
}

// touch notes that a resident row was read.
func (c *tier) touch(row Row) {
	switch {
	case c.frozen:
	case !c.trial.active:
		c.use(row)
	case c.trial.counts:
		if c.trial.used = append(c.trial.used, row); len(c.trial.used) == maxTrialUses {
			c.endTrialUses()
		}
	}
}

func (c *tier) endTrialUses() {
	for _, row := range c.trial.used {
		c.use(row)
	}
	clear(c.trial.used)
	c.trial.used = c.trial.used[:0]
}

// SetWait says how a tiered tree waits when it meets a gap outside Try and Foresee. wait returns
// nil once the fetch has Run, and the tree then calls Admit. Or it gives up with an error, which
// goes to Guard, and Admit is left to whoever has the fetch, once it is not running.
// Meanwhile anything may be done to the tree but to change its rows or Cut it.
// With no such function the tree reads the disk itself.
func (t *Tree) SetWait(wait func(*Fetch) error) { t.tier.wait = wait }

// Guard calls work, and abandons it with the error if a tree fails to read its disk.
// Without a Guard that is a panic. If work was changing a tree, it is left half done.
func Guard(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}

// miss deals with gaps that are in an operation's way. If it returns, the operation looks again.
func (t *Tree) miss(wants ...want) {
	c := t.tier
	if c.trial.active {
		for _, w := range wants {
			if c.trial.counts {
				c.wants = append(c.wants, w)
			} else {
				c.guess(w)
			}
		}
		panic(abandoned{})
	}
	// One long operation must keep to the budget too. What it waits for comes in afterwards.
	if slack := 2 * maxAhead * int64(c.grain.Bytes); t.Usage().Total()-slack > c.budget {
		for range maxAhead {
			if !t.shed() {
				break
			}
		}
	}
	f := t.newFetch(wants)
	if f == nil {
		return
	}
	if c.wait == nil {
		f.Run()
	} else if err := c.wait(f); err != nil {
		panic(failure{err})
	}
	if err := f.Admit(); err != nil {
		panic(failure{err})
	}
}
