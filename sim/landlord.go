package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/router"
	"github.com/patchouli/patchouli/internal/cluster/steward"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

const (
	// The tenant's quota changes under faults. The lodger fills its own once they have ended.
	tenant, lodger = "tenant", "lodger"
	lodgerQuota    = 1500
	// parcelSize is the logical size of each key that they write, by the documented rule.
	parcelSize    = 64 + len(tenant) + len("p00") + parcelPadding
	parcelPadding = 77
	parcels       = 2 * lodgerQuota / parcelSize
)

// A landlord gives two namespaces quotas, and writes more to them than fits. It also sets
// the quota of the hoarder's cache.
type landlord struct {
	*cluster
	dice dice
}

func newLandlord(c *cluster) *landlord {
	return &landlord{c, newDice(c.scenario.seed, "landlord", 0)}
}

func (l *landlord) start() {
	l.reviseNowAndThen()
	l.write()
}

func (*landlord) keys() []string { return []string{parcelName(0), parcelName(1)} }

func parcelName(i int) string { return fmt.Sprintf("p%02d", i) }

// putParcels writes some parcels in one command, which may need several shards.
func putParcels(namespace string, numbers ...int) request.Request {
	var pairs strings.Builder
	for _, n := range numbers {
		fmt.Fprint(&pairs, " ", parcelName(n), " ", strings.Repeat("x", parcelPadding))
	}
	return requestIn(namespace, "MSET%s", &pairs)
}

func (l *landlord) reviseNowAndThen() {
	if !l.healed {
		l.revise()
		l.after(l.dice.spread(time.Second, 10*time.Second), l.reviseNowAndThen)
	}
}

func (l *landlord) revise() {
	table := keyspace.Allowances{tenant: {Bytes: 300 + l.dice.Int64N(lodgerQuota)}, lodger: {Bytes: lodgerQuota}, cache: drawCacheQuota(l.dice)}.Append(nil)
	l.withOverview(l.dice, func(p *process, o *control.Overview) {
		l.askController(p, o.Revise(layout.Allowances, string(table)), router.Write, func([]byte) {})
	})
}

func (l *landlord) write() {
	if l.healed {
		return
	}
	l.after(l.dice.spread(50*time.Millisecond, time.Second), l.write)
	p := oneOf(l.dice, l.machines...).running()
	if p == nil {
		return
	}
	a, b := l.dice.IntN(parcels), l.dice.IntN(parcels)
	requests := []request.Request{oneOf(l.dice, putParcels(tenant, a), putParcels(tenant, a), putParcels(tenant, a, b), requestIn(tenant, "DEL %s", parcelName(a)))}
	x := &exchange{process: p, requests: requests, done: func() {
		if l.recordBytes(requests[0].Reply); isOverQuota(describe(&requests[0]).Reply) {
			l.count(tenantRefused)
		}
	}}
	x.start(tryTimeout)
}

// A tenancy is the revision of the quotas that a shard has, and the tenant's room there.
type tenancy struct {
	revision uint64
	room     int64
}

func tenancyOf(s *steward.Store) tenancy {
	return tenancy{s.AllowancesSerial(), s.Participant().Store.RoomIn([]byte(tenant))}
}

// checkTenancy lets only a move, a transaction across shards or a new quota take a
// shard further past its share.
func (c *cluster) checkTenancy(group wire.GroupID, before, now groupState) {
	undisturbed := before.idle && slices.Equal(before.serving, now.serving) && before.tenancy.revision == now.tenancy.revision
	if undisturbed && now.tenancy.room < min(before.tenancy.room, 0) {
		c.violate(checkQuota, fmt.Errorf("shard %d let a namespace grow to %d bytes past its share", group, -now.tenancy.room))
	}
}

func (l *landlord) conclude(m *machine) error {
	if err := l.eventually(recoveryBound, l.unadopted); err != nil {
		return err
	}
	stored, err := l.fill(m)
	if err != nil {
		return err
	}
	answer, err := m.ask(requestIn(lodger, "NSQUOTA"))
	if err != nil {
		return err
	}
	// Each shard rounds its share up, by less than a byte.
	used, most := stored*parcelSize, lodgerQuota+len(l.layout.Shards())
	if want := fmt.Sprintf(`["used" %d "limit" %d]`, used, lodgerQuota); answer.String() != want || used > most {
		l.violate(checkQuota, fmt.Errorf("a namespace with a quota of %d bytes took %d, and NSQUOTA says %v", lodgerQuota, used, answer))
	}
	l.count(allowanceFilled)
	return nil
}

// unadopted complains until there are quotas, and every shard has the latest.
func (l *landlord) unadopted() error {
	revision := l.layout.Document(layout.Allowances).Revision
	if revision == 0 {
		l.revise()
		return errors.New("no quota can be set")
	}
	for _, g := range l.layout.Shards() {
		if has := l.latest[g.ID].tenancy.revision; has != revision {
			return fmt.Errorf("shard %d has revision %d of the quotas, and the map %d", g.ID, has, revision)
		}
	}
	return nil
}

func (l *landlord) busyShard() error {
	for _, g := range l.layout.Shards() {
		if !l.latest[g.ID].idle {
			return fmt.Errorf("shard %d is left with a move or a transaction", g.ID)
		}
	}
	return nil
}

// fill offers the lodger twice its quota, and returns how many parcels it took.
func (l *landlord) fill(m *machine) (stored int, err error) {
	if _, err := m.ask(requestIn(lodger, "FLUSHDB")); err != nil {
		return 0, err
	}
	for next := 0; next < parcels; {
		numbers := []int{next, next + 1}[:1+l.dice.IntN(2)]
		answer, err := m.ask(putParcels(lodger, numbers...))
		if err != nil {
			return 0, err
		}
		if next += len(numbers); !isOverQuota(answer) {
			stored += len(numbers)
		}
		// A commit across shards takes its room only as it reaches each, which is after its reply.
		if err := l.eventually(recoveryBound, l.busyShard); err != nil {
			return 0, err
		}
	}
	return stored, nil
}
