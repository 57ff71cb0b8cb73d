package importer

import (
	"context"
	"fmt"
	"hash/maphash"
	"os"
	"slices"
	"strconv"

	"github.com/patchouli/patchouli/internal/tool/importer/rdb"
	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

var nameSeed = maphash.MakeSeed()

func hashName(name string) uint64 { return maphash.String(nameSeed, name) }

// A file is an RDB file that has been read through once, and found sound.
type file struct {
	opened    *os.File
	size      int64
	selection Selection
	pacer     pacer
	// names has the sorted hashes of the selected keys' names, by database.
	names    map[string][]uint64
	counts   map[string]int64
	nonKeyed []string
}

func openFile(ctx context.Context, path string, selection Selection, p pacer) (*file, error) {
	for db := range selection.Namespaces {
		if n, err := strconv.ParseUint(db, 10, 64); err != nil || strconv.FormatUint(n, 10) != db {
			return nil, fmt.Errorf("the databases of a file are numbers, unlike %q", db)
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file, and an import reads it more than once", path)
	}
	f := &file{selection: selection, pacer: p, names: map[string][]uint64{}, counts: map[string]int64{}, size: info.Size()}
	if f.opened, err = os.Open(path); err != nil {
		return nil, err
	}
	if err := f.index(ctx); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *file) each(ctx context.Context, visit func(db string, entry rdb.Entry) error) error {
	for entry, err := range rdb.Entries(f.opened, f.size) {
		if err != nil {
			return fmt.Errorf("%s: %w", f.opened.Name(), err)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := visit(strconv.FormatUint(entry.DB, 10), entry); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) index(ctx context.Context) error {
	err := f.each(ctx, func(db string, entry rdb.Entry) error {
		if entry.Key == nil {
			f.nonKeyed = append(f.nonKeyed, entry.Other)
			return nil
		}
		if f.counts[db]++; f.selection.has(entry.Key.Name) {
			f.names[db] = append(f.names[db], hashName(entry.Key.Name))
		}
		return nil
	})
	for _, hashes := range f.names {
		slices.Sort(hashes)
	}
	return err
}

func (f *file) survey(context.Context) (survey, error)   { return survey{keys: f.counts}, nil }
func (f *file) others(context.Context) ([]string, error) { return f.nonKeyed, nil }
func (f *file) close()                                   { f.opened.Close() }

func (f *file) walk(ctx context.Context, dbs []string, visit visitor, pause func() error) error {
	maxKeys, maxSize := f.pacer.round()
	var (
		round   []*record.Key
		roundDB string
		size    int64
		named   = map[string]bool{}
	)
	flush := func() error {
		if err := f.pacer.charge(ctx, len(round), size); err != nil || len(round) == 0 {
			return err
		}
		if err := visit(ctx, roundDB, round); err != nil {
			return err
		}
		round, size = nil, 0
		clear(named)
		return pause()
	}
	err := f.each(ctx, func(db string, entry rdb.Entry) error {
		key := entry.Key
		if _, wanted := slices.BinarySearch(dbs, db); key == nil || !wanted || !f.selection.has(key.Name) {
			return nil
		}
		if db != roundDB || len(round) == maxKeys || size+key.Size() > maxSize || named[key.Name] {
			if err := flush(); err != nil {
				return err
			}
		}
		round, roundDB, size, named[key.Name] = append(round, key), db, size+key.Size(), true
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// lacking errs, once in billions of billions for each key of the file, towards having a name.
func (f *file) lacking(_ context.Context, db string, names []string) ([]string, error) {
	return slices.DeleteFunc(names, func(name string) bool {
		_, has := slices.BinarySearch(f.names[db], hashName(name))
		return has
	}), nil
}
