package sim

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/storage/vfs"
	"github.com/patchouli/patchouli/internal/verify/simdisk"
)

func (s strike) slowDisk() {
	for _, m := range s.machines {
		if m == s.victim || s.dice.percent(30) {
			m.slowUntil, m.slowSync = s.now+s.lasting, s.dice.spread(10*time.Millisecond, 2*time.Second)
		}
	}
}

func (s strike) failSync() { s.failNext(simdisk.OpSync) }

func (s strike) failNext(target simdisk.Op) {
	s.victim.beforeDiskOp = func(op simdisk.Op) error {
		if op != target {
			return nil
		}
		s.victim.beforeDiskOp = nil
		return errDiskFault
	}
}

func (s strike) fillDisk() {
	disk := s.victim.disk
	disk.SetCapacity(disk.Used() + 1 + s.dice.Int64N(4096))
	s.after(s.lasting, func() { disk.SetCapacity(0) })
}

// failDisk fails a share of all operations, those of a recovery too.
func (s strike) failDisk() {
	until, percent := s.now+s.lasting, oneOf(s.dice, 2, 10, 50)
	s.victim.beforeDiskOp = func(simdisk.Op) error {
		if s.now < until && s.dice.percent(percent) {
			return errDiskFault
		}
		return nil
	}
}

// mayLose reports whether the cluster has promised to survive the loss of the victim's
// data, and if so counts it as lost. A lone founder knows no address to ask, and only
// hears of its cluster if the network happens to be up.
func (s strike) mayLose() bool {
	if !s.survivesALoss() || s.scenario.founders == 1 && s.victim.index == 0 || s.victim.dismissed {
		return false
	}
	n := s.layout.NodeNamed(s.victim.name)
	if n != nil {
		s.lost = n.ID
	}
	return n != nil
}

func (s strike) wipe() {
	if s.mayLose() {
		s.count(diskLost)
		s.crash()
		s.victim.wipe()
	}
}

func (s strike) emptyFile() {
	s.damage(func(folder vfs.FS, name string) error {
		file, err := folder.Create(name)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

func (s strike) rot() {
	s.damage(func(_ vfs.FS, name string) error {
		s.victim.disk.FlipBit(name, s.dice.Uint64())
		return nil
	})
}

// damage harms one file. It spares the two newest segments, either of which may hold
// the log's last record: harm to that passes for a torn write.
func (s strike) damage(harm func(folder vfs.FS, name string) error) {
	if !s.mayLose() {
		return
	}
	s.crash()
	s.victim.damaged = true
	folder := s.victim.disk.Mount(nil)
	names, err := folder.List()
	var segments, others []string
	for _, name := range slices.Sorted(slices.Values(names)) {
		switch {
		case name == "identity", name == "map", name == "manifest.wal", strings.HasSuffix(name, ".snap"):
			others = append(others, name)
		case strings.HasSuffix(name, ".wal"):
			segments = append(segments, name)
		}
	}
	if targets := slices.Concat(others, segments[:max(len(segments)-2, 0)]); len(targets) > 0 {
		err = harm(folder, oneOf(s.dice, targets...))
	}
	s.fail(err)
}
