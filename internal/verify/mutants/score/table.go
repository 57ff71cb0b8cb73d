package main

import (
	"fmt"
	"io"

	"github.com/patchouli/patchouli/internal/verify/mutants"
)

// A table prints each outcome as it comes, and keeps the score.
type table struct {
	w           io.Writer
	public, own tally
	apart       []mutants.Mutant
}

type tally struct {
	planted, caught, shrunk int
	within                  [len(milestones)]int
}

var milestones = [...]uint64{10, 100, 1000}

func newTable(w io.Writer) *table {
	t := &table{w: w}
	t.printf("| mechanism | what the edit does | caught | by which check | seeds | faults shrunk |\n| --- | --- | --- | --- | ---: | --- |\n")
	return t
}

// printf ignores errors: the exit status has the result too.
func (t *table) printf(format string, args ...any) { _, _ = fmt.Fprintf(t.w, format, args...) }

func (t *table) setApart(m mutants.Mutant) { t.apart = append(t.apart, m) }

func (t *table) add(m mutants.Mutant, o outcome) {
	t.printf("| %s | %s | %s | %s | %d | %v |\n", title(m), m.Does, o.fate, o.check, o.seeds, o.shrunk)
	if m.Seen == (mutants.Report{}) {
		t.own.add(o)
	} else {
		t.public.add(o)
	}
}

func title(m mutants.Mutant) string {
	if m.Seen == (mutants.Report{}) {
		return m.Name
	}
	return fmt.Sprintf("%s ([%s](%s))", m.Name, m.Seen.System, m.Seen.URL)
}

func (t *tally) add(o outcome) {
	if t.planted++; o.fate != caught {
		return
	}
	if t.caught++; o.shrunk != nil && o.shrunk.To <= fewFaults {
		t.shrunk++
	}
	for i, seeds := range milestones {
		if o.seeds <= seeds {
			t.within[i]++
		}
	}
}

// finish prints the score, and fails unless it is full.
func (t *table) finish() error {
	t.printf("\n| bugs | planted | caught |")
	for _, seeds := range milestones {
		t.printf(" within %d seeds |", seeds)
	}
	t.printf(" shrunk to %d faults or fewer |\n| --- | ---: | ---: | ---: | ---: | ---: | ---: |\n", fewFaults)
	t.printTally("from public reports", t.public)
	t.printTally("our own", t.own)
	if len(t.apart) > 0 {
		t.printf("\n| counted apart | why |\n| --- | --- |\n")
	}
	for _, m := range t.apart {
		t.printf("| %s | %s |\n", title(m), m.Apart)
	}
	if missed := t.public.planted + t.own.planted - t.public.caught - t.own.caught; missed > 0 {
		return fmt.Errorf("not caught: %d", missed)
	}
	return nil
}

func (t *table) printTally(name string, of tally) {
	t.printf("| %s | %d | %d |", name, of.planted, of.caught)
	for _, n := range of.within {
		t.printf(" %d |", n)
	}
	if *shrinking {
		t.printf(" %d", of.shrunk)
	}
	t.printf(" |\n")
}
