package importer

import (
	"slices"
	"strconv"

	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

// pieceSize is about the most that one request writes to a collection.
const pieceSize = 256 << 10

// A piece is commands on one key that run at one instant.
type piece []command

var (
	addCommands    = map[record.Type]string{record.Dict: "HSET", record.Set: "SADD", record.SortedSet: "ZADD", record.List: "RPUSH"}
	removeCommands = map[record.Type]string{record.Dict: "HDEL", record.Set: "SREM", record.SortedSet: "ZREM"}
	// The commands on the deadlines of elements.
	elementDeadlineWords = map[record.Type]struct{ read, write, keyword string }{
		record.Dict: {"HPEXPIRETIME", "HPEXPIREAT", "FIELDS"},
		record.Set:  {"SPEXPIRETIME", "SPEXPIREAT", "MEMBERS"},
	}
)

// rewrite returns the pieces that make a key, whatever was there.
func rewrite(want *record.Key) []piece {
	switch want.Type {
	case record.None:
		return []piece{{{"DEL", want.Name}}}
	case record.Atom:
		set := command{"SET", want.Name, want.Value}
		if want.Deadline != 0 {
			set = append(set, "PXAT", strconv.FormatInt(want.Deadline, 10))
		}
		return []piece{{set}}
	}
	first := piece{{"DEL", want.Name}}
	if want.Buckets > 0 {
		first = append(first, command{"SPREAD", want.Name, string(want.Type), strconv.Itoa(want.Buckets)})
	}
	return slices.Concat([]piece{first}, additions(want, addCommands[want.Type], want.Elements), expiry(want))
}

// patch returns the pieces that turn one collection into another of its type. They
// must each run exactly once, and the key must not expire before the first has.
func patch(want, have *record.Key) (pieces []piece) {
	if have.Deadline != 0 {
		pieces = []piece{{{"PERSIST", want.Name}}}
	}
	if want.Type == record.List {
		return slices.Concat(pieces, patchList(want, have), expiry(want))
	}
	var stale, fresh []record.Element
	for olds, news := have.Elements, want.Elements; len(olds)+len(news) > 0; {
		switch {
		case len(news) == 0 || len(olds) > 0 && olds[0].Name < news[0].Name:
			stale, olds = append(stale, olds[0]), olds[1:]
		case len(olds) == 0 || news[0].Name < olds[0].Name:
			fresh, news = append(fresh, news[0]), news[1:]
		default:
			if olds[0] != news[0] {
				fresh = append(fresh, news[0])
				if want.Type == record.Set { // SADD would leave the old deadline
					stale = append(stale, olds[0])
				}
			}
			olds, news = olds[1:], news[1:]
		}
	}
	for _, part := range split(want, stale) {
		remove := command{removeCommands[want.Type], want.Name}
		for _, e := range part {
			remove = append(remove, e.Name)
		}
		pieces = append(pieces, piece{remove})
	}
	return slices.Concat(pieces, additions(want, addCommands[want.Type], fresh), expiry(want))
}

// patchList keeps a run of items that both lists have, and pushes the rest at either end.
// So a queue costs only what has passed through it.
func patchList(want, have *record.Key) []piece {
	inOld, inNew, length := commonRun(have.Elements, want.Elements)
	if length == 0 {
		return append([]piece{{{"DEL", want.Name}}}, additions(want, "RPUSH", want.Elements)...)
	}
	head := slices.Clone(want.Elements[:inNew])
	slices.Reverse(head)
	trim := piece{{"LTRIM", want.Name, strconv.Itoa(inOld), strconv.Itoa(inOld + length - 1)}}
	return slices.Concat([]piece{trim}, additions(want, "LPUSH", head), additions(want, "RPUSH", want.Elements[inNew+length:]))
}

// commonRun finds, in linear time, a run through the middle of news that olds has too.
func commonRun(olds, news []record.Element) (inOld, inNew, length int) {
	const maxCandidates = 8
	middle, candidates := len(news)/2, 0
	for at := 0; at < len(olds) && len(news) > 0 && candidates < maxCandidates; at++ {
		if olds[at] != news[middle] {
			continue
		}
		candidates++
		before, after := 0, 1
		for before < min(at, middle) && olds[at-before-1] == news[middle-before-1] {
			before++
		}
		for at+after < len(olds) && middle+after < len(news) && olds[at+after] == news[middle+after] {
			after++
		}
		if before+after > length {
			inOld, inNew, length = at-before, middle-before, before+after
		}
	}
	return inOld, inNew, length
}

func additions(key *record.Key, name string, elements []record.Element) (pieces []piece) {
	words := elementDeadlineWords[key.Type]
	for _, part := range split(key, elements) {
		add, deadlines := command{name, key.Name}, piece{}
		for _, e := range part {
			switch key.Type {
			case record.Dict:
				add = append(add, e.Name, e.Value)
			case record.SortedSet:
				add = append(add, strconv.FormatFloat(e.Score, 'g', -1, 64), e.Name)
			case record.List:
				add = append(add, e.Value)
			default:
				add = append(add, e.Name)
			}
			if e.Deadline != 0 {
				deadlines = append(deadlines, command{words.write, key.Name, strconv.FormatInt(e.Deadline, 10), words.keyword, "1", e.Name})
			}
		}
		pieces = append(pieces, append(piece{add}, deadlines...))
	}
	return pieces
}

// expiry comes last. Had the key expired midway, the next piece would make it anew, without a deadline.
func expiry(key *record.Key) []piece {
	if key.Deadline == 0 {
		return nil
	}
	return []piece{{{"PEXPIREAT", key.Name, strconv.FormatInt(key.Deadline, 10)}}}
}

// split cuts elements into the parts that one piece each carries.
func split(key *record.Key, elements []record.Element) (parts [][]record.Element) {
	for len(elements) > 0 {
		n := 0
		for size := 0; n < len(elements) && size < pieceSize; n++ {
			if size += elements[n].Size(); elements[n].Deadline != 0 {
				size += len(key.Name) // a deadline takes a command of its own
			}
		}
		parts, elements = append(parts, elements[:n]), elements[n:]
	}
	return parts
}
