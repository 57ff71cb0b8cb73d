package sm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

func evicting(serial uint64, bytes int64, e keyspace.Eviction) []byte {
	return AdoptAllowances(serial, string(keyspace.Allowances{"0": {Bytes: bytes, Eviction: e}}.Append(nil)))
}

// entrySize is that of a key of five bytes, with a value of one.
const entrySize = 64 + 1 + 5 + 1

func entryName(i int) string { return fmt.Sprintf("k%04d", i) }

func TestASmallCacheLosesItsOldestWrite(t *testing.T) {
	m := started()
	m.Apply(nil, evicting(1, 3*67, keyspace.LeastRecentlyModified), 1)
	m.store.Events.Wanted = keyevent.Evicted
	for _, step := range [][3]string{
		{"other", "set z 1", "OK"},
		{"0", "mset a 1 b 1 c 1", "OK"},
		{"0", "evictions", "0"},
		{"0", "get b", `"1"`},
		{"0", "expire a 100", "1"},
		{"0", "set d 1", "OK"},
		{"0", "keys *", `["a" "c" "d"]`},
		{"0", "set big " + strings.Repeat("x", 3*67), string(errOverQuota)},
		{"0", "sadd s m", "1"},
		{"0", "keys *", `["d" "s"]`},
		{"0", "evictions", "3"},
		{"other", "evictions", "0"},
		{"other", "get z", `"1"`},
	} {
		expectIn(t, m, step[0], step[1], step[2])
	}
	var victims string
	for _, e := range m.store.Events.Take() {
		victims += e.Name + " " + e.Key + ";"
	}
	if want := "evicted b;evicted c;evicted a;"; victims != want {
		t.Errorf("the events are %q, want %q", victims, want)
	}
}

// Half the keys share one slot, which must not shield them.
func TestALargeCacheKeepsMostOfItsRecentWrites(t *testing.T) {
	const capacity, written = 500, 3000
	name := func(i int) string { return [...]string{"abc", "{t}"}[i%2] + entryName(i) }
	kept := map[keyspace.Eviction]int{}
	for _, e := range []keyspace.Eviction{keyspace.LeastRecentlyModified, keyspace.AnyKey} {
		m := started()
		m.Apply(nil, evicting(1, capacity*(entrySize+3), e), 1)
		twin := restored(t, m)
		for i := range written {
			expect(t, m, "OK", "set", name(i), "v")
			if expect(t, twin, "OK", "set", name(i), "v"); i%700 == 0 {
				twin = restored(t, twin)
			}
		}
		if m.Hash() != twin.Hash() {
			t.Errorf("%v: a restored replica chose other victims", e)
		}
		expect(t, m, fmt.Sprint(capacity), "dbsize")
		expect(t, m, fmt.Sprint(written-capacity), "evictions")
		for i := written - capacity/2; i < written; i++ {
			kept[e] += oneIf(do(t, m, "exists", name(i)).String() == "1")
		}
	}
	if recent, random := kept[keyspace.LeastRecentlyModified], kept[keyspace.AnyKey]; recent < capacity/2*98/100 || random >= recent {
		t.Errorf("of the last %d keys, %d are kept by age and %d at random", capacity/2, recent, random)
	}
}

func TestALoweredQuotaIsReachedInSteps(t *testing.T) {
	m := started()
	m.store.Pace.Expiry = 100
	for i := range 1000 {
		do(t, m, "set", entryName(i), "v")
	}
	m.Apply(nil, evicting(1, 50*entrySize, keyspace.AnyKey), 1)
	expect(t, m, string(errOverQuota), "set", "early", "v")
	if steps := drain(t, m); steps != 10 {
		t.Errorf("evicting 950 keys took %d steps of 100", steps)
	}
	expect(t, m, "50", "dbsize")
	expect(t, m, "OK", "set", "later", "v")

	m.Apply(nil, evicting(2, 50*entrySize, keyspace.LeastRecentlyModified), 1)
	expect(t, m, "951", "evictions")
	m.Apply(nil, allow(3, map[string]int64{"0": entrySize}), 1)
	drain(t, m)
	expect(t, m, "50", "dbsize")
}

func TestOnlyAShardsOwnKeysAreEvicted(t *testing.T) {
	m := started()
	do(t, m, "mset", "a", "1", "b", "1")
	lock := m.store.NewLock(keyspace.Claim{Attempt: keyspace.Attempt{Stamp: 1}})
	a := keyspace.NewKey([]byte("0"), []byte("a"))
	m.store.SetLock(a, lock)
	m.store.SetWideLock(lock)
	m.Apply(nil, evicting(1, 1, keyspace.LeastRecentlyModified), 1)
	for i, release := range []func(){
		func() { m.store.SetWideLock(keyspace.Lock{}) }, func() { m.store.SetLock(a, keyspace.Lock{}) }, func() {},
	} {
		if drain(t, m); m.Size() != int64(2-i)*67 { // which also shows that the shard does not keep trying
			t.Fatalf("after %d locks were released, the size is %d", i, m.Size())
		}
		release()
	}
}

func TestWritesAcrossShardsEvictAndSpreadKeysStay(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	for id := range uint32(2) {
		n.apply(id+1, evicting(1, 2*10*entrySize, keyspace.LeastRecentlyModified))
	}
	n.expect("spread s set 2; sadd s x y z", "[OK 3]")
	for i := range 100 {
		n.expect(fmt.Sprintf("mset {a}%02d v {b}%02[1]d v", i), "OK")
		for id := range uint32(2) {
			if size := n.shards[id+1].head.Size(); size > 10*entrySize {
				t.Fatalf("shard %d holds %d bytes", id+1, size)
			}
		}
	}
	n.expect("mget {a}00 {b}00 {a}99 {b}99; smembers s", `[[null null "v" "v"] set["x" "y" "z"]]`)
	n.expect("sadd s "+strings.Join(numbered("m", 40), " "), string(errOverQuota))
}

func TestAFrozenSlotLosesNoKey(t *testing.T) {
	c := newCluster(t, 1)
	defer c.close()
	sender := c.shards[1].head
	c.apply(1, encodeRun(t, single("mset", "a", "1", "b", "1"))) // in the upper half, and in the lower
	for c.startMove(1, 2, upperHalf); sender.shard.Frozen().Len() == 0; {
		c.step()
	}
	c.apply(1, evicting(1, 1, keyspace.LeastRecentlyModified))
	if drain(t, sender); sender.Size() != 67 || do(t, sender, "exists", "b").String() != "0" {
		t.Errorf("the sender keeps %d bytes, and should keep only the frozen key", sender.Size())
	}
}
