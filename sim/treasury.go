package sim

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
	"github.com/patchouli/patchouli/internal/data/txn"
	"github.com/patchouli/patchouli/linearizability"
)

// The treasury's money lies in atoms, the fields of a spread dict, the items of a list and
// the scores of a sorted set.
const (
	treasuryNamespace = "treasury"
	vault             = "vault"
	till              = "till"      // the list
	bonds             = "bonds"     // the sorted set
	reserve           = "reserve"   // an atom and a field, which are never drawn on
	voucher           = "voucher"   // an atom and a field, which hold nothing and soon expire
	journal           = "transfers" // counts them
	reserveAmount     = 500
	vaultFields       = 6
	tellers           = 2
)

var accounts = []string{"north", "east", "south", "west"}

// No clock is wrong enough to reach these deadlines.
var (
	vaultDeadline = beginning.AddDate(100, 0, 0).UnixMilli()
	atomDeadline  = vaultDeadline - 1
	fieldDeadline = vaultDeadline - 2
)

// A treasury moves money about, and requires every dump to hold all of it.
type treasury struct {
	*cluster
	dice   dice
	opened bool
	// acknowledged counts the transfers that have run, and possible also those that may have.
	acknowledged, possible int
}

func newTreasury(c *cluster) *treasury {
	return &treasury{cluster: c, dice: newDice(c.scenario.seed, "treasury", 0)}
}

func (t *treasury) start() {
	for i := range tellers {
		t.tell(newRemoteCaller(t.cluster, fmt.Sprint("teller ", i)))
	}
	t.dumpNowAndThen()
}

func (*treasury) keys() []string {
	return []string{vault, journal, accounts[0], accounts[1], till, bonds}
}

// tell has a teller make transfers until the faults end.
func (t *treasury) tell(teller *remoteCaller) {
	if t.healed {
		return
	}
	requests, transfers := []request.Request{t.opening()}, 0
	if t.opened && t.dice.percent(95) {
		requests[0], transfers = t.transfer(), 1
	}
	t.possible += transfers
	teller.call(oneOf(t.dice, t.machines...), requests, 2*tryTimeout, func() {
		switch op := describe(&requests[0]); {
		case op.Outcome == linearizability.Unknown:
		case op.Outcome == linearizability.NotApplied:
			t.possible -= transfers
		case op.Reply.Kind == linearizability.Array:
			t.opened, t.acknowledged = true, t.acknowledged+transfers
		default:
			t.violate(checkDumps, fmt.Errorf("%v was answered with %v", op.Request, op.Reply))
		}
		t.after(t.rest(t.dice), func() { t.tell(teller) })
	})
}

// opening may be repeated, which spreads the vault anew.
func (t *treasury) opening() request.Request {
	return requestIn(treasuryNamespace, "SPREAD %[1]s HASH %[2]d; PEXPIREAT %[1]s %[3]d; SET %[4]s %[5]d PXAT %[6]d; HSETEX %[1]s PXAT %[7]d FIELDS 1 %[4]s %[5]d",
		vault, 2+t.dice.IntN(4), vaultDeadline, reserve, reserveAmount, atomDeadline, fieldDeadline)
}

func (t *treasury) transfer() request.Request {
	add := func(amount int) string {
		switch n := t.dice.IntN(10); {
		case n < 4:
			return fmt.Sprint("INCRBY ", oneOf(t.dice, accounts...), " ", amount)
		case n < 8:
			return fmt.Sprint("HINCRBY ", vault, " f", t.dice.IntN(vaultFields), " ", amount)
		case n < 9:
			return fmt.Sprint(oneOf(t.dice, "LPUSH ", "RPUSH "), till, " ", amount)
		default:
			return fmt.Sprint("ZINCRBY ", bonds, " ", amount, " m", t.dice.IntN(vaultFields))
		}
	}
	amount, life := 1+t.dice.IntN(1000), 1+t.dice.IntN(500)
	extra := oneOf(t.dice, "", "", fmt.Sprintf("; SET %s 0 PX %d", voucher, life), fmt.Sprintf("; HSETEX %s PX %d FIELDS 1 %s 0", vault, life, voucher))
	return requestIn(treasuryNamespace, "%s; %s; INCR %s%s", add(-amount), add(amount), journal, extra)
}

