package sim

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pageSource)) })

// Save runs opts again and writes two files: stem.json, which [Load] reads, and stem.html,
// a timeline of nodes, leaders and faults beside a picture of the history that failed.
func Save(stem string, opts Options) error {
	opts.Trace = nil
	result, c := run(opts)
	if c == nil {
		return result.Err
	}
	opts.Script = &result.Script
	p := c.page(result)
	text, err := opts.encode(firstLine(p.Error))
	var html bytes.Buffer
	if err := errors.Join(err, pageTemplate().Execute(&html, p), os.MkdirAll(filepath.Dir(stem), 0o750)); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(stem+".json", text, 0o600), os.WriteFile(stem+".html", html.Bytes(), 0o600))
}

type page struct {
	Seed         uint64
	Check, Error string
	Faults, Ops  int
	Sections     []section
	Ticks        []bar
	// Healed is the time after the faults.
	Healed bar
	// Picture is a whole page of its own.
	Picture string
}

type section struct {
	Name  string
	Lanes []lane
}

type lane struct {
	Name string
	Bars []bar
}

// A bar is placed in percent of the timeline.
type bar struct {
	Left, Width float64
	Label, When string
}

func (c *cluster) page(result Result) page {
	p := page{Seed: c.scenario.seed, Check: result.Check, Faults: len(c.scenario.faults), Ops: result.Ops}
	if result.Err != nil {
		p.Error = c.failure.Error()
	}
	var picture strings.Builder
	if result.Check == checkHistory && c.subject.draw(&picture) == nil {
		p.Picture = picture.String()
	}

	// A long wait for a recovery would squeeze the faults into a corner.
	end := max(min(c.now, c.scenario.duration*5/4+2*time.Second), time.Millisecond)
	place := func(s span) bar {
		from, until := min(s.from, end), min(s.until, end)
		when := fmt.Sprintf("%v to %v", s.from.Round(time.Millisecond), min(s.until, c.now).Round(time.Millisecond))
		return bar{100 * from.Seconds() / end.Seconds(), 100 * (until - from).Seconds() / end.Seconds(), s.label, when}
	}
	lanes := func(spans []span) (all []lane) {
		for _, s := range slices.SortedStableFunc(slices.Values(spans), func(a, b span) int { return cmp.Compare(a.lane, b.lane) }) {
			if len(all) == 0 || all[len(all)-1].Name != s.lane {
				all = append(all, lane{Name: s.lane})
			}
			if last := &all[len(all)-1]; s.from < end {
				last.Bars = append(last.Bars, place(s))
			}
		}
		return all
	}
	var faults []lane
	for _, f := range c.timeline.faults {
		faults = append(faults, lane{f.label, []bar{place(span{from: f.from, until: f.until})}})
	}
	p.Sections = []section{{"running", lanes(c.timeline.boots)}, {"leaders", lanes(c.timeline.offices)}, {"faults", faults}}
	p.Healed = place(span{from: c.scenario.duration, until: end})

	step := time.Millisecond
	for i := 0; end/step > 8; i++ {
		step = step * [...]time.Duration{20, 25, 20}[i%3] / 10
	}
	for at := time.Duration(0); at < end; at += step {
		p.Ticks = append(p.Ticks, place(span{label: at.String(), from: at, until: at}))
	}
	return p
}
