package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/tool/importer/record"
	"github.com/patchouli/patchouli/internal/verify/valkeytest"
)

var keep = flag.String("keep", "", "keep the sample file of PATCHOULI_SOURCE_SERVER in testdata, under this name")

const sampleDB = 3

// sample has each width of number and length, in keys small enough to be packed and too large for that.
func sample(fieldDeadlines bool) (keys []*record.Key) {
	numbers := []string{"0", "12", "13", "127", "128", "-1", "4095", "-4096", "4096", "-32768", "32768", "-8388608", "8388608", "-2147483648", "2147483648", "-9223372036854775808"}
	short := append([]string{"", "007", "\x00\xff\r\n", strings.Repeat("a", 63)}, numbers...)
	long := slices.Clone(short)
	for _, n := range []int{64, 125, 126, 254, 4095, 4096, 16378, 16384} {
		long = append(long, strings.Repeat("abcdefg", n)[:n])
	}
	for i, text := range long {
		key := record.New(fmt.Sprint(i), record.Atom)
		key.SetValue(text)
		keys = append(keys, key)
	}
	scores := []float64{0, -3, 0.1, 1e300, math.Inf(1), math.Inf(-1), 5e-300, 1 << 53}
	for name, texts := range map[string][]string{"short": short, "long": long, "int16": numbers[:10], "int32": numbers[:14], "int64": numbers} {
		dict, expiring := record.New(name+" dict", record.Dict), record.New(name+" expiring", record.Dict)
		set, list, sorted := record.New(name+" set", record.Set), record.New(name+" list", record.List), record.New(name+" zset", record.SortedSet)
		for i, text := range texts {
			field := record.Element{Name: text, Value: texts[len(texts)-1-i]}
			if dict.Add(field); fieldDeadlines && i%3 > 0 {
				field.Deadline = valkeytest.FarOff + int64(i*i*i*i)
			}
			expiring.Add(field)
			set.Add(record.Element{Name: text})
			list.Add(record.Element{Value: text})
			sorted.Add(record.Element{Name: text, Score: scores[i%len(scores)]})
		}
		list.Deadline = valkeytest.FarOff + int64(len(texts))
		keys = append(keys, dict, expiring, set, list, sorted)
	}
	return keys
}

// saveSample has a server write the sample, and beside it whatever else it can.
func saveSample(t *testing.T) []byte {
	server := valkeytest.Start(t, "--maxmemory-policy", "allkeys-lfu")
	ctx, p := t.Context(), valkeytest.Dial(t, server.Addr, fmt.Sprint(sampleDB)).Pipeline()
	for _, key := range sample(true) {
		if key.Type == record.Atom {
			p.Set(ctx, key.Name, key.Value, 0)
		}
		for _, e := range key.Elements {
			p.Do(ctx, map[record.Type][]any{
				record.Dict: {"HSET", key.Name, e.Name, e.Value}, record.Set: {"SADD", key.Name, e.Name},
				record.List: {"RPUSH", key.Name, e.Value}, record.SortedSet: {"ZADD", key.Name, e.Score, e.Name},
			}[key.Type]...)
			if e.Deadline != 0 {
				p.Do(ctx, "HPEXPIREAT", key.Name, e.Deadline, "FIELDS", 1, e.Name)
			}
		}
		if key.Deadline != 0 {
			p.Do(ctx, "PEXPIREAT", key.Name, key.Deadline)
		}
	}
	for _, line := range []string{
		"XADD stream 1-1 f v", "XADD stream 2-1 f w", "XGROUP CREATE stream group 0", "XREADGROUP GROUP group ann STREAMS stream >",
		"XNACK stream group FAIL IDS 1 1-1", "VADD vectors VALUES 2 0.5 1 point", "ARINSERT array x 7 1.5 more-than-seven-bytes",
	} {
		var args []any
		for word := range strings.FieldsSeq(line) {
			args = append(args, word)
		}
		p.Do(ctx, args...)
	}
	p.Do(ctx, "XADD", "stream", "IDMP", "producer", "message", "*", "f", "x") // only Redis 8.6 has IDMP
	p.FunctionLoad(ctx, "#!lua name=tools\nredis.register_function('f', function() return 1 end)")
	commands, _ := p.Exec(ctx)
	for _, c := range commands {
		if err := c.Err(); err != nil && !redis.HasErrorPrefix(err, "unknown command") && !slices.Contains(c.Args(), "IDMP") {
			t.Fatal(c)
		}
	}
	file, err := os.ReadFile(server.Save())
	valkeytest.Must(t, err)
	return file
}

