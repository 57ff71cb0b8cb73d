package sm

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/txn"
)

// fillLines make a list and a sorted set whose elements are m0, m1 and so on, with so many scores.
func fillLines(list, sorted string, size, scores int) (lines []string) {
	for chunk := range slices.Chunk(numbered("m", size), 10_000) {
		var pairs strings.Builder
		for _, name := range chunk {
			i, _ := strconv.Atoi(name[1:])
			fmt.Fprint(&pairs, " ", i%scores, " ", name)
		}
		lines = append(lines, "rpush "+list+" "+strings.Join(chunk, " "), "zadd "+sorted+pairs.String())
	}
	return lines
}

// In these, L is a list, Z a sorted set, I an index, N a small count, E an element and S a score.
var orderedTemplates = strings.Split(`lpush L E E,rpush L E,lpop L,rpop L N,lpop L N,lmove L L left right,rpoplpush L L,llen L,lindex L I,
	lrange L I I,lset L I E,linsert L before E E,linsert L after E E,lrem L N E,lrem L -1 E,ltrim L I I,ltrim L N -2,lpos L E rank -1,
	lpos L E count 2 maxlen 300,lmpop 2 L L right count N,sort L by none limit I N desc,sort Z alpha limit I N store L,copy L L replace,
	zadd Z S E S E,zadd Z gt ch S E,zincrby Z N E,zrem Z E E,zcard Z,zmscore Z E E,zrank Z E,zrevrank Z E withscore,zcount Z S S,
	zrange Z I I withscores,zrange Z I I rev,zrangebyscore Z (S S limit N N,zrevrangebyscore Z +inf S limit N N,zrangebylex Z [E (E limit 0 N,
	zrevrangebylex Z + [E limit N N,zlexcount Z (E +,zremrangebyrank Z I I,zremrangebyscore Z S (S,zremrangebylex Z [E [E,zpopmin Z,zpopmax Z N,
	zmpop 2 Z Z min count N,zscan Z 0 count 20,zrangestore Z Z I I,zinterstore Z 2 Z Z,zunionstore Z 2 Z Z aggregate max,zdiff 2 Z Z,
	zintercard 2 Z Z limit N,rename Z Z,pexpire Z 100000`, ",")

func drawOrderedLine(random *rand.Rand, size int) string {
	var line strings.Builder
	for _, letter := range orderedTemplates[random.IntN(len(orderedTemplates))] {
		near := random.IntN([]int{4, size + 2}[random.IntN(2)])
		switch tag := []string{"{a}", "{b}"}[random.IntN(2)]; letter {
		case 'L', 'Z':
			line.WriteString(tag + string(letter))
		case 'I':
			fmt.Fprint(&line, []int{near, -near}[random.IntN(2)])
		case 'N':
			fmt.Fprint(&line, random.IntN(5))
		case 'E':
			fmt.Fprint(&line, "m", near)
		case 'S':
			fmt.Fprint(&line, float64(near)/2)
		default:
			line.WriteRune(letter)
		}
	}
	return strings.Join(strings.Fields(line.String()), " ")
}

func TestADraftWithHolesChangesNoReply(t *testing.T) {
	const everything = "lrange {a}L 0 -1; lrange {b}L 0 -1; zrange {a}Z 0 -1 withscores; zrange {b}Z 0 -1 withscores; ttl {a}Z"
	for seed := range uint64(9) {
		n, whole := splitCluster(t, seed, []int{200, 4000, 1 << 20}[seed%3]), started()
		compare := func(line string) {
			t.Helper()
			n.expect(line, decodeOutcomes(t, whole.Apply(nil, encodeRun(t, parseLine(line)), 1))[0].String())
		}
		for range 5 {
			size := []int{3, 40, 150, 400}[n.IntN(4)]
			compare("del {a}L {b}L {a}Z {b}Z")
			for _, tag := range []string{"{a}", "{b}"} {
				compare(strings.Join(fillLines(tag+"L", tag+"Z", size, []int{1, 7, size}[n.IntN(3)]), "; "))
			}
			for range 12 {
				lines := make([]string, 1+n.IntN(8))
				for i := range lines {
					lines[i] = drawOrderedLine(n.Rand, size)
				}
				compare(strings.Join(lines, "; "))
			}
			compare(everything)
		}
		if got := n.shards[1].head.Size() + n.shards[2].head.Size(); got != whole.Size() {
			t.Fatalf("seed %d: the shards count %d bytes, want %d", seed, got, whole.Size())
		}
	}
}

