package sm

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/patchouli/patchouli/internal/base/double"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyevent"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

var errDerivedNames = failuref("ERR the keys that templates name exceed the limit of %d bytes", request.MaxShipped)

// A template of SORT names a value for each element: the element itself, or an atom or a
// dict's field whose key has the element in place of a star.
type template struct {
	itself, starred      bool
	before, after, field []byte
}

func parseTemplate(arg []byte) (t template) {
	t.itself = string(arg) == "#"
	t.before, t.after, t.starred = bytes.Cut(arg, []byte("*"))
	if after, field, _ := bytes.Cut(t.after, []byte("->")); len(field) > 0 {
		t.after, t.field = after, field
	}
	return t
}

// A sortQuery is the options of SORT.
type sortQuery struct {
	by                          template
	gets                        []template
	window                      window
	unsorted, descending, alpha bool
	storeAt                     int // a position among the arguments, or 0
}

func parseSort(args [][]byte, mayStore bool) (q sortQuery, err error) {
	q.by.itself, q.window = true, wholeWindow
	for i := 2; i < len(args) && err == nil; i++ {
		switch word, left := args[i], len(args)-1-i; {
		case isWord(word, "asc") || isWord(word, "desc"):
			q.descending = isWord(word, "desc")
		case isWord(word, "alpha"):
			q.alpha = true
		case isWord(word, "limit") && left >= 2:
			q.window, err = parseWindow(args[i+1], args[i+2])
			q.window.offset, i = max(q.window.offset, 0), i+2
		case isWord(word, "store") && left >= 1 && mayStore:
			i++
			q.storeAt = i
		case isWord(word, "by") && left >= 1:
			i++
			q.by = parseTemplate(args[i])
			q.unsorted = q.unsorted || !q.by.starred
		case isWord(word, "get") && left >= 1:
			i++
			q.gets = append(q.gets, parseTemplate(args[i]))
		default:
			err = errSyntax
		}
	}
	return q, err
}

// sortDestination returns the position of the key that SORT stores to, or 0.
func sortDestination(args [][]byte) int {
	q, _ := parseSort(args, true)
	return q.storeAt
}

func sortDerivesKeys(args [][]byte) bool {
	q, _ := parseSort(args, true)
	return q.by.starred && !q.unsorted || slices.ContainsFunc(q.gets, func(t template) bool { return t.starred })
}

// A sorter runs one SORT.
type sorter struct {
	*call
	sortQuery
	namesSize int  // of the keys that templates have named
	lacking   bool // whether the draft has yet to fetch one of them
}

// A lookedUp is a value, or the absence of one.
type lookedUp struct {
	value  []byte
	exists bool
}

func (s *sorter) lookUp(t template, element []byte) lookedUp {
	size := len(t.before) + len(element) + len(t.after)
	if !t.starred || size > request.MaxKeySize {
		if t.itself {
			return lookedUp{element, true}
		}
		return lookedUp{}
	}
	if s.namesSize += size + len(t.field); s.namesSize > request.MaxShipped {
		return lookedUp{}
	}
	k := keyspace.NewKey(s.namespace, slices.Concat(t.before, element, t.after))
	if t.field == nil {
		s.lacking = !s.view.Reach(k) || s.lacking
		r := s.view.Get(k)
		return lookedUp{r.Value, r.Type == keyspace.Atom}
	}
	s.lacking = !s.view.Reach(k, t.field) || s.lacking
	if dict, ok := s.view.Open(k, keyspace.Dict); ok {
		e, exists := dict.Get(t.field)
		return lookedUp{e.Value, exists}
	}
	return lookedUp{}
}

// arranged returns the elements in the window, in their order.
func (s *sorter) arranged() (elements [][]byte, err error) {
	t := s.view.Get(s.key(1)).Type
	if t == keyspace.Atom || t == keyspace.Dict {
		return nil, errWrongType
	}
	source, _ := s.view.Open(s.key(1), t)
	var all []keyspace.Element
	switch {
	case t == keyspace.Set:
		all = source.All()
		if slices.SortFunc(all, compareNames); s.unsorted {
			// A set has no order to reverse. Valkey gives it one to store it, or for a script.
			s.by, s.alpha, s.unsorted, s.descending = template{itself: true}, true, false, s.descending && (s.storeAt > 0 || s.scripting != nil)
		}
	case s.unsorted:
		all = source.Slice(s.window.of(source.Ranks(), s.descending), s.descending)
	default:
		all = source.Slice(source.Ranks(), false)
	}
	for _, e := range all {
		if t == keyspace.List {
			e.Name = e.Value
		}
		elements = append(elements, e.Name)
	}
	if s.unsorted {
		return elements, nil
	}
	shown := s.window.of(keyspace.Interval{To: len(elements)}, false)
	return elements[shown.From:shown.To], s.sort(elements)
}

func (s *sorter) sort(elements [][]byte) error {
	type weighed struct {
		element []byte
		weight  lookedUp
		number  float64
	}
	all, numeric, size := make([]weighed, len(elements)), true, 0
	for i, element := range elements {
		all[i] = weighed{element: element, weight: s.lookUp(s.by, element)}
		// A draft holds far less, but equal elements name the same weight.
		if size += len(all[i].weight.value); s.by.starred && size > maxRepeatedBytes {
			return errRepeatedBytes
		}
		if w := &all[i]; w.weight.exists && !s.alpha {
			var ok bool
			w.number, ok = double.Parse(w.weight.value)
			numeric = numeric && ok
		}
	}
	if !numeric {
		return failure("ERR One or more scores can't be converted into double")
	}
	slices.SortStableFunc(all, func(a, b weighed) int {
		if s.descending {
			a, b = b, a
		}
		if s.alpha {
			return cmp.Or(oneIf(a.weight.exists)-oneIf(b.weight.exists), bytes.Compare(a.weight.value, b.weight.value))
		}
		return cmp.Or(cmp.Compare(a.number, b.number), bytes.Compare(a.element, b.element))
	})
	for i := range all {
		elements[i] = all[i].element
	}
	return nil
}

// results returns what the templates of GET name for each element.
func (s *sorter) results(elements [][]byte) (values []lookedUp, err error) {
	gets, size := s.gets, 0
	if len(gets) == 0 {
		gets = []template{{itself: true}}
	}
	if len(elements)*(len(gets)-1) > maxRepeatedWork {
		return nil, errRepeatedWork
	}
	for _, element := range elements {
		for _, t := range gets {
			found := s.lookUp(t, element)
			values, size = append(values, found), size+len(found.value)
		}
	}
	switch {
	case s.namesSize > request.MaxShipped:
		return nil, errDerivedNames
	case len(s.gets) > 0 && !s.fits(size): // even to store, since one value may be named many times
		return nil, errReplyTooLarge
	default:
		return values, nil
	}
}

func sortKey(c *call) error {
	q, err := parseSort(c.args, c.Write)
	if err != nil {
		return err
	}
	s := sorter{call: c, sortQuery: q}
	elements, err := s.arranged()
	if err != nil {
		return err
	}
	if s.lacking {
		elements = nil // or it would fetch values for elements outside the window
	}
	values, err := s.results(elements)
	switch {
	case err != nil:
		return err
	case q.storeAt > 0:
		result := c.view.Create(c.key(q.storeAt), keyspace.List)
		for _, v := range values {
			result.Push(v.value, true)
		}
		c.storeResult(c.key(q.storeAt), &result, keyevent.List, "sortstore")
	default:
		c.header(reply.Array, len(values))
		for _, v := range values {
			c.bulkOrNull(v.value, v.exists)
		}
	}
	return nil
}
