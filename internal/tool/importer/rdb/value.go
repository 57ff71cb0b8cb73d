package rdb

import (
	"math"
	"strconv"

	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

// A format is one way in which a file stores a key's content.
type format struct {
	holds record.Type
	read  func(value)
}

// The formats by the byte that begins a key.
var (
	sharedFormats = map[byte]format{
		0:  {record.Atom, func(v value) { v.key.SetValue(v.text()) }},
		1:  {record.List, func(v value) { v.each(func() { v.addItem(v.text()) }) }},
		2:  {record.Set, func(v value) { v.each(func() { v.addMember(v.text()) }) }},
		3:  {record.SortedSet, func(v value) { v.each(func() { v.addScored(v.text(), v.decimalScore()) }) }},
		4:  {record.Dict, func(v value) { v.each(func() { v.addField(v.text(), v.text(), 0) }) }},
		5:  {record.SortedSet, func(v value) { v.each(func() { v.addScored(v.text(), v.binaryScore()) }) }},
		7:  {"module", func(v value) { v.key.Obstacle += " " + v.skipModule() }},
		10: {record.List, func(v value) { v.unpack(ziplist, v.addItem) }},
		11: {record.Set, func(v value) { v.unpack(intset, v.addMember) }},
		12: {record.SortedSet, func(v value) { v.packedScores(ziplist) }},
		13: {record.Dict, func(v value) { v.packedFields(ziplist) }},
		14: {record.List, func(v value) { v.each(func() { v.unpack(ziplist, v.addItem) }) }},
		15: stream(1),
		16: {record.Dict, func(v value) { v.packedFields(listpack) }},
		17: {record.SortedSet, func(v value) { v.packedScores(listpack) }},
		18: {record.List, func(v value) { v.each(v.quicklistNode) }},
		19: stream(2),
		20: {record.Set, func(v value) { v.unpack(listpack, v.addMember) }},
		21: stream(3),
	}
	redisFormats = map[byte]format{
		24: {record.Dict, value.redisExpiringFields},
		25: {record.Dict, value.redisPackedExpiringFields},
		26: stream(4),
		27: stream(5),
		28: {"array", func(v value) { v.skipArray() }},
	}
	valkeyFormats = map[byte]format{
		22: {record.Dict, value.valkeyExpiringFields},
	}
)

func stream(version int) format { return format{"stream", func(v value) { v.skipStream(version) }} }

func (p *parser) format(encoding byte) (f format, known bool) {
	if f, known = sharedFormats[encoding]; known {
		return f, true
	}
	if p.valkey {
		f, known = valkeyFormats[encoding]
	} else {
		f, known = redisFormats[encoding]
	}
	return f, known
}

// A value reads the content of one key.
type value struct {
	*input
	key *record.Key
}

func (v value) blob() (b []byte, fits bool) {
	if b, fits = v.stringUpTo(maxStringSize); !fits {
		v.key.Admits(maxStringSize)
	}
	return b, fits
}

func (v value) text() string {
	b, _ := v.blob()
	return string(b)
}

func (v value) addItem(item string)   { v.key.Add(record.Element{Value: item}) }
func (v value) addMember(name string) { v.key.Add(record.Element{Name: name}) }

func (v value) addField(name, content string, deadline int64) {
	v.key.Add(record.Element{Name: name, Value: content, Deadline: deadline})
}

func (v value) addScored(name string, score float64) {
	if math.IsNaN(score) {
		v.damaged("a score is not a number")
	}
	v.key.Add(record.Element{Name: name, Score: score})
}

func (v value) binaryScore() float64 { return math.Float64frombits(uint64(v.signed(8))) }

func (v value) decimalScore() float64 {
	switch length := v.byte(); length {
	case 253:
		return math.NaN()
	case 254:
		return math.Inf(1)
	case 255:
		return math.Inf(-1)
	default:
		return parseScore(string(v.bytes(uint64(length))))
	}
}

func parseScore(text string) float64 {
	score, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.NaN()
	}
	return score
}

func (v value) unpack(items packing, item func(string)) {
	if packed, fits := v.blob(); fits && !items(packed, item) {
		v.damaged("a packed collection is malformed")
	}
}

// unpackTuples unpacks items that belong together in groups of n.
func (v value) unpackTuples(items packing, n int, visit func(tuple []string)) {
	tuple := make([]string, 0, n)
	v.unpack(items, func(item string) {
		if tuple = append(tuple, item); len(tuple) == n {
			visit(tuple)
			tuple = tuple[:0]
		}
	})
	if len(tuple) > 0 {
		v.damaged("a packed collection ends within an element")
	}
}

func (v value) packedFields(items packing) {
	v.unpackTuples(items, 2, func(t []string) { v.addField(t[0], t[1], 0) })
}

func (v value) packedScores(items packing) {
	v.unpackTuples(items, 2, func(t []string) { v.addScored(t[0], parseScore(t[1])) })
}

func (v value) quicklistNode() {
	const plain, packed = 1, 2
	switch kind := v.length(); kind {
	case plain:
		v.addItem(v.text())
	case packed:
		v.unpack(listpack, v.addItem)
	default:
		v.damaged("a list has a node of kind %d", kind)
	}
}

// redisExpiringFields has each deadline as 0 for none, or else as one more than its distance from the earliest.
func (v value) redisExpiringFields() {
	earliest := v.signed(8)
	v.each(func() {
		deadline := int64(v.length())
		if deadline != 0 {
			deadline = max(earliest+deadline-1, 1)
		}
		v.addField(v.text(), v.text(), deadline)
	})
}

func (v value) redisPackedExpiringFields() {
	v.skip(8) // the earliest deadline
	v.unpackTuples(listpack, 3, func(t []string) {
		deadline, err := strconv.ParseInt(t[2], 10, 64)
		if err != nil || deadline < 0 {
			v.damaged("a field's deadline is not a time")
		}
		v.addField(t[0], t[1], deadline)
	})
}

func (v value) valkeyExpiringFields() {
	const none = -1
	v.each(func() {
		name, content := v.text(), v.text()
		if deadline := v.signed(8); deadline == none {
			v.addField(name, content, 0)
		} else {
			v.addField(name, content, max(deadline, 1))
		}
	})
}