func TestALongListOrSortedSetIsNotShipped(t *testing.T) {
	n := splitCluster(t, 1, 4000)
	for _, line := range fillLines("{a}L", "{a}Z", 10_000, 10_000) {
		n.apply(2, encodeRun(t, parseLine(line)))
	}
	for _, c := range []struct {
		line, want string
		fetches    int // of the two keys
	}{
		{"lmove {a}L b left right", `"m0"`, 1},
		{"rpush {a}L x; rpop {a}L 2", `[10000 ["x" "m9999"]]`, 1},
		{"zadd {a}Z -1 m77; zpopmin {a}Z 2; zrank {a}Z m5000", `[0 pairs["m77" ,-1 "m0" ,0] 4998]`, 1},
		{"lset {a}L 5000 x; lrange {a}L 4999 5001", `[OK ["m5000" "x" "m5002"]]`, 2},
		{"zcount {a}Z 100 (9000", "8900", 2},
		{"zrangebyscore {a}Z 3000 +inf limit 2000 2", `["m5000" "m5001"]`, 3},
		{"zremrangebyscore {a}Z 500 502", "3", 3},
		{"sort {a}L by none limit 7000 1", `["m7001"]`, 2},
		{strings.Repeat("lpop {a}L;", 40) + "llen {a}L", `"m40" 9958]`, 7},
		{"ltrim {a}L 100 101; lrange {a}L 0 -1", `[OK ["m141" "m142"]]`, 2},
		{"zremrangebyrank {a}Z 1 -2; zrange {a}Z 0 -1", `[9993 ["m1" "m9999"]]`, 1},
	} {
		fetches := 0
		n.traffic, n.after = 0, func(m *txn.Message) {
			fetches += oneIf(m.Shard == 2 && m.Step() == probe.TxnLock)
		}
		c.line = strings.TrimSuffix(c.line, ";")
		p, _ := n.program(parseLine(c.line))
		p.Writes = true // so that it locks, and does not read again
		coordinator := txn.NewCoordinator(n, &n.origin, 1)
		result, err := coordinator.Execute(p, func([]txn.Use) error { return nil })
		got, _ := reply.Decode(result)
		if err != nil || coordinator.Finish() != nil || !strings.HasSuffix(render(got), c.want) {
			t.Fatalf("%s gave %s and %v, want %s", c.line, render(got), err, c.want)
		}
		if n.traffic > 4000 || fetches == 0 || fetches > c.fetches {
			t.Errorf("%s moved %d bytes in %d fetches", c.line, n.traffic, fetches)
		}
	}
}

// Each pattern uses up the fractions at one spot.
func TestInsertionsMoveFewElements(t *testing.T) {
	const insertions = 1500
	for name, pivotOf := range map[string]func(length int) int{
		"after the head":  func(int) int { return 0 },
		"before the tail": func(length int) int { return length - 2 },
		"in the middle":   func(length int) int { return length / 2 },
	} {
		m, want, stored := started(), []string{"head", "second", "tail"}, 0
		do(t, m, append([]string{"rpush", "list"}, want...)...)
		for _, value := range numbered("v", insertions) {
			q := single("linsert", "list", "after", want[pivotOf(len(want))], value)
			r := runner{Machine: m, logged: true, now: epoch}
			r.run(nil, encodeRun(t, q), 1)
			want, stored = slices.Insert(want, pivotOf(len(want))+1, value), stored+int(r.stored)
		}
		expect(t, m, `["`+strings.Join(want, `" "`)+`"]`, "lrange", "list", "0", "-1")
		if moved := stored - 2*insertions; moved <= 0 || moved > insertions*bits.Len(insertions) {
			t.Errorf("%d insertions %s moved %d elements", insertions, name, moved)
		}
	}
}

func TestTrimmingCostsTheSmallerPart(t *testing.T) {
	const size = 5000
	for line, want := range map[string]string{
		"ltrim L 7 9; llen L; ttl L":                     "[OK 3 100]",
		"ltrim L 2 -2; llen L; ttl L":                    "[OK 4997 100]",
		"ltrim L 1 0; llen L; ttl L":                     "[OK 0 -2]",
		"zremrangebyscore Z 2 4998; zrange Z 0 9; ttl Z": `[4997 ["m0" "m1" "m4999"] 100]`,
		"zremrangebyrank Z 50 52; zcard Z; ttl Z":        "[3 4997 100]",
	} {
		m := started()
		m.Apply(nil, encodeRun(t, parseLine(strings.Join(fillLines("L", "Z", size, size), ";")+"; expire L 100; expire Z 100")), 1)
		r := runner{Machine: m, logged: true, now: epoch}
		if got := decodeOutcomes(t, r.run(nil, encodeRun(t, parseLine(line)), 1))[0].String(); got != want || r.written > 20_000 {
			t.Errorf("%s gave %s and wrote %d bytes, want %s", line, got, r.written, want)
		}
		drain(t, m)
		if rows, want := dataRows(m), do(t, m, "llen", "L").reply.Int+2*do(t, m, "zcard", "Z").reply.Int+do(t, m, "dbsize").reply.Int; int64(rows) != want {
			t.Errorf("%s leaves %d rows, want %d", line, rows, want)
		}
	}
}

