package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9/logging"

	"github.com/patchouli/patchouli/internal/tool/importer"
)

const (
	exitOmitted   = 3
	exitDifferent = 4

	importPatience = time.Minute
)

type importCommand struct {
	sourceFlags
	DB         databaseMap `name:"db" placeholder:"DB[=NAMESPACE]" help:"Import this database, into this namespace. May be repeated. Default: each into the namespace of its own name."`
	Include    prefixes    `placeholder:"PREFIX" help:"Only the keys that begin so. May be repeated."`
	Exclude    prefixes    `placeholder:"PREFIX" help:"Not the keys that begin so. May be repeated."`
	Replace    bool        `xor:"existing,sharing" help:"Allow keys in the target, and overwrite those that the source has too."`
	Mirror     bool        `xor:"existing" help:"Allow keys in the target, and also DELETE the selected ones that the source lacks."`
	Follow     bool        `xor:"sharing,writing" help:"Go on applying changes until Ctrl-C or SIGTERM, which is the cut-over."`
	VerifyOnly bool        `xor:"writing,verifying" help:"Only compare the two sides."`
	NoVerify   bool        `xor:"verifying" help:"Do not compare the two sides at the end."`
	Rate       quantity    `placeholder:"N" help:"The most keys to read in a second."`
	Bandwidth  byteSize    `placeholder:"SIZE" help:"The most data to read in a second."`
	remote
}

func (c *importCommand) Help() string {
	return "It refuses a namespace that already has selected keys, unless told what to do with them. " +
		"It exits with 3 if something could not be carried, and with 4 if the two sides differ, and lists either."
}

func (c *importCommand) Validate() error {
	if c.Follow && c.RDB != "" {
		return errors.New("--follow needs a running source, not --rdb")
	}
	return nil
}

func (c *importCommand) options(view *importView) (importer.Options, error) {
	options := importer.Options{
		File:      string(c.RDB),
		Selection: importer.Selection{Include: c.Include, Exclude: c.Exclude, Namespaces: c.DB},
		KeyRate:   int(c.Rate), ByteRate: int(min(c.Bandwidth, math.MaxInt32)),
		Patience: importPatience, Notice: view.note,
	}
	switch {
	case c.Replace:
		options.Existing = importer.Replace
	case c.Mirror:
		options.Existing = importer.Mirror
	}
	var err error
	options.Server, err = c.server()
	return options, err
}

func (c *importCommand) Run(ctx context.Context, out *console) error {
	logging.Disable() // the library would repeat on standard error what it returns
	view := &importView{out: out, line: newProgressLine(out)}
	options, err := c.options(view)
	if err != nil {
		return exitError{err, exitUsage}
	}
	conn, err := c.dial(ctx)
	if err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	defer conn.Close()
	im, err := importer.Open(ctx, conn.Client(), options)
	if err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	defer im.Close()

	stop := view.watch(im)
	err = c.carryOut(ctx, im, view)
	stop()
	if err != nil {
		return c.explainFailure(out, im.Report(), err)
	}
	return c.conclude(out, im.Report())
}

func (c *importCommand) carryOut(ctx context.Context, im *importer.Import, view *importView) (err error) {
	switch {
	case c.Follow:
		cutOver := ctx
		ctx = context.WithoutCancel(ctx)
		defer context.AfterFunc(cutOver, func() { view.note("Finishing. A second signal would stop at once.") })()
		err = im.Follow(ctx, cutOver, func() {
			view.note("Caught up, and following. To cut over, stop the source's writers and then press Ctrl-C or send SIGTERM.")
		})
	case !c.VerifyOnly:
		err = im.Copy(ctx)
	}
	if err != nil || c.NoVerify {
		return err
	}
	return im.Verify(ctx)
}