func (t *treasury) dumpNowAndThen() {
	t.after(t.dice.spread(50*time.Millisecond, 4*time.Second), func() {
		if t.healed {
			return
		}
		selection := keyspace.Selection{Namespace: []byte(treasuryNamespace)}
		if t.dice.percent(10) {
			selection = keyspace.Selection{}
		}
		moves := t.happened[slotsMoved]
		t.audit(oneOf(t.dice, t.machines...), selection, func(err error) {
			switch {
			case errors.Is(err, txn.ErrPinLost):
				t.count(dumpLostAView)
			case err != nil || t.healed:
			case t.happened[slotsMoved] > moves:
				t.count(dumpedAcrossMove)
			default:
				t.count(dumpedUnderFaults)
			}
			t.dumpNowAndThen()
		})
	})
}

// conclude demands a dump of everything. A tiny log may cost it its views even now.
func (t *treasury) conclude(m *machine) error {
	for deadline := t.now + recoveryBound; ; t.runFor(pollInterval) {
		over, err := false, errors.New("it does not end")
		t.audit(m, keyspace.Selection{}, func(failure error) { over, err = true, failure })
		t.runUntil(t.now+planBound, func() bool { return over })
		if err == nil {
			return nil
		}
		if t.now >= deadline || !errors.Is(err, txn.ErrPinLost) && !isOverload(err.Error()) {
			return fmt.Errorf("a dump through node %s: %w", m.name, err)
		}
	}
}

// audit takes a dump, and checks it if it gets to the end.
func (t *treasury) audit(m *machine, selection keyspace.Selection, done func(error)) {
	opened, least, most := t.opened, t.acknowledged, 0
	d := &dump{cluster: t.cluster, dice: t.dice, home: m, pinned: func() { most = t.possible }}
	d.done = func(err error) {
		t.tracef("a dump of %q through %s: %d keys (error: %v)", selection.Namespace, m.name, len(d.contents), err)
		if err == nil {
			t.violate(checkDumps, checkBooks(d.contents, opened, least, most))
		}
		done(err)
	}
	d.start(selection)
}

// checkBooks holds a dump to what was known of the treasury when it began and when it was pinned.
func checkBooks(all contents, opened bool, leastTransfers, mostTransfers int) error {
	total, transfers, keys := 0, 0, 0
	for k, held := range all {
		switch {
		case k.namespace != treasuryNamespace:
			continue
		case k.name == journal:
			transfers = amountOf(held.value)
		default:
			total += amountOf(held.value)
		}
		keys++
		for _, e := range held.elements {
			if held.kind == keyspace.SortedSet {
				total += int(e.Score())
			} else {
				total += amountOf(string(e.Value))
			}
		}
	}
	atom, dict := all[dumpedKey{treasuryNamespace, reserve}], all[dumpedKey{treasuryNamespace, vault}]
	switch {
	case keys == 0 && !opened:
		return nil
	case total != 2*reserveAmount || atom == nil || dict == nil:
		return fmt.Errorf("a dump holds %d in %d keys, and the treasury has %d", total, keys, 2*reserveAmount)
	case transfers < leastTransfers || transfers > mostTransfers:
		return fmt.Errorf("a dump holds %d transfers, and there were from %d to %d", transfers, leastTransfers, mostTransfers)
	case atom.deadline != atomDeadline || dict.deadline != vaultDeadline || dict.elements[reserve].Deadline != fieldDeadline:
		return fmt.Errorf("a dump has the deadlines %d, %d and %d", atom.deadline, dict.deadline, dict.elements[reserve].Deadline)
	default:
		return nil
	}
}

// amountOf takes what is no number for nothing, which shows in the total.
func amountOf(value string) int {
	n, _ := strconv.Atoi(value)
	return n
}
