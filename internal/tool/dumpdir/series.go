// Package dumpdir keeps dumps in a folder, where a file appears only when it is whole.
package dumpdir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/storage/vfs/osfs"
)

const (
	draftPattern = ".patchouli-*.partial"
	// A draft that is untouched for this long has lost its writer. Should that be wrong,
	// its dump fails, and no more.
	draftLife = time.Hour
)

// A Series is the dumps of one selection in one folder. Their files are named by the
// escaped selection and the instant, and only their owner may read them.
type Series struct {
	// Dir is made if need be. Empty means the working directory.
	Dir string
	// Label, if any, sets the series apart from others of the same selection.
	Label     string
	Selection dump.Selection
	// Keep is how many of the newest files Publish leaves. Zero means all.
	Keep int
}

// A Draft is a whole dump on disk that does not have its name yet.
type Draft struct {
	dump.Summary
	// Path is where Publish puts it.
	Path string

	series    Series
	temporary string
}

// Draft has write fill a hidden file, then syncs it and reads it back. Unless that shows a
// whole dump of the series' selection, it leaves no file. It first removes the drafts
// that were abandoned in the folder over an hour ago.
func (s Series) Draft(write func(io.Writer) error) (_ *Draft, err error) {
	if s.Keep < 0 {
		return nil, fmt.Errorf("the number of dumps to keep is negative: %d", s.Keep)
	}
	if err := s.Selection.Check(); err != nil {
		return nil, err
	}
	s.Dir = cmp.Or(s.Dir, ".")
	if err := osfs.MakeDir(s.Dir); err != nil {
		return nil, fmt.Errorf("dump folder %q: %w", s.Dir, err)
	}
	s.removeAbandoned()
	file, err := os.CreateTemp(s.Dir, draftPattern)
	if err != nil {
		return nil, err
	}
	d := &Draft{series: s, temporary: file.Name()}
	d.Summary, err = fill(file, write)
	if err = cmp.Or(err, file.Close()); err == nil && d.Selection != s.Selection {
		err = fmt.Errorf("the dump is of %v, not of %v", d.Selection, s.Selection)
	}
	if err != nil {
		d.Discard()
		return nil, err
	}
	d.Path = s.path(d.At)
	return d, nil
}

func fill(file *os.File, write func(io.Writer) error) (dump.Summary, error) {
	if err := write(file); err != nil {
		return dump.Summary{}, err
	}
	if err := file.Sync(); err != nil {
		return dump.Summary{}, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return dump.Summary{}, err
	}
	return dump.Verify(file)
}

func (s Series) path(at time.Time) string { return filepath.Join(s.Dir, fileName(s.stem(), at)) }

// removeAbandoned does what it can: a leftover is no reason to go without a dump.
func (s Series) removeAbandoned() {
	files, _ := os.ReadDir(s.Dir)
	for _, file := range files {
		if isDraft, _ := filepath.Match(draftPattern, file.Name()); !isDraft || !file.Type().IsRegular() {
			continue
		}
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > draftLife {
			_ = os.Remove(filepath.Join(s.Dir, file.Name()))
		}
	}
}

// Publish durably gives the draft its name, and only then removes the files of its series
// that are not to be kept. It replaces no file: if Path is taken, Path changes to that
// of the next free millisecond.
func (d *Draft) Publish() error {
	defer d.Discard()
	err := renameNew(d.temporary, d.Path)
	for at := d.At; errors.Is(err, fs.ErrExist); err = renameNew(d.temporary, d.Path) {
		at = at.Add(time.Millisecond)
		d.Path = d.series.path(at)
	}
	if err == nil {
		err = osfs.SyncDir(d.series.Dir)
	}
	if err != nil {
		return err
	}
	if err := d.series.prune(filepath.Base(d.Path)); err != nil {
		return fmt.Errorf("%s is whole, but older dumps remain: %w", d.Path, err)
	}
	return nil
}

// Discard removes a draft that has not been published, and otherwise does nothing.
func (d *Draft) Discard() {
	_ = os.Remove(d.temporary) // or else a later Draft will
}

// prune always keeps the latest file, even if a wrong clock has given others later names.
func (s Series) prune(latest string) error {
	if s.Keep == 0 {
		return nil
	}
	files, err := os.ReadDir(s.Dir) // by name, and so by time
	stem := s.stem()
	var others []string
	for _, file := range files {
		if name := file.Name(); name != latest && file.Type().IsRegular() && isFileOf(stem, name) {
			others = append(others, name)
		}
	}
	for _, name := range others[:max(0, len(others)+1-s.Keep)] {
		if failure := os.Remove(filepath.Join(s.Dir, name)); !errors.Is(failure, fs.ErrNotExist) {
			err = cmp.Or(err, failure)
		}
	}
	return err
}