func (c *importCommand) explainFailure(out *console, report importer.Report, err error) error {
	for _, f := range report.Omitted.Listed {
		out.note("Not carried: %v.", f)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	switch {
	case errors.Is(err, importer.ErrOccupied) && !report.Touched:
		return fmt.Errorf("nothing was imported: %w; choose another with --db, or see --replace and --mirror", err)
	case errors.Is(err, importer.ErrOccupied):
		return fmt.Errorf("%w, and the source has begun to use that database; the import is not complete: to resume, name the databases with --db, and add --mirror", err)
	case !report.Touched:
		return fmt.Errorf("%w; the target was not changed", err)
	case errors.Is(err, importer.ErrSourceLost):
		return fmt.Errorf("%w; the target keeps what it had", err)
	case c.Replace || c.Mirror:
		return fmt.Errorf("%w; the import is not complete: to resume, run the same command again", err)
	default:
		return fmt.Errorf("%w; the import is not complete: to resume, run the same command with --mirror", err)
	}
}

type importedKeys struct {
	Read          int64           `json:"read"`
	Written       int64           `json:"written"`
	Deleted       int64           `json:"deleted"`
	Verified      bool            `json:"verified"`
	Omitted       []importFinding `json:"omitted"`
	MoreOmitted   int64           `json:"more_omitted"`
	Different     []importFinding `json:"different"`
	MoreDifferent int64           `json:"more_different"`
}

type importFinding struct {
	DB     jsonText  `json:"db,omitempty"`
	Key    *jsonText `json:"key,omitempty"`
	Reason string    `json:"reason"`
}

func importFindings(found importer.Findings) []importFinding {
	all := []importFinding{}
	for _, f := range found.Listed {
		finding := importFinding{DB: jsonText(f.DB), Reason: f.Reason}
		if f.DB != "" {
			finding.Key = new(jsonText(f.Key))
		}
		all = append(all, finding)
	}
	return all
}

func (c *importCommand) conclude(out *console, r importer.Report) (err error) {
	omitted, different := r.Omitted.Count(), r.Different.Count()
	if c.JSON {
		err = printJSON(out, importedKeys{
			Read: r.Read, Written: r.Written, Deleted: r.Deleted, Verified: !c.NoVerify && different == 0,
			Omitted: importFindings(r.Omitted), MoreOmitted: r.Omitted.More,
			Different: importFindings(r.Different), MoreDifferent: r.Different.More,
		})
	} else {
		err = out.print(c.describe(r)...)
	}
	switch {
	case err != nil:
		return err
	case different > 0:
		return exitError{fmt.Errorf("the two sides differ in %s; is either still being written to?", many(different, "key")), exitDifferent}
	case omitted > 0:
		return exitError{fmt.Errorf("%s could not be carried", many(omitted, "item")), exitOmitted}
	default:
		return nil
	}
}

func (c *importCommand) describe(r importer.Report) (lines []string) {
	for _, f := range r.Omitted.Listed {
		lines = append(lines, fmt.Sprintf("Not carried: %v.", f))
	}
	for _, f := range r.Different.Listed {
		lines = append(lines, fmt.Sprintf("Differs: %v.", f))
	}
	var summary []string
	if !c.VerifyOnly {
		summary = append(summary, fmt.Sprintf("Wrote %s and deleted %s.", many(r.Written, "key"), humanize.Comma(r.Deleted)))
	}
	if !c.NoVerify {
		summary = append(summary, fmt.Sprintf("Compared %s and found %s.", many(r.Read, "key"), many(r.Different.Count(), "difference")))
	}
	return append(lines, strings.Join(summary, " "))
}

// An importView shows progress and notices, which come from different goroutines.
type importView struct {
	mu   sync.Mutex
	out  *console
	line *progressLine
}

func (v *importView) note(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.line.erase()
	v.out.note("%s", text)
}

// watch shows progress by the clock, so that the lag is seen to grow while the import waits.
func (v *importView) watch(im *importer.Import) (stop func()) {
	stopped := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(terminalProgressInterval):
				v.mu.Lock()
				v.line.show(describeProgress(im.Progress(), time.Now()))
				v.mu.Unlock()
			}
		}
	})
	return func() {
		close(stopped)
		watcher.Wait()
		v.mu.Lock()
		defer v.mu.Unlock()
		v.line.erase()
	}
}

func describeProgress(p importer.Progress, now time.Time) string {
	read := fmt.Sprintf("%s of up to %s", humanize.Comma(p.Read), many(max(p.Total, p.Read), "key"))
	changes := fmt.Sprintf("%s written, %s deleted", humanize.Comma(p.Written), humanize.Comma(p.Deleted))
	switch p.Phase {
	case importer.Following:
		return fmt.Sprintf("Following: %.1f s behind; %s", now.Sub(p.CurrentAt).Seconds(), changes)
	case importer.Verifying:
		return "Verifying: " + read
	default:
		return fmt.Sprintf("Copying: %s; %s", read, changes)
	}
}
