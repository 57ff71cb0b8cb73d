package server_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

func (p person) keys(t *testing.T, s *server.Server) pb.KeysClient {
	w := p.web(t, s)
	return pb.NewKeysClient(w, w.base)
}

func startForKeys(t *testing.T) (*client.Client, pb.KeysClient) {
	t.Parallel()
	n := startConfigured(t, node.Config{Shards: 2})
	return n.Client(), person{}.keys(t, start(t, n, server.Config{HTTP: "0"}))
}

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%s%05d", prefix, i))
	}
	return names
}

func setAll(t *testing.T, c *client.Client, names []string) {
	t.Helper()
	p := c.Pipeline()
	for _, name := range names {
		p.Add(c.Atom(name).Set([]byte("v"), client.Never))
	}
	ends(t, p.Run(t.Context()), nil)
}

func sameTexts(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func summaryLine(s *pb.KeySummary) string {
	return fmt.Sprintf("%s %q %s length=%d buckets=%d expires=%t", s.Namespace, s.Key, s.Type, s.Length, s.Buckets, s.Ttl != nil)
}

func TestBrowsingKeysFindsEachOnceWithItsSummary(t *testing.T) {
	c, keys := startForKeys(t)
	ctx, many := t.Context(), numbered("many:", 3000)
	setAll(t, c, many)
	ends(t, c.Pipeline(
		c.Atom("x\xff").Set([]byte("four"), time.Hour), c.Dict("xd").Spread(8), c.Dict("xd").Set("f", nil, client.Never),
		c.Do("SADD", "xs", "a", "b"), c.Do("RPUSH", "xl", "a", "b", "c"), c.Do("ZADD", "xz", "1", "a"),
	).Run(ctx), nil)

	browse := func(match, kind string, show func(*pb.KeySummary) string) (lines []string, calls int) {
		for page := (&pb.Page{Match: []byte(match), Count: 100}); calls == 0 || page.Cursor != 0; calls++ {
			got, err := keys.BrowseKeys(ctx, &pb.BrowseKeysRequest{Page: page, Type: kind})
			ends(t, err, nil)
			for _, s := range got.Keys {
				lines = append(lines, show(s))
			}
			page.Cursor = got.Cursor
		}
		slices.Sort(lines)
		return lines, calls
	}
	few, _ := browse("x*", "", summaryLine)
	sameTexts(t, "a search", few,
		`0 "x\xff" atom length=4 buckets=0 expires=true`, `0 "xd" dict length=1 buckets=8 expires=false`, `0 "xl" list length=3 buckets=0 expires=false`,
		`0 "xs" set length=2 buckets=0 expires=false`, `0 "xz" sorted-set length=1 buckets=0 expires=false`)
	name := func(s *pb.KeySummary) string { return string(s.Key) }
	sorted, _ := browse("", "sorted-set", name)
	sameTexts(t, "one type", sorted, "xz")
	all, calls := browse("many:*", "", name)
	if sameTexts(t, "many", all, many...); calls < 15 {
		t.Errorf("%d keys came in %d pages", len(all), calls)
	}
	if _, err := keys.BrowseKeys(ctx, &pb.BrowseKeysRequest{Type: "hash"}); err == nil || !strings.Contains(err.Error(), "none of atom") {
		t.Errorf("an unknown type: %v", err)
	}
}

func TestBrowsingAKeyPagesThroughEveryType(t *testing.T) {
	c, keys := startForKeys(t)
	ctx, names, long := t.Context(), numbered("e", 300), strings.Repeat("v", 100_000)
	fields, scores := map[string][]byte{}, map[string]float64{}
	for i, name := range names {
		fields[name], scores[name] = []byte(name), float64(i)
	}
	ends(t, c.Batch(
		c.Atom("atom").Set([]byte(long), client.Never), c.Dict("dict").Spread(4), c.Dict("dict").SetMany(fields, client.Never),
		c.Dict("dict").Set(names[7], []byte(long), time.Hour), c.Set("set").AddMany(names, client.Never), c.Set("set").ExpireMember(names[7], time.Hour),
		c.Do("RPUSH", append([]string{"list"}, names...)...), c.SortedSet("sorted").AddMany(scores), c.SortedSet("sorted").Add("top", math.Inf(1)),
	).Run(ctx), nil)

	browse := func(key, match string) (lines []string) {
		t.Helper()
		version, err := c.Key(key).Version().Run(ctx)
		ends(t, err, nil)
		for page, begun := (&pb.Page{Match: []byte(match), Count: 50}), false; !begun || page.Cursor != 0; begun = true {
			got, err := keys.BrowseKey(ctx, &pb.BrowseKeyRequest{Key: []byte(key), Page: page})
			if ends(t, err, nil); got.Version != version || len(got.Elements) > 150 {
				t.Errorf("%s has version %d, not %d, and a page of %d", key, got.Version, version, len(got.Elements))
			}
			for _, e := range got.Elements {
				lines = append(lines, fmt.Sprintf("%03d %s %.6s %d/%d %v %t", e.GetPosition(), e.Name, e.Value, len(e.Value), e.ValueBytes, e.Score, e.Ttl != nil))
			}
			page.Cursor = got.Cursor
		}
		slices.Sort(lines)
		return lines
	}
	var dict, set, list, sorted []string
	for i, name := range names {
		dict, set = append(dict, fmt.Sprintf("000 %s %[1]s 6/6 0 false", name)), append(set, fmt.Sprintf("000 %s  0/0 0 %t", name, i == 7))
		list, sorted = append(list, fmt.Sprintf("%03d  %s 6/6 0 false", i, name)), append(sorted, fmt.Sprintf("%03d %s  0/0 %[1]d false", i, name))
	}
	dict[7] = "000 e00007 vvvvvv 256/100000 0 true"
	sameTexts(t, "atom", browse("atom", ""), "000  vvvvvv 65536/100000 0 false")
	sameTexts(t, "dict", browse("dict", ""), dict...)
	sameTexts(t, "some of a dict", browse("dict", "e0001?"), dict[10:20]...)
	sameTexts(t, "set", browse("set", ""), set...)
	sameTexts(t, "list", browse("list", ""), list...)
	sameTexts(t, "sorted set", browse("sorted", ""), append(sorted, "300 top  0/0 +Inf false")...)
	sameTexts(t, "some of a sorted set", browse("sorted", "t*"), "000 top  0/0 +Inf false")
	sameTexts(t, "no key", browse("absent", ""))

	past, err := keys.BrowseKey(ctx, &pb.BrowseKeyRequest{Key: []byte("list"), Page: &pb.Page{Cursor: math.MaxUint64}})
	if ends(t, err, nil); len(past.Elements) > 0 || past.Cursor != 0 {
		t.Errorf("past the end of a list: %v", past)
	}
}

func TestTheWalkForLargeKeysResumesAndMeasuresEachOnce(t *testing.T) {
	c, keys := startForKeys(t)
	ctx, crowd, odd := t.Context(), c.Namespace("crowd"), c.Namespace("z\xff")
	setAll(t, crowd, numbered("k", 17_000))
	ends(t, c.Pipeline(
		c.Atom("second").Set(make([]byte, 5000), client.Never), crowd.Atom("third").Set(make([]byte, 1000), client.Never),
		odd.Set("first").Spread(16), odd.Set("first").AddMany(numbered("m", 200), client.Never),
	).Run(ctx), nil)

	var (
		found           []*pb.KeySummary
		measured, calls int64
	)
	for r := (&pb.FindLargestKeysRequest{Limit: 3}); calls == 0 || len(r.Cursor) > 0; calls++ {
		got, err := keys.FindLargestKeys(ctx, r)
		if ends(t, err, nil); got.Total != 17_003 || len(got.Keys) > 3 {
			t.Errorf("a stretch has %d of %d keys", len(got.Keys), got.Total)
		}
		found, measured, r.Cursor = append(found, got.Keys...), measured+got.Measured, got.Cursor
	}
	if measured != 17_003 || calls < 2 {
		t.Errorf("measured %d keys in %d calls", measured, calls)
	}
	slices.SortFunc(found, func(a, b *pb.KeySummary) int { return int(b.Bytes - a.Bytes) })
	sameTexts(t, "the largest", []string{summaryLine(found[0]), summaryLine(found[1]), summaryLine(found[2])},
		"z\uFFFD \"first\" set length=200 buckets=16 expires=false", `0 "second" atom length=5000 buckets=0 expires=false`, `crowd "third" atom length=1000 buckets=0 expires=false`)
	if want := int64(64 + len("0") + len("second") + 5000); found[1].Bytes != want {
		t.Errorf("an atom of %d bytes has %d", want, found[1].Bytes)
	}
	for want, r := range map[string]*pb.FindLargestKeysRequest{"at most 256": {Limit: 257}, "cursor": {Cursor: []byte{0x80}}} {
		if _, err := keys.FindLargestKeys(ctx, r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v", r, err)
		}
	}
}

func TestNobodySeesKeysThatItMayNotRead(t *testing.T) {
	n, s, people := guarded(t)
	ctx := t.Context()
	setAll(t, n.Client().Namespace("mine"), []string{"own"})
	setAll(t, n.Client().Namespace("theirs"), []string{"secret"})
	for _, p := range people[neighbour:] {
		keys := p.keys(t, s)
		namespaces, err := keys.ListReadableNamespaces(ctx, &pb.ListReadableNamespacesRequest{})
		ends(t, err, nil)
		largest, err := keys.FindLargestKeys(ctx, &pb.FindLargestKeysRequest{})
		ends(t, err, nil)
		resumed, err := keys.FindLargestKeys(ctx, &pb.FindLargestKeysRequest{Cursor: []byte("\x00theirs")})
		ends(t, err, nil)
		hottest, err := keys.FindHottestKeys(ctx, &pb.FindHottestKeysRequest{})
		ends(t, err, nil)
		for _, told := range []string{namespaces.String(), largest.String(), resumed.String(), hottest.String()} {
			if strings.Contains(told, `"theirs"`) != (p.level >= reader) {
				t.Errorf("%s is told %s", p.name, told)
			}
		}
		if want := 1 + min(1, int64(p.level-neighbour)); largest.Total != want || len(hottest.Keys) != int(want) {
			t.Errorf("%s sees %d keys, and %d hot ones", p.name, largest.Total, len(hottest.Keys))
		}
	}
}

func TestHotKeysAddUpOverTheNodes(t *testing.T) {
	t.Parallel()
	ctx, members := t.Context(), startForClusterClients(t)
	for _, m := range members {
		eventually(t, "the node is ready", m.node.Ready)
		resp := dial(t, m.server)
		for range 3 {
			ends(t, resp.Exists(ctx, "hot").Err(), nil)
		}
		ends(t, m.node.Client().Batch(m.node.Client().Atom("hot").Increment(1), m.node.Client().Atom("warm").Increment(1)).Run(ctx), nil)
	}
	keys := person{}.keys(t, start(t, members["a"].node, server.Config{HTTP: "0"}))
	hottest := func() (lines []string) {
		got, err := keys.FindHottestKeys(ctx, &pb.FindHottestKeysRequest{Namespace: "0"})
		ends(t, err, nil)
		for _, k := range got.Keys {
			lines = append(lines, fmt.Sprintf("%s %d %d", k.Key, k.Reads, k.Writes))
		}
		return append(lines, fmt.Sprint("silent ", got.SilentNodes))
	}
	ends(t, errorOf(keys.BrowseKey(ctx, &pb.BrowseKeyRequest{Key: []byte("warm")})), nil)
	ends(t, errorOf(keys.FindLargestKeys(ctx, &pb.FindLargestKeysRequest{})), nil)
	sameTexts(t, "of three nodes", hottest(), "hot 9 3", "warm 0 3", "silent 0")
	members["b"].node.Close()
	sameTexts(t, "of two", hottest(), "hot 6 2", "warm 0 2", "silent 1")
}