func TestSortReadsKeysOnAnyShard(t *testing.T) {
	n := splitCluster(t, 1, 200)
	n.expect("rpush ids a b c d; mset w:a 3 w:b 1 w:c 2; hset h:a name ann; hset h:b name bob; spread h:a hash 4; sadd w:d x", "[4 OK 1 1 OK 1]")
	for _, c := range [][2]string{
		{"sort ids by w:*", `["d" "b" "c" "a"]`},
		{"sort_ro ids by w:* desc limit 0 2 get # get w:* get h:*->name get h:* get none", `["a" "3" "ann" null null "c" "2" null null null]`},
		{"sort ids by h:*->name alpha desc", `["b" "a" "c" "d"]`},
		{"sort ids by h:*->name", "ERR One or more scores can't be converted into double"},
		{"exists w:a; set w:b 9; sort ids by w:* get w:* store out; lrange out 0 -1", `[1 OK 4 ["" "2" "3" "9"]]`},
		{"dbsize; sort ids by none get h:*->name", `[8 ["ann" "bob" null null]]`},
		{"pexpire w:a 5", "1"},
	} {
		n.expect(c[0], c[1])
	}
	n.now += 5
	n.expect("sort_ro ids by w:*", `["a" "d" "c" "b"]`)
	for _, m := range []*Machine{started(), n.shards[n.Owner(Slot([]byte("ids")))].head} {
		expect(t, m, "(scattered)", "sort", "ids", "get", "w:*")
	}
}

func TestSortSeesItsKeysAtOneInstant(t *testing.T) {
	for writeAfter := range 6 {
		n := splitCluster(t, 1, 4000)
		n.expect("rpush {a}ids a b; mset a 1 b 1", "[2 OK]")
		ops := 0
		n.after = func(*txn.Message) {
			if ops++; ops == writeAfter+1 {
				n.newNode(2).expect("mset a 2 b 2", "OK")
			}
		}
		if got := render(n.coordinate(parseLine("sort_ro {a}ids by none get *"))); got != `["1" "1"]` && got != `["2" "2"]` {
			t.Errorf("with a write after op %d it gave %s", writeAfter, got)
		}
	}
}

func TestOrderedLimits(t *testing.T) {
	m, large := started(), strings.Repeat("v", request.MaxKeySize+1)
	expect(t, m, "1", "rpush", "list", large)
	expect(t, m, "2", "linsert", "list", "before", large, large)
	expect(t, m, "2", "lrem", "list", "0", large)
	for _, words := range [][]string{{"zadd", "z", "1", large}, {"rpush", large, "v"}, {"lmove", "a", large, "left", "left"}, {"blpop", "a", large, "0"}} {
		if _, _, err := Encode(nil, new(single(words...))); err == nil || err.Error() != errNameTooLarge.Error() {
			t.Errorf("%s: %v", words[0], err)
		}
	}
	m.Apply(nil, encodeRun(t, parseLine(strings.Join(fillLines("L", "Z", 1100, 1), ";"))), 1)
	expect(t, m, errRepeatedWork.Error(), append([]string{"zunion", "1000"}, slices.Repeat([]string{"Z"}, 1000)...)...)
	expect(t, m, errRepeatedWork.Error(), append([]string{"sort", "L", "alpha", "store", "out"}, slices.Repeat([]string{"get", "#"}, 1000)...)...)
}

// BenchmarkOrdered runs commands that leave the size as it is.
func BenchmarkOrdered(b *testing.B) {
	for _, size := range []int{1000, 1_000_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			m := started()
			for _, line := range fillLines("L", "Z", size, size) {
				m.Apply(nil, encodeRun(b, parseLine(line)), 1)
			}
			for _, bench := range [][2]string{
				{"RPUSH+LPOP", "rpush L m#; lpop L"}, {"LINDEX", "lindex L #"}, {"LRANGE-10", "lrange L #0 #9"}, {"LMOVE", "lmove L L left right"},
				{"ZINCRBY", "zincrby Z 1 m#"}, {"ZRANK", "zrank Z m#"}, {"ZCOUNT", "zcount Z # +inf"},
				{"ZRANGEBYSCORE-10", "zrangebyscore Z -inf +inf limit #0 10"}, {"ZPOPMIN+ZADD", "zpopmin Z; zadd Z # @"},
			} {
				random, dst, fresh := rand.New(rand.NewPCG(1, 2)), []byte(nil), 0
				next := func() []byte {
					number := 1 + random.IntN(size/(1+9*oneIf(strings.Contains(bench[1], "#0")))-1)
					fresh++
					return encodeRun(b, parseLine(strings.NewReplacer("#", strconv.Itoa(number), "@", "n"+strconv.Itoa(fresh)).Replace(bench[1])))
				}
				b.Run(bench[0], func(b *testing.B) {
					runs := make([][]byte, b.N)
					for i := range runs {
						runs[i] = next()
					}
					b.ReportAllocs()
					b.ResetTimer()
					for _, run := range runs {
						dst = m.Apply(dst[:0], run, 1)
					}
				})
			}
		})
	}
}
