package main

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

const (
	terminalProgressInterval = 100 * time.Millisecond
	logProgressInterval      = 5 * time.Second
)

// A progressLine shows how far a long transfer has got. A short one shows nothing.
type progressLine struct {
	out     *console
	shownAt time.Time
	shown   bool
}

func newProgressLine(out *console) *progressLine { return &progressLine{out: out, shownAt: time.Now()} }

func (p *progressLine) show(line string) {
	switch since := time.Since(p.shownAt); {
	case p.out.terminal && since >= terminalProgressInterval:
		fmt.Fprint(p.out.notes, clearLine, line)
	case since >= logProgressInterval:
		fmt.Fprintln(p.out.notes, line)
	default:
		return
	}
	p.shownAt, p.shown = time.Now(), true
}

func (p *progressLine) erase() {
	if p.out.terminal && p.shown {
		fmt.Fprint(p.out.notes, clearLine)
	}
}

// A watchedFile shows how much of it has been verified, until line is nil.
type watchedFile struct {
	*os.File
	line *progressLine
	read int64
}

func (f *watchedFile) Read(b []byte) (int, error) {
	n, err := f.File.Read(b)
	if f.read += int64(n); f.line != nil {
		f.line.show("Verified " + sizeOf(f.read))
	}
	return n, err
}

func sizeOf(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func many(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}
