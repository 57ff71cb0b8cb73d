package importer

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

const (
	// A collection is read in pages of about this many bytes, and at most this many elements.
	pageSize     = 1 << 20
	pageElements = 4096
	// probeElements is the first page of a large collection, which shows the size of its elements.
	probeElements = 4
	// guessedSize stands in for a key's size where the server will not tell it.
	guessedSize = 64 << 10
	// ttlLeeway is how far a deadline may be off if it is worked out from a TTL.
	ttlLeeway = 2 * time.Second
	// noSuch is the TTL or deadline of what does not exist.
	noSuch = -2
)

// A reader reads whole keys with ordinary commands, none of which holds a server up for long.
// What it gives for a key that changes meanwhile may be a mix of its states.
type reader struct {
	store store
	pacer pacer
	// lacks has the optional commands that the server does not know.
	lacks map[string]bool
}

func newReader(s store, p pacer) *reader {
	return &reader{store: s, pacer: p, lacks: map[string]bool{}}
}

// A reading is a key on its way.
type reading struct {
	*record.Key
	estimate int64
	cursor   string
	count    int // of elements to ask for
	done     bool
	// retyped says that the key has changed its type, and must be read again.
	retyped bool
}

// read visits the named keys in rounds, the absent ones too.
func (r *reader) read(ctx context.Context, db string, names []string, visit func([]*record.Key) error) error {
	maxKeys, maxSize := r.pacer.round()
	for len(names) > 0 {
		n := min(len(names), maxKeys)
		pending, err := r.begin(ctx, db, names[:n])
		if err != nil {
			return err
		}
		names = slices.Clip(names[n:])
		for len(pending) > 0 {
			n, size := 1, pending[0].estimate
			for ; n < len(pending) && size+pending[n].estimate <= maxSize; n++ {
				size += pending[n].estimate
			}
			keys, retyped, err := r.complete(ctx, db, pending[:n])
			if err == nil {
				err = visit(keys)
			}
			if err != nil {
				return err
			}
			clear(pending[:n]) // so that only one round is in memory
			pending, names = pending[n:], append(names, retyped...)
		}
	}
	return nil
}

// types returns what each key holds.
func (r *reader) types(ctx context.Context, db string, names []string) ([]record.Type, error) {
	if err := r.pacer.charge(ctx, len(names), 0); err != nil {
		return nil, err
	}
	commands := make([]command, len(names))
	for i, name := range names {
		commands[i] = command{"TYPE", name}
	}
	answers, err := r.store.must(ctx, db, commands...)
	types := make([]record.Type, len(answers))
	for i, a := range answers {
		types[i] = record.Type(a.Text)
	}
	return types, err
}

// begin learns the keys' types and sizes.
func (r *reader) begin(ctx context.Context, db string, names []string) ([]*reading, error) {
	types, err := r.types(ctx, db, names)
	if err != nil {
		return nil, err
	}
	all := make([]*reading, len(names))
	var sizes, lengths questions
	for i, name := range names {
		k := &reading{Key: record.New(name, types[i]), cursor: firstCursor, count: pageElements}
		if all[i] = k; !k.live() {
			continue
		}
		k.estimate = guessedSize
		sizes.addOptional(command{"MEMORY", "USAGE", name}, func(size client.Reply) error {
			if k.estimate = size.Int; size.Int > pageSize {
				k.count = probeElements
			}
			if k.Type == record.Atom && size.Int > request.MaxValueSize {
				lengths.add(k, command{"STRLEN", name}, func(length client.Reply) error {
					k.Admits(length.Int)
					return nil
				})
			}
			return nil
		})
	}
	if err := r.ask(ctx, db, sizes); err != nil {
		return nil, err
	}
	return all, r.ask(ctx, db, lengths)
}

// live reports whether there is anything to read.
func (k *reading) live() bool { return k.Type != record.None && k.Obstacle == "" && !k.retyped }

func (k *reading) vanish() { k.Key = record.New(k.Name, record.None) }

// complete reads the keys' content, a page of each at a time, and then their deadlines.
func (r *reader) complete(ctx context.Context, db string, round []*reading) (keys []*record.Key, retyped []string, err error) {
	for {
		var pages, deadlines questions
		var bytes int64
		for _, k := range round {
			if k.live() && !k.done {
				pages.add(k, k.nextPage(), func(page client.Reply) error {
					from, before := len(k.Elements), k.Size()
					err := k.takePage(page)
					bytes += max(k.Size()-before, 0)
					if from < len(k.Elements) {
						k.count = int(min(max(int64(len(k.Elements)-from)*pageSize/(k.Size()-before), 1), pageElements))
						deadlines.addElementDeadlines(k, from)
					}
					return err
				})
			}
		}
		if len(pages) == 0 {
			break
		}
		if err := r.ask(ctx, db, pages); err != nil {
			return nil, nil, err
		}
		if err := r.ask(ctx, db, deadlines); err != nil {
			return nil, nil, err
		}
		if err := r.pacer.charge(ctx, 0, bytes); err != nil {
			return nil, nil, err
		}
	}
	if err := r.readProperties(ctx, db, round); err != nil {
		return nil, nil, err
	}
	for _, k := range round {
		if k.retyped {
			retyped = append(retyped, k.Name)
			continue
		}
		k.Elements = slices.DeleteFunc(k.Elements, func(e record.Element) bool { return e.Deadline == noSuch })
		k.Seal()
		keys = append(keys, k.Key)
	}
	return keys, retyped, nil
}

