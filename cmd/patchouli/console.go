package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A console is where a command writes.
type console struct {
	results, notes io.Writer
	// terminal says that a line of notes can be written over.
	terminal bool
}

func standardConsole() *console {
	info, err := os.Stderr.Stat()
	terminal := err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("TERM") != "dumb"
	return &console{results: os.Stdout, notes: &stderr, terminal: terminal}
}

// print writes lines of results.
func (c *console) print(lines ...string) error {
	var out bytes.Buffer
	for _, line := range lines {
		fmt.Fprintln(&out, printable(line))
	}
	_, err := out.WriteTo(c.results)
	return err
}

func (c *console) note(format string, args ...any) {
	fmt.Fprintln(c.notes, printable(fmt.Sprintf(format, args...)))
}

func printJSON[T any](c *console, value T) error {
	encoder := json.NewEncoder(c.results)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printable escapes line breaks and terminal controls in text from elsewhere.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// printTable prints a blank line and the table, unless it has no rows.
func printTable(w io.Writer, heading string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	const gap = 3
	table := tabwriter.NewWriter(w, 0, 0, gap, ' ', 0)
	defer table.Flush()
	fmt.Fprint(table, "\n", heading, "\n")
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
}
