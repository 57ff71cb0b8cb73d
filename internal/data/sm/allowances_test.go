package sm

import (
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

func allow(serial uint64, bytes map[string]int64) []byte {
	limits := keyspace.Allowances{}
	for namespace, limit := range bytes {
		limits[namespace] = keyspace.Allowance{Bytes: limit}
	}
	return AdoptAllowances(serial, string(limits.Append(nil)))
}

func expectIn(t *testing.T, m *Machine, namespace, line, want string) {
	t.Helper()
	r := request.Request{Commands: []request.Command{commandIn(namespace, strings.Fields(line)...)}}
	if got := decodeOutcomes(t, m.Apply(nil, encodeRun(t, r), 1))[0].String(); got != want {
		t.Fatalf("in %s, %.60s gave %s, want %s", namespace, line, got, want)
	}
}

func TestAnAllowanceLimitsOnlyItsNamespace(t *testing.T) {
	const oom = string(errOverQuota)
	m := started()
	m.Apply(nil, allow(1, map[string]int64{"n": 140}), 1)
	for _, step := range [][3]string{
		{"n", "mset a 1234 b 1234", "OK"},
		{"n", "nsquota", `map["used" 140 "limit" 140]`},
		{"n", "append a 5", oom},
		{"n", "sadd s m", oom},
		{"n", "set a 4321", "OK"},
		{"0", "mset c 1234 d 1234 e 1234", "OK"},
		{"0", "nsquota", `map["used" 210 "limit" 0]`},
		{"0", "copy c c db n", oom},
		{"0", "move c n", oom},
		{"0", "dbsize", "3"},
		{"n", "move a 0", "1"},
		{"0", "move c n", "1"},
	} {
		expectIn(t, m, step[0], step[1], step[2])
	}

	m.Apply(nil, allow(2, map[string]int64{"n": 1}), 1)
	expectIn(t, m, "n", "set b 1", "OK")
	expectIn(t, m, "n", "set b 12", oom)
	expectIn(t, m, "n", "expire b 10", "1")
	expectIn(t, m, "n", "del c", "1")
}

func TestOnlyALaterSoundTableOfAllowancesIsAdopted(t *testing.T) {
	m := started()
	blank := m.Hash()
	m.Apply(nil, allow(2, map[string]int64{"0": 100}), 1)
	hash := m.Hash()
	for _, run := range [][]byte{
		allow(1, nil), allow(2, nil), allow(3, map[string]int64{"0": 0}), allow(3, map[string]int64{"": 1}),
		allow(3, map[string]int64{"\x00": 1}), AdoptAllowances(3, "\x09cut"),
	} {
		m.Apply(nil, run, 1)
		m.Read(nil, allow(3, nil), epoch, 1)
		if m = restored(t, m); m.Hash() != hash || hash == blank || m.AllowancesSerial() != 2 {
			t.Fatalf("after %q the serial is %d, and the hash went from %x by %x to %x", run, m.AllowancesSerial(), blank, hash, m.Hash())
		}
		expect(t, m, `map["used" 0 "limit" 100]`, "nsquota")
	}
	m.Apply(nil, allow(3, nil), 1)
	expect(t, m, `map["used" 0 "limit" 0]`, "nsquota")
}

func TestEachShardEnforcesItsShareOfAnAllowance(t *testing.T) {
	const oom = string(errOverQuota)
	n := splitCluster(t, 1, 4000)
	for id := range uint32(2) {
		n.apply(id+1, allow(1, map[string]int64{"0": 200, "n": 200}))
	}
	n.expect("mset a 1 b 1", "OK")
	n.expect("mset a 2 {b}2 2", oom)
	n.expect("mget a {b}2", `["1" null]`)
	n.expect("del b; mset a 3 {b}2 3", "[1 OK]")
	n.expect("copy a b db n", "1")
	n.expect("copy a {b}2 db n", oom)
	n.expect("get a; move {b}2 n", oom)
	n.expect("copy a {b}2 db unlimited", "1")
	n.expect("get a; get b; nsquota", string(errQuotaAcross))

	n.startMove(2, 1, upperHalf)
	n.finishMove()
	expectIn(t, n.shards[1].head, "0", "copy a {b}2 db n", "1")
}