var scanCommands = map[record.Type]string{record.Dict: "HSCAN", record.Set: "SSCAN", record.SortedSet: "ZSCAN"}

func (k *reading) nextPage() command {
	switch k.Type {
	case record.Atom:
		return command{"GET", k.Name}
	case record.List:
		return command{"LRANGE", k.Name, strconv.Itoa(len(k.Elements)), strconv.Itoa(len(k.Elements) + k.count - 1)}
	default:
		return command{scanCommands[k.Type], k.Name, k.cursor, "COUNT", strconv.Itoa(k.count)}
	}
}

func (k *reading) takePage(page client.Reply) error {
	switch k.Type {
	case record.Atom:
		k.done = true
		if k.SetValue(page.Text); page.Kind == client.KindNull {
			k.vanish()
		}
		return nil
	case record.List:
		k.done = len(page.Items) < k.count
		for _, item := range page.Items {
			k.Add(record.Element{Value: item.Text})
		}
		return nil
	default:
		cursor, items, err := scanPage(page)
		if err != nil {
			return err
		}
		k.cursor, k.done = cursor, cursor == firstCursor
		return k.addScanned(items)
	}
}

func (k *reading) addScanned(items []client.Reply) error {
	if k.Type == record.Set {
		for _, item := range items {
			k.Add(record.Element{Name: item.Text})
		}
		return nil
	}
	for ; len(items) >= 2; items = items[2:] {
		e := record.Element{Name: items[0].Text, Value: items[1].Text}
		if k.Type == record.SortedSet {
			score, err := strconv.ParseFloat(e.Value, 64)
			if err != nil {
				return fmt.Errorf("%s has the score %s", quote(k.Name), quote(e.Value))
			}
			e.Value, e.Score = "", score
		}
		k.Add(e)
	}
	return nil
}

// addElementDeadlines asks for the deadlines of the key's elements, from that one on.
func (q *questions) addElementDeadlines(k *reading, from int) {
	words, expire := elementDeadlineWords[k.Type]
	if !expire {
		return
	}
	page := k.Elements[from:]
	c := command{words.read, k.Name, words.keyword, strconv.Itoa(len(page))}
	for _, e := range page {
		c = append(c, e.Name)
	}
	q.addIfKnown(k, c, func(deadlines client.Reply) error {
		for i := range page {
			// Some servers answer for a key that is gone with a null.
			if page[i].Deadline = noSuch; i < len(deadlines.Items) && deadlines.Items[i].Int != noSuch {
				page[i].Deadline = max(deadlines.Items[i].Int, 0)
			}
		}
		return nil
	})
}

func (r *reader) readProperties(ctx context.Context, db string, round []*reading) error {
	const readDeadline = "PEXPIRETIME" // new in Redis 7
	byTTL, now := r.lacks[readDeadline], time.Now().UnixMilli()
	var properties questions
	for _, k := range round {
		if !k.live() {
			continue
		}
		if k.Type == record.Dict || k.Type == record.Set {
			properties.addIfKnown(k, command{"BUCKETS", k.Name}, func(buckets client.Reply) error {
				k.Buckets = int(buckets.Int)
				return nil
			})
		}
		take := func(when client.Reply) error {
			switch {
			case when.Int == noSuch:
				k.vanish()
			case when.Int >= 0 && byTTL:
				k.Deadline, k.Leeway = now+when.Int, ttlLeeway.Milliseconds()
			case when.Int >= 0:
				k.Deadline = when.Int
			}
			return nil
		}
		if byTTL {
			properties.add(k, command{"PTTL", k.Name}, take)
		} else {
			properties.addIfKnown(k, command{readDeadline, k.Name}, take)
		}
	}
	if err := r.ask(ctx, db, properties); err != nil || r.lacks[readDeadline] == byTTL {
		return err
	}
	return r.readProperties(ctx, db, round)
}

// A question is a command, and what to do with its reply.
type question struct {
	command
	about *reading
	take  func(client.Reply) error
	// excused reports whether a refusal only means that the command should not be sent again.
	excused func(answer) bool
}

type questions []question

func (q *questions) add(about *reading, c command, take func(client.Reply) error) {
	*q = append(*q, question{c, about, take, func(answer) bool { return false }})
}

// addIfKnown is for what a server cannot hold unless it knows the command.
func (q *questions) addIfKnown(about *reading, c command, take func(client.Reply) error) {
	*q = append(*q, question{c, about, take, answer.unknownCommand})
}

// addOptional is for what reading can do without.
func (q *questions) addOptional(c command, take func(client.Reply) error) {
	*q = append(*q, question{c, nil, take, func(answer) bool { return true }})
}

func (r *reader) ask(ctx context.Context, db string, all questions) error {
	all = slices.DeleteFunc(all, func(q question) bool { return r.lacks[q.command[0]] })
	commands := make([]command, len(all))
	for i, q := range all {
		commands[i] = q.command
	}
	answers, err := r.store(ctx, db, commands)
	for i := 0; err == nil && i < len(answers); i++ {
		switch q, a := all[i], answers[i]; {
		case a.refusal == "":
			err = q.take(a.Reply)
		case q.excused(a):
			r.lacks[q.command[0]] = true
		case strings.HasPrefix(a.refusal, "WRONGTYPE"):
			q.about.retyped = true
		case q.command[0] == "LRANGE" && q.about.count > 1: // its items may have outgrown a reply
			q.about.count = 1
		default:
			err = fmt.Errorf("reading %s: %w", quote(q.about.Name), a.err(q.command))
		}
	}
	return err
}
