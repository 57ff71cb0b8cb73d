package importer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/tool/importer/rdb"
	"github.com/patchouli/patchouli/internal/verify/valkeytest"
	doors "github.com/patchouli/patchouli/server"
)

// inPieces is enough elements for several pages and pieces.
const inPieces = 9000

// bothWays runs a test from a server, and from its file, into a new target each time.
func bothWays(t *testing.T, source *valkeytest.Server, test func(t *testing.T, options Options, target cluster)) {
	for name, options := range map[string]Options{"server": from(source.Addr), "file": {File: source.Save()}} {
		t.Run(name, func(t *testing.T) { test(t, options, startPatchouli(t, doors.Config{})) })
	}
}

func lines(found Findings) (all []string) {
	for _, f := range found.Listed {
		all = append(all, f.String())
	}
	return all
}

func requireLines(t *testing.T, found Findings, want ...string) {
	t.Helper()
	if got := lines(found); !slices.Equal(got, want) {
		t.Fatalf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEveryTypeAndDatabaseIsCopied(t *testing.T) {
	t.Parallel()
	source := valkeytest.Start(t)
	valkeytest.Fill(t, valkeytest.Dial(t, source.Addr, "0"), 1200, inPieces)
	seventh := valkeytest.Dial(t, source.Addr, "7")
	valkeytest.Fill(t, seventh, 20, 3)
	must(t, seventh.MSet(t.Context(), "", "", "\x00\xff", "x").Err())
	bothWays(t, source, func(t *testing.T, options Options, target cluster) {
		if report := open(t, target.Client, options).copyAll(); report.Written != 1222 || report.Read != 1222 || report.Omitted.Count() > 0 {
			t.Errorf("got %+v", report)
		}
		for _, db := range []string{"0", "7"} {
			valkeytest.RequireEqual(t, contents(t, source.Addr, db), contents(t, target.resp, db))
		}
	})
}

func TestPrefixesAndDatabasesSelect(t *testing.T) {
	t.Parallel()
	source := valkeytest.Start(t)
	for _, db := range []string{"0", "1", "2"} {
		do(t, valkeytest.Dial(t, source.Addr, db), "MSET a*[1 v a*[2 v a*[tmp v ab[1 v b v c v")
	}
	bothWays(t, source, func(t *testing.T, options Options, target cluster) {
		for namespace, c := range map[string]struct{ include, want []string }{
			"one":     {[]string{"a*[", "a*[1"}, []string{"a*[1", "a*[2"}},
			"several": {[]string{"b", "a*"}, []string{"a*[1", "a*[2", "b"}},
			"all":     {nil, []string{"a*[1", "a*[2", "ab[1", "b"}},
		} {
			options.Selection = Selection{Include: c.include, Exclude: []string{"a*[t", "c"}, Namespaces: map[string]string{"1": namespace}}
			open(t, target.Client, options).copyAll()
			if got := slices.Sorted(maps.Keys(contents(t, target.resp, namespace))); !slices.Equal(got, c.want) {
				t.Errorf("%s: got %q, want %q", namespace, got, c.want)
			}
		}
		if used, err := target.Namespaces().Run(t.Context()); len(used) != 3 {
			t.Errorf("the namespaces are %v, %v", used, err)
		}
	})
}

func TestExistingKeysAreTouchedOnlyAsAsked(t *testing.T) {
	t.Parallel()
	source := valkeytest.Start(t)
	do(t, valkeytest.Dial(t, source.Addr, "0"), "SET first v")
	do(t, valkeytest.Dial(t, source.Addr, "1"), "SADD both new", "SET same v")
	bothWays(t, source, func(t *testing.T, options Options, target cluster) {
		do(t, valkeytest.Dial(t, target.resp, "1"), "SADD both old", "SET same v", "SET stray v", "SET unselected v")
		options.Exclude = []string{"unselected"}
		before, want := contents(t, target.resp, "1"), contents(t, source.Addr, "1")

		refusing := open(t, target.Client, options)
		if err := refusing.Copy(t.Context()); !errors.Is(err, ErrOccupied) || refusing.Report().Touched {
			t.Fatalf("got %v", err)
		}
		valkeytest.RequireEqual(t, nil, contents(t, target.resp, "0"))
		valkeytest.RequireEqual(t, before, contents(t, target.resp, "1"))

		options.Existing, want["stray"], want["unselected"] = Replace, before["stray"], before["unselected"]
		if report := open(t, target.Client, options).copyAll(); report.Written != 2 {
			t.Errorf("replacing gave %+v", report)
		}
		valkeytest.RequireEqual(t, want, contents(t, target.resp, "1"))

		options.Existing = Mirror
		if report := open(t, target.Client, options).copyAll(); report.Written != 0 || report.Deleted != 1 {
			t.Errorf("mirroring gave %+v", report)
		}
		delete(want, "stray")
		valkeytest.RequireEqual(t, want, contents(t, target.resp, "1"))
	})
}

func TestVerifyingFindsEachKindOfDifference(t *testing.T) {
	t.Parallel()
	source := valkeytest.Start(t)
	do(t, valkeytest.Dial(t, source.Addr, "0"), "MSET deadline v missing v type v value v", "HSET field f v", "SADD member a", "RPUSH order a b", "ZADD score 1 a")
	bothWays(t, source, func(t *testing.T, options Options, target cluster) {
		r := open(t, target.Client, options)
		r.copyAll()
		do(t, valkeytest.Dial(t, target.resp, "0"), "EXPIRE deadline 1000", "HEXPIRE field 1000 FIELDS 1 f", "SADD member b", "DEL missing type",
			"LMOVE order order LEFT RIGHT", "ZADD score 1.0000000000000002 a", "SET stray v", "SADD type v", "SET value w")
		before := contents(t, target.resp, "0")
		must(t, r.Verify(t.Context()))
		requireLines(t, r.Report().Different,
			`"deadline" of database "0": its deadline differs`,
			`"field" of database "0": its content differs`,
			`"member" of database "0": its count of elements is 1 in the source and 2 in the target`,
			`"missing" of database "0": the target lacks it`,
			`"order" of database "0": its content differs`,
			`"score" of database "0": its content differs`,
			`"stray" of database "0": only the target has it`,
			`"type" of database "0": it is a string in the source and a set in the target`,
			`"value" of database "0": its content differs`)
		valkeytest.RequireEqual(t, before, contents(t, target.resp, "0"))
	})
}

func TestWhatCannotBeCarriedIsListed(t *testing.T) {
	t.Parallel()
	source := valkeytest.Start(t)
	c, long := valkeytest.Dial(t, source.Addr, "0"), strings.Repeat("x", request.MaxKeySize+1)
	do(t, c, "SET fine v", "XADD events * f v", "SADD member short "+long, "SET "+long+" v", fmt.Sprintf("SETRANGE value %d x", request.MaxValueSize))
	must(t, c.FunctionLoad(t.Context(), "#!lua name=tools\nredis.register_function('f', function() return 1 end)").Err())
	bothWays(t, source, func(t *testing.T, options Options, target cluster) {
		requireLines(t, open(t, target.Client, options).copyAll().Omitted,
			`the library of functions tools`,
			`"events" of database "0": Patchouli lacks its type, stream`,
			`"member" of database "0": it has a field or member longer than 64 KiB`,
			`"value" of database "0": it has a value longer than 32 MiB`,
			`"`+long[:maxShownName]+`..." of database "0": its name is longer than 64 KiB`)
		if got := contents(t, target.resp, "0"); len(got) != 1 || got["fine"] == "" {
			t.Errorf("the target has %v", got)
		}
	})
}

func TestADamagedFileIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	source := valkeytest.Start(t)
	valkeytest.Fill(t, valkeytest.Dial(t, source.Addr, "0"), 2*roundKeys, 3)
	path := source.Save()
	whole, err := os.ReadFile(path)
	must(t, err)
	changed := slices.Clone(whole)
	changed[len(whole)-1]++
	for _, file := range [][]byte{whole[:len(whole)-20], changed} {
		must(t, os.WriteFile(path, file, 0o600))
		if _, err := Open(t.Context(), nil, Options{File: path}); !errors.Is(err, rdb.ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheRatesAreKeptTo(t *testing.T) {
	t.Parallel()
	source := valkeytest.Start(t)
	for i := range 50 {
		do(t, valkeytest.Dial(t, source.Addr, "0"), fmt.Sprintf("SETRANGE %d 999 x", i))
	}
	bothWays(t, source, func(t *testing.T, options Options, target cluster) {
		options.Existing = Replace
		for _, rates := range [][2]int{{100, 0}, {0, 100_000}} {
			options.KeyRate, options.ByteRate = rates[0], rates[1]
			began := time.Now()
			if must(t, open(t, target.Client, options).Copy(t.Context())); time.Since(began) < 390*time.Millisecond {
				t.Errorf("half a second's worth at %v, less one burst, took %v", rates, time.Since(began))
			}
		}
	})
}

// A forgetfulStore loses the answers to some writes. It applies half of those at once,
// and holds the others back, as a slow network may.
type forgetfulStore struct {
	request.Backend
	mu     sync.Mutex
	writes int
	held   []request.Request
}

func (s *forgetfulStore) Execute(ctx context.Context, requests []request.Request) {
	s.mu.Lock()
	turn := -1
	if requests[0].Transaction {
		turn = s.writes % 5
		s.writes++
	}
	if turn == 0 {
		s.held = append(s.held, requests[0])
	}
	s.mu.Unlock()
	if turn != 0 {
		s.Backend.Execute(ctx, requests)
	}
	if turn == 0 || turn == 2 {
		requests[0].Reply = reply.AppendError(nil, request.FailureText(true, "the answer was lost"))
	}
}

func TestWritesThatAreRepeatedOrLateDoNoHarm(t *testing.T) {
	t.Parallel()
	source, target := valkeytest.Start(t), startPatchouli(t, doors.Config{})
	c := valkeytest.Dial(t, source.Addr, "0")
	valkeytest.Fill(t, c, 60, inPieces)
	store := &forgetfulStore{Backend: target.backend}
	options := from(source.Addr)
	options.Existing = Mirror
	r := open(t, attach.Client(store), options)
	for range 3 {
		r.copyAll()
		valkeytest.Churn(t, c, 60)()
		do(t, c, "RPUSH k3:3 tail", "LPUSH k3:3 head")
	}
	must(t, r.Copy(t.Context()))
	if len(store.held) < 10 {
		t.Fatalf("only %d writes were held back", len(store.held))
	}
	for _, late := range store.held {
		target.backend.Execute(t.Context(), []request.Request{late})
	}
	valkeytest.RequireEqual(t, contents(t, source.Addr, "0"), contents(t, target.resp, "0"))
}

func TestACopyOutlastsACutButNotALongOutage(t *testing.T) {
	t.Parallel()
	source, target := valkeytest.Start(t), startPatchouli(t, doors.Config{})
	valkeytest.Fill(t, valkeytest.Dial(t, source.Addr, "0"), 200, 2000)
	link := newLink(t, source.Addr)
	r := open(t, target.Client, from(link.addr))
	link.replyBudget.Store(60_000)
	if r.copyAll(); !r.noticed("Waiting for the source") {
		t.Error("the cut went unnoticed")
	}
	valkeytest.RequireEqual(t, contents(t, source.Addr, "0"), contents(t, target.resp, "0"))

	link.setDown(true)
	r.retrier.patience = 50 * time.Millisecond
	if err := r.Verify(t.Context()); err == nil || !strings.Contains(err.Error(), "gave up on the source") {
		t.Errorf("got %v", err)
	}
}

func TestAWrongSourceFailsAtOnce(t *testing.T) {
	t.Parallel()
	source := startPatchouli(t, doors.Config{AdminPassword: "long enough to pass"})
	for addr, want := range map[string]string{source.http: "speaks HTTP", source.resp: "NOAUTH"} {
		if _, err := Open(t.Context(), nil, from(addr)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTLSToAPlainPortIsNamed(t *testing.T) {
	t.Parallel()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0") // as Redis is, until a line ends
	must(t, err)
	defer silent.Close()
	options := from(silent.Addr().String())
	options.Server.TLS = &tls.Config{}
	if _, err := Open(t.Context(), nil, options); err == nil || !strings.Contains(err.Error(), "use TLS?") {
		t.Errorf("got %v", err)
	}
}

func TestAFullTargetEndsTheImport(t *testing.T) {
	t.Parallel()
	source, target := valkeytest.Start(t), startPatchouli(t, doors.Config{})
	do(t, valkeytest.Dial(t, source.Addr, "0"), "SETRANGE large 100000 x")
	must(t, target.SetQuota(1000).Run(t.Context()))
	eventually(t, "the quota holds", func() bool {
		_, err := target.Do("SETRANGE", "large", "5000", "x").Run(t.Context())
		_, _ = target.Key("large").Delete().Run(t.Context())
		return err != nil
	})
	if err := open(t, target.Client, from(source.Addr)).Copy(t.Context()); !errors.Is(err, client.ErrQuota) {
		t.Errorf("got %v", err)
	}
}

func TestAServerThatTellsOnlyTTLsIsCopied(t *testing.T) {
	t.Parallel()
	source := valkeytest.Start(t, "--rename-command", "PEXPIRETIME", "", "--rename-command", "HPEXPIRETIME", "")
	target := startPatchouli(t, doors.Config{})
	do(t, valkeytest.Dial(t, source.Addr, "0"), "HSET dict f v", fmt.Sprint("PEXPIREAT dict ", valkeytest.FarOff))
	r := open(t, target.Client, from(source.Addr))
	r.copyAll()
	got, err := target.Do("PEXPIRETIME", "dict").Run(t.Context())
	if off := time.Duration(got.Int-valkeytest.FarOff) * time.Millisecond; err != nil || off.Abs() > ttlLeeway {
		t.Errorf("the deadline is %v off: %v", off, err)
	}
	do(t, valkeytest.Dial(t, target.resp, "0"), fmt.Sprint("PEXPIREAT dict ", valkeytest.FarOff+60_000))
	must(t, r.Verify(t.Context()))
	requireLines(t, r.Report().Different, `"dict" of database "0": its deadline differs`)
}

func TestWhatHasExpiredInAFileStaysGone(t *testing.T) {
	t.Parallel()
	source, target := valkeytest.Start(t, "--enable-debug-command", "yes"), startPatchouli(t, doors.Config{})
	c := valkeytest.Dial(t, source.Addr, "0")
	// With no sweeping, all of these are still in the file.
	do(t, c, "DEBUG SET-ACTIVE-EXPIRE 0", "SET atom v PX 1", "HSET dict stays v", "HSETEX dict PX 1 FIELDS 1 goes v", "HSETEX emptied PX 1 FIELDS 1 f v")
	do(t, valkeytest.Dial(t, target.resp, "0"), "SET atom ours")
	want := contents(t, target.resp, "0")
	time.Sleep(2 * time.Millisecond)
	if report := open(t, target.Client, Options{File: source.Save(), Existing: Replace}).copyAll(); report.Read != 3 || report.Written != 1 {
		t.Errorf("got %+v", report)
	}
	want["dict"] = `hash -1 map["stays":"v"][-1]`
	valkeytest.RequireEqual(t, want, contents(t, target.resp, "0"))
}