func readAll(file []byte) (entries []Entry, err error) {
	for entry, err := range Entries(bytes.NewReader(file), int64(len(file))) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func checkSample(t *testing.T, file []byte, fieldDeadlines bool, wantPassed ...string) {
	t.Helper()
	entries, err := readAll(file)
	valkeytest.Must(t, err)
	want, got := map[string]*record.Key{}, map[string]*record.Key{}
	for _, key := range sample(fieldDeadlines) {
		key.Seal()
		want[key.Name] = key
	}
	var passed []string
	for _, e := range entries {
		switch {
		case e.Key == nil:
			passed = append(passed, e.Other)
		case e.Key.Obstacle != "":
			passed = append(passed, e.Key.Name+": "+e.Key.Obstacle)
		case e.DB == sampleDB:
			got[e.Key.Name] = e.Key
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(record.Key{})); diff != "" {
		t.Errorf("%.3000s", diff)
	}
	if slices.Sort(passed); !slices.Equal(passed, wantPassed) {
		t.Errorf("passed over %q, want %q", passed, wantPassed)
	}
}

const (
	passedStream  = "stream: Patchouli lacks its type, stream"
	passedLibrary = "the library of functions tools"
)

func TestTheFileOfARunningValkey(t *testing.T) {
	file := saveSample(t)
	if *keep != "" {
		valkeytest.Must(t, os.WriteFile(filepath.Join("testdata", *keep), file, 0o644))
		return
	}
	checkSample(t, file, true, passedStream, passedLibrary)
}

func kept(t testing.TB, name string) []byte {
	file, err := os.ReadFile(filepath.Join("testdata", name))
	valkeytest.Must(t, err)
	return file
}

func TestTheFilesOfRedis(t *testing.T) {
	checkSample(t, kept(t, "redis-6.2.rdb"), false, passedStream)
	checkSample(t, kept(t, "redis-8.8.rdb"), true, "array: Patchouli lacks its type, array", passedStream, passedLibrary,
		"vectors: Patchouli lacks its type, module vectorset")
}

func TestNoCutOrChangedFileIsAccepted(t *testing.T) {
	whole := kept(t, "redis-8.8.rdb")
	for at := 0; at < len(whole); at += 1 + min(at, len(whole)-at)/8 {
		if _, err := readAll(whole[:at]); !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNotRDB) {
			t.Errorf("cut at %d of %d: got %v", at, len(whole), err)
		}
		changed := slices.Clone(whole)
		changed[at] ^= 1 << (at % 8)
		if _, err := readAll(changed); err == nil {
			t.Errorf("a change at %d went unseen", at)
		}
	}
}

// fileOf makes a file with no checksum.
func fileOf(body string) []byte {
	return []byte("REDIS0011" + body + "\xff" + strings.Repeat("\x00", checksumSize))
}

func sized(n int) string { return "\x80" + string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func TestFaultsAreNamed(t *testing.T) {
	for name, c := range map[string]struct {
		file []byte
		want error
	}{
		"text":                  {[]byte("*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n"), ErrNotRDB},
		"a tail of commands":    {append(fileOf(""), "*1\r\n$4\r\nPING\r\n"...), ErrDamaged},
		"an unknown type":       {fileOf("\x63\x01k"), ErrUnsupported},
		"Valkey's type":         {fileOf("\x16\x01k\x00"), ErrUnsupported},
		"an endless set":        {fileOf("\x02\x01k\x81\xff\xff\xff\xff\xff\xff\xff\xff"), ErrDamaged},
		"an endless string":     {fileOf("\x00\x01k\x81\x7f\xff\xff\xff\xff\xff\xff\xff"), ErrDamaged},
		"a copy from nowhere":   {fileOf("\x00\x01k\xc3\x02\x03\x20\x05"), ErrDamaged},
		"too good a ratio":      {fileOf("\x00\x01k\xc3\x02" + sized(100<<20) + "\x00a"), ErrDamaged},
		"a field with no value": {fileOf("\x10\x01k\x09\x09\x00\x00\x00\x01\x00\x05\x01\xff"), ErrDamaged},
		"a score of NaN":        {fileOf("\x03\x01k\x01\x01m\xfd"), ErrDamaged},
	} {
		if _, err := readAll(c.file); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestWhatIsTooLargeIsNamedAndTheRestIsRead(t *testing.T) {
	over := func(limit int) string { return sized(limit+1) + strings.Repeat("x", limit+1) }
	entries, err := readAll(fileOf("\x00" + over(request.MaxKeySize) + "\x01v" + "\x02\x01s\x02" + over(request.MaxKeySize) + "\x01m" +
		"\x00\x01a" + over(request.MaxValueSize) + "\xfd\x10\x00\x00\x00\x00\x01k\x01v"))
	valkeytest.Must(t, err)
	for i, want := range []string{"its name is longer", "member longer", "value longer"} {
		if key := entries[i].Key; !strings.Contains(key.Obstacle, want) || key.Value != "" || key.Elements != nil {
			t.Errorf("key %d has the obstacle %q, want %q and no content", i, key.Obstacle, want)
		}
	}
	if key := entries[3].Key; key.Value != "v" || key.Deadline != 16_000 {
		t.Errorf("the last key is %+v", key)
	}
}

func FuzzEntries(f *testing.F) {
	f.Add(kept(f, "redis-6.2.rdb"))
	f.Add(kept(f, "redis-8.8.rdb"))
	f.Add([]byte("VALKEY080\x16\x01k\x01\x01f\x01v\xff\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, file []byte) {
		_, err := readAll(file)
		if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNotRDB) && !errors.Is(err, ErrUnsupported) {
			t.Fatal(err)
		}
		// The packings lie behind lengths and compression, where few mutations of a file reach.
		for _, items := range []packing{listpack, ziplist, intset} {
			found := 0
			if items(append(binary.LittleEndian.AppendUint32(nil, uint32(len(file)+4)), file...), func(string) { found++ }); found > len(file) {
				t.Fatalf("%d items in %d bytes", found, len(file))
			}
		}
	})
}
