package hoststat

import (
	"testing"

	"github.com/shirou/gopsutil/v4/disk"
)

func TestTheFiguresArePlausible(t *testing.T) {
	var r Reader
	dir := t.TempDir()
	ended, _ := r.refresh(dir)
	<-ended
	h := r.Read(dir)
	if h.CPUBusy <= 0 || h.CPUBusy > h.CPUTotal || h.Resident < 1<<20 || h.Resident > h.Memory || h.MemoryAvailable == 0 || h.MemoryAvailable > h.Memory ||
		h.DiskFree == 0 || h.DiskFree > h.DiskSize {
		t.Errorf("%+v", h)
	}
}

func TestAFolderIsOnItsInnermostMount(t *testing.T) {
	mounts := []disk.PartitionStat{{Device: "root", Mountpoint: "/"}, {Device: "hidden", Mountpoint: "/data"}, {Device: "data", Mountpoint: "/data"}, {Device: "deep", Mountpoint: "/data/a/b"}}
	for dir, want := range map[string]string{"/": "root", "/database": "root", "/data": "data", "/data/a": "data", "/data/a/b/c": "deep"} {
		if got := deviceOf(dir, mounts); got != want {
			t.Errorf("%s is on %s, not %s", dir, want, got)
		}
	}
}
