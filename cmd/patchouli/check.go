package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/linearizability"
)

// A script must be able to tell a store that is wrong from a check that proved nothing.
const (
	exitNotLinearizable = exitFailure
	exitBadHistory      = exitUsage
	exitUndecided       = 3
)

type checkCommand struct {
	File        string         `arg:"" help:"The history, as JSON lines; - for standard input."`
	HTML        string         `placeholder:"FILE" help:"Where to write a picture of the keys that fail."`
	Skew        *time.Duration `placeholder:"DURATION" help:"How early or late something may expire. Default: as in the file, or 0."`
	ClocksWrong *bool          `negatable:"" help:"Let anything with a deadline expire at any time. Default: as in the file, or no."`
	MaxSteps    *int           `placeholder:"N" help:"When to give up on one set of connected keys. Default: as in the file, or about two million."`
}

func (c *checkCommand) Help() string {
	return "Exits with 0 if the history is linearizable, 1 if it is not, 2 if the file is bad, and 3 if the check could not decide."
}

func (c *checkCommand) Validate() error {
	if c.Skew != nil && *c.Skew < 0 || c.MaxSteps != nil && *c.MaxSteps < 0 {
		return errors.New("--skew and --max-steps cannot be negative")
	}
	return nil
}

func (c *checkCommand) Run(out *console) error {
	if code, err := c.check(out, os.Stdin); err != nil {
		return exitError{err, code}
	}
	return nil
}

// check prints the verdict. Unless that is a pass, it returns an exit code and the reason.
func (c *checkCommand) check(out *console, stdin *os.File) (int, error) {
	history, opts, err := c.read(stdin)
	if err != nil {
		return exitBadHistory, err
	}
	override(&opts.Skew, c.Skew)
	override(&opts.ClocksWrong, c.ClocksWrong)
	override(&opts.MaxSteps, c.MaxSteps)

	failure := linearizability.Check(history, opts)
	if failure == nil {
		if !slices.ContainsFunc(history, func(op linearizability.Operation) bool { return op.Outcome == linearizability.Answered }) {
			return exitUndecided, errors.New("no operation was answered, so any store would pass")
		}
		if err := out.print("linearizable: " + tally(history)); err != nil {
			return exitUndecided, err
		}
		return 0, nil
	}
	code, reason := classify(failure, history, opts)
	if code != exitNotLinearizable {
		failure = fmt.Errorf("undecided: as it stands, the %w", failure)
	}
	// The verdict stands even if it cannot be shown.
	if err := errors.Join(out.print(strings.Split(failure.Error(), "\n")...), c.draw(history, opts)); err != nil {
		out.note("patchouli: %v", err)
	}
	return code, reason
}

func (c *checkCommand) read(stdin *os.File) (history []linearizability.Operation, opts linearizability.Options, err error) {
	file, name := stdin, "standard input"
	if c.File != "-" {
		if file, err = os.Open(c.File); err != nil {
			return nil, opts, err
		}
		defer file.Close()
		name = c.File
	}
	if isAt(file, c.HTML) {
		return nil, opts, errors.New("--html names the history itself")
	}
	if history, opts, err = linearizability.ReadHistory(file); err != nil {
		return nil, opts, fmt.Errorf("%s: %w", name, err)
	}
	if len(history) == 0 { // more likely a broken recorder than a good store
		return nil, opts, fmt.Errorf("%s has no operations", name)
	}
	return history, opts, nil
}

func isAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	named, pathErr := os.Stat(path)
	return err == nil && pathErr == nil && os.SameFile(opened, named)
}

func override[T time.Duration | bool | int](option, flag *T) {
	if flag != nil {
		*option = *flag
	}
}

func classify(failure error, history []linearizability.Operation, opts linearizability.Options) (code int, reason error) {
	if errors.Is(failure, linearizability.ErrExhausted) {
		return exitUndecided, errors.New("the search gave up; raise --max-steps, or record fewer concurrent writes to connected keys")
	}
	// Where times are missing no time passes, so a key that rightly expired looks lost.
	untimed := slices.IndexFunc(history, func(op linearizability.Operation) bool {
		return op.Outcome != linearizability.NotApplied && op.CallTime.IsZero()
	})
	if untimed >= 0 && !opts.ClocksWrong {
		opts.ClocksWrong = true
		if !errors.Is(linearizability.Check(history, opts), linearizability.ErrNotLinearizable) {
			return exitUndecided, fmt.Errorf(`expiry may explain the history, but operation #%d has no "call_time"; record times, or give --clocks-wrong`, untimed)
		}
	}
	return exitNotLinearizable, linearizability.ErrNotLinearizable
}

func (c *checkCommand) draw(history []linearizability.Operation, opts linearizability.Options) error {
	if c.HTML == "" {
		return nil
	}
	var page bytes.Buffer
	if err := linearizability.Visualize(&page, history, opts); err != nil {
		return err
	}
	return os.WriteFile(c.HTML, page.Bytes(), 0o666)
}

func tally(history []linearizability.Operation) string {
	counts := map[linearizability.Outcome]int{}
	for _, op := range history {
		counts[op.Outcome]++
	}
	return fmt.Sprintf("%d answered, %d not applied, %d unknown",
		counts[linearizability.Answered], counts[linearizability.NotApplied], counts[linearizability.Unknown])
}
