package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/base/double"
)

const instantLayout = "2006-01-02T15:04:05.000Z07:00"

type dumpInspectCommand struct {
	File rawName `arg:"" help:"The dump, or - for standard input."`
	List bool    `xor:"form" help:"Print a line for each key: its type, namespace and name."`
	JSON bool    `xor:"form" help:"Print the keys with their values and deadlines, as JSON Lines."`
}

func (c *dumpInspectCommand) Run(out *console) (err error) {
	file := os.Stdin
	if c.File != "-" {
		if file, err = os.Open(string(c.File)); err != nil {
			return err
		}
		defer file.Close()
	}
	switch {
	case c.List:
		err = printEntries(out.results, file, listEntry)
	case c.JSON:
		err = printEntries(out.results, file, printEntry)
	default:
		err = printVerdict(out, file)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	return nil
}

func printVerdict(out *console, file *os.File) error {
	line := newProgressLine(out)
	s, err := dump.Verify(&watchedFile{File: file, line: line})
	if line.erase(); err != nil {
		return err
	}
	return out.print("The dump is whole.",
		"instant     "+instantOf(s.At),
		"selection   "+s.Selection.String(),
		"contents    "+many(s.Keys, "key")+", with "+many(s.Elements, "element"),
		"size        "+sizeOf(s.Size))
}

func instantOf(at time.Time) string { return at.UTC().Format(instantLayout) }

func printEntries(w io.Writer, file io.Reader, printOne func(io.Writer, dump.Entry) error) error {
	r, err := dump.NewReader(file)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for e, err := range r.Entries() {
		if err == nil {
			err = printOne(out, e)
		}
		if err != nil {
			return cmp.Or(err, out.Flush())
		}
	}
	return out.Flush()
}

func listEntry(w io.Writer, e dump.Entry) (err error) {
	if !e.Continued {
		_, err = fmt.Fprintf(w, "%v\t%q\t%q\n", e.Type, e.Namespace, e.Key)
	}
	return err
}

type entryLine struct {
	Namespace jsonText      `json:"namespace"`
	Key       jsonText      `json:"key"`
	Type      string        `json:"type"`
	Deadline  int64         `json:"deadline_ms,omitempty"`
	Buckets   int           `json:"buckets,omitempty"`
	Continued bool          `json:"continued,omitempty"`
	Value     *jsonText     `json:"value,omitempty"`
	Elements  []elementItem `json:"elements,omitzero"`
}

type elementItem struct {
	Name     *jsonText `json:"name,omitempty"`
	Value    *jsonText `json:"value,omitempty"`
	Score    string    `json:"score,omitempty"` // since no JSON number is infinite
	Deadline int64     `json:"deadline_ms,omitempty"`
}

func printEntry(w io.Writer, e dump.Entry) error {
	line := entryLine{
		Namespace: jsonText(e.Namespace), Key: jsonText(e.Key), Type: e.Type.String(),
		Deadline: e.Deadline, Buckets: e.Buckets, Continued: e.Continued,
	}
	if e.Type == dump.Atom {
		line.Value = new(jsonText(e.Value))
	} else {
		line.Elements = make([]elementItem, len(e.Elements))
	}
	for i, element := range e.Elements {
		item := &line.Elements[i]
		if item.Deadline = element.Deadline; e.Type != dump.List {
			item.Name = new(jsonText(element.Name))
		}
		if e.Type == dump.Dict || e.Type == dump.List {
			item.Value = new(jsonText(element.Value))
		}
		if e.Type == dump.SortedSet {
			item.Score = string(double.Append(nil, element.Score))
		}
	}
	return json.NewEncoder(w).Encode(line)
}

// A jsonText is a string if that keeps its bytes and is safe on a terminal, and otherwise
// an object with "base64".
type jsonText string

func (t jsonText) MarshalJSON() ([]byte, error) {
	// JSON escapes what is below a space, and no other control.
	unsafe := func(r rune) bool { return r >= ' ' && !strconv.IsGraphic(r) }
	if text := string(t); utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return json.Marshal(text)
	}
	return json.Marshal(map[string][]byte{"base64": []byte(t)})
}
