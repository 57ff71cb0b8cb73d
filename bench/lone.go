package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

// A loneNode is a cluster of one, whose use of memory and disk can be watched.
type loneNode struct {
	patchouli
	budget []string // flags
}

func newLoneNode(shards int, budget ...string) *loneNode {
	return &loneNode{patchouli{shards: shards}, budget}
}

func (n *loneNode) name() string {
	if len(n.budget) == 0 {
		return "without budget"
	}
	return "with budget"
}

func (n *loneNode) folder() string { return filepath.Join(n.dir, memberNames[0]) }

func (n *loneNode) start(ctx context.Context, dir string) (err error) {
	n.dir = dir
	if n.binary, err = buildPatchouli(ctx, dir, n.edits); err != nil {
		return err
	}
	if err := fillAddresses(&n.resp, &n.http); err != nil {
		return err
	}
	n.resp, n.http = n.resp[:1], n.http[:1]
	return n.launch(n.folder()+".log", n.binary, append([]string{
		"serve", "--name", memberNames[0], "--data", n.folder(), "--resp", n.resp[0], "--http", n.http[0],
		"--shards", strconv.Itoa(n.shards), "--quota", "1PiB",
	}, n.budget...)...)
}

func (n *loneNode) connect(ctx context.Context, _ int) (loadgen.Store, error) {
	return n.patchouli.connect(ctx, 0)
}

// peakMemory samples the resident memory that no file backs, while work runs.
func (n *loneNode) peakMemory(work func() error) (peak uint64, err error) {
	ended := make(chan error, 1)
	go func() { ended <- work() }()
	for {
		peak = max(peak, statusOfProcess(n.processes[0].cmd).RssAnon)
		select {
		case <-time.After(sampleInterval):
		case err := <-ended:
			return peak, err
		}
	}
}

// written returns the bytes that the process has sent towards the disk, by the kernel's count.
func (n *loneNode) written() (uint64, error) {
	proc, err := procfs.NewProc(n.processes[0].cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	io, err := proc.IO()
	return io.WriteBytes, err
}

// writtenOnceQuiet waits until no snapshot file is being written.
func (n *loneNode) writtenOnceQuiet(ctx context.Context) (uint64, error) {
	const pause, trickle = 2 * time.Second, megabyte // an idle node still records its history
	for last := uint64(0); ; {
		if err := sleep(ctx, pause); err != nil {
			return 0, err
		}
		unfinished, _ := filepath.Glob(filepath.Join(n.folder(), "*.snap.tmp"))
		now, err := n.written()
		if err != nil || len(unfinished) == 0 && now-last < trickle {
			return now, err
		}
		last = now
	}
}

func (n *loneNode) eachSnapshotFile(use func(*os.File) error) error {
	paths, err := filepath.Glob(filepath.Join(n.folder(), "*.snap"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		file, err := os.Open(path)
		if err == nil {
			err = errors.Join(use(file), file.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // or it has just been merged away
			return err
		}
	}
	return nil
}

// dropCache takes the node's snapshot files out of this kernel's page cache. A virtual
// machine's host, or the disk itself, may still have them in a cache of its own.
func (n *loneNode) dropCache() error { return n.eachSnapshotFile(dropPages) }

// cachedShare returns the part of the snapshot files that is in the page cache.
func (n *loneNode) cachedShare() (float64, error) {
	var cached, all int
	err := n.eachSnapshotFile(func(file *os.File) error {
		pages, err := pagesInCache(file)
		for _, page := range pages {
			cached, all = cached+int(page&1), all+1
		}
		return err
	})
	return float64(cached) / float64(max(all, 1)), err
}
