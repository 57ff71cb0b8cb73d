package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/dump"
)

type restoreCommand struct {
	File rawName `arg:"" help:"The dump."`
	selectionFlags
	Into    rawName `placeholder:"NAME" help:"Write to this namespace. The selected keys must all come from one."`
	Replace bool    `help:"Overwrite keys that exist. Default: leave them as they are."`
	remote
}

func (c *restoreCommand) Help() string {
	return "The whole file is verified first. The restore itself is not atomic: other clients see the keys arrive, " +
		"and one that fails leaves some of them."
}

type restoredKeys struct {
	Total    int64 `json:"total"`
	Restored int64 `json:"restored"`
	Existing int64 `json:"existing"`
	Expired  int64 `json:"expired"`
}

func (c *restoreCommand) Run(ctx context.Context, out *console) error {
	opened, err := os.Open(string(c.File))
	if err != nil {
		return err
	}
	defer opened.Close()
	conn, err := c.dial(ctx)
	if err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	defer conn.Close()

	line := newProgressLine(out)
	file := &watchedFile{File: opened, line: line}
	done, err := dump.Restore(ctx, conn.Client(), file, dump.RestoreOptions{
		Selection: c.selection(), Into: string(c.Into), Replace: c.Replace,
		Progress: func(p dump.Progress) {
			file.line = nil
			line.show(fmt.Sprintf("Restoring: %s of %s", humanize.Comma(p.Restored+p.Existing+p.Expired), many(p.Total, "key")))
		},
	})
	line.erase()
	switch incomplete, failedMidway := errors.AsType[*dump.IncompleteError](err); {
	case failedMidway:
		out.note("%s", describeRestore(done))
		return c.howToResume(out, incomplete)
	case err != nil:
		return fmt.Errorf("nothing was restored from %s: %w", c.File, err)
	case done.Total == 0 && c.selection() != (dump.Selection{}):
		return fmt.Errorf("%s has nothing for %v", c.File, c.selection())
	case c.JSON:
		return printJSON(out, restoredKeys(done))
	default:
		return out.print(describeRestore(done))
	}
}

func describeRestore(p dump.Progress) string {
	return fmt.Sprintf("Restored %s of %s; %s existed and %s had expired.",
		humanize.Comma(p.Restored), many(p.Total, "key"), humanize.Comma(p.Existing), humanize.Comma(p.Expired))
}

func (c *restoreCommand) howToResume(out *console, incomplete *dump.IncompleteError) error {
	for _, key := range incomplete.Unfinished {
		out.note("May be half written: %v.", key)
	}
	if c.Replace || len(incomplete.Unfinished) == 0 {
		return fmt.Errorf("%w; to resume, run the same command again", incomplete)
	}
	return fmt.Errorf("%w; to resume, restore each key above with --key and --replace, and then run the same command again", incomplete)
}
