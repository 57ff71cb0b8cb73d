package dumpdir

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/dump"
)

var instant = time.Date(2026, 3, 4, 5, 6, 7, 8e6, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// encode returns a dump of no keys.
func encode(t *testing.T, h dump.Header) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := dump.NewWriter(&file, h)
	must(t, err)
	must(t, w.Close())
	return file.Bytes()
}

// dumpAt returns what writes an empty dump, so many seconds after the instant.
func dumpAt(t *testing.T, s dump.Selection, second int) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(encode(t, dump.Header{At: instant.Add(time.Duration(second) * time.Second), Selection: s}))
		return err
	}
}

func publish(t *testing.T, s Series, second int) (name string) {
	t.Helper()
	d, err := s.Draft(dumpAt(t, s.Selection, second))
	must(t, err)
	must(t, d.Publish())
	if filepath.Dir(d.Path) != s.Dir {
		t.Fatalf("%q is not in %q", d.Path, s.Dir)
	}
	return filepath.Base(d.Path)
}

func holds(t *testing.T, dir string, want ...string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, file := range files {
		names = append(names, file.Name())
	}
	if slices.Sort(want); !slices.Equal(names, want) {
		t.Fatalf("the folder holds\n%q, want\n%q", names, want)
	}
}

func TestNamesAreSafeAndDistinct(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("k", 65535)
	all := []Series{{}, {Label: "all"}, {Label: "-rf"}, {Label: "../up"}, {Selection: dump.Selection{Exact: true}}}
	for _, text := range []string{"all", "ALL", "..", "../../x", "/etc/x", `C:\x`, "con", "a\x00\n\x1b", "%41", "A", "a,key=a", "é", "e\u0301", "\xff"} {
		for _, s := range []dump.Selection{{Namespace: text}, {Pattern: text}, {Pattern: text, Exact: true}, {Namespace: "a", Pattern: text, Exact: true}} {
			all = append(all, Series{Selection: s})
		}
	}
	all = append(all, Series{Selection: dump.Selection{Pattern: long + "1", Exact: true}}, Series{Selection: dump.Selection{Pattern: long + "2", Exact: true}})
	safe := regexp.MustCompile(`^[a-z%][a-z0-9%=,~_-]{0,111}@20260304T050607\.008Z\.dump$`)
	var names []string
	for _, s := range all {
		s.Dir, s.Keep = dir, 1
		name := publish(t, s, 0)
		if names = append(names, name); !safe.MatchString(name) {
			t.Errorf("%.100v is named %q", s, name)
		}
	}
	holds(t, dir, names...)

	cart := Series{Dir: dir, Label: "nightly", Selection: dump.Selection{Namespace: "shop", Pattern: "Cart:1", Exact: true}}
	if got, want := publish(t, cart, 0), "nightly,ns=shop,key=%43art%3a1@20260304T050607.008Z.dump"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFileAppearsOnlyWholeAndPrivate(t *testing.T) {
	s := Series{Dir: filepath.Join(t.TempDir(), "new", "dumps")}
	whole, failure := encode(t, dump.Header{At: instant}), errors.New("the stream broke")
	for words, write := range map[string]func(io.Writer) error{
		"the stream broke": func(w io.Writer) error { _, _ = w.Write(whole); return failure },
		"cut short":        func(w io.Writer) error { _, err := w.Write(whole[:len(whole)-1]); return err },
		"not of every":     dumpAt(t, dump.Selection{Namespace: "other"}, 0),
	} {
		if _, err := s.Draft(write); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
		holds(t, s.Dir)
	}
	d, err := s.Draft(dumpAt(t, s.Selection, 0))
	must(t, err)
	holds(t, s.Dir, filepath.Base(d.temporary))
	must(t, d.Publish())
	d.Discard()
	holds(t, s.Dir, filepath.Base(d.Path))
	for _, path := range []string{s.Dir, d.Path} {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestPublishingReplacesNothing(t *testing.T) {
	s := Series{Dir: t.TempDir()}
	taken := s.path(instant)
	must(t, os.WriteFile(taken, []byte("mine"), 0o600))
	publish(t, s, 0)
	holds(t, s.Dir, filepath.Base(taken), "all@20260304T050607.009Z.dump")
	if data, err := os.ReadFile(taken); string(data) != "mine" {
		t.Errorf("the file holds %q, %v", data, err)
	}
}

func TestOnlyOldFilesOfTheSeriesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	const old = "all@20200101T000000.000Z.dump"
	others := []string{"notes", old + ".bak", "x" + old, "all@today.dump", "all@20200101T000000,000Z.dump", ".patchouli-1.partial"}
	for _, name := range append(others, ".patchouli-2.partial") {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	for _, name := range []string{"notes", ".patchouli-2.partial"} {
		must(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-2*draftLife)))
	}
	must(t, os.Mkdir(filepath.Join(dir, old), 0o700))
	others = append(others, old, publish(t, Series{Dir: dir, Label: "all"}, 0), publish(t, Series{Dir: dir, Selection: dump.Selection{Pattern: "*"}}, 0))

	keepAll, keepTwo := Series{Dir: dir}, Series{Dir: dir, Keep: 2}
	first, second, third := publish(t, keepAll, 1), publish(t, keepAll, 2), publish(t, keepAll, 3)
	holds(t, dir, slices.Concat(others, []string{first, second, third})...)
	fourth := publish(t, keepTwo, 4)
	holds(t, dir, slices.Concat(others, []string{third, fourth})...)
	afterAClockFault := publish(t, keepTwo, 0)
	holds(t, dir, slices.Concat(others, []string{afterAClockFault, fourth})...)
}
