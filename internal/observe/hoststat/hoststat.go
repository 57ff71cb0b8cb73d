// Package hoststat reads the processors, memory, disk and network of a node's machine.
//
// In a container these are what the kernel shows there, which for processors and memory is
// the whole machine and not the container's limits.
package hoststat

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"
	netstat "github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/patchouli/patchouli/internal/observe/figures"
)

const (
	// freshFor keeps callers that ask often from costing much.
	freshFor = 500 * time.Millisecond
	// patience is for a volume that hangs, which must not hide the other figures.
	patience = time.Second
)

// A Reader serves one node. Its zero value is ready, and safe for concurrent use.
type Reader struct {
	mu      sync.Mutex
	last    figures.Host
	began   time.Time     // the latest reading
	reading chan struct{} // closed once that has ended
}

// Read returns recent figures, with those of the volume that holds dataDir.
func (r *Reader) Read(dataDir string) figures.Host {
	ended, began := r.refresh(dataDir)
	select {
	case <-ended:
	case <-time.After(patience - time.Since(began)):
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

func (r *Reader) refresh(dataDir string) (ended <-chan struct{}, began time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reading != nil && (!isClosed(r.reading) || time.Since(r.began) < freshFor) {
		return r.reading, r.began
	}
	done := make(chan struct{})
	r.reading, r.began = done, time.Now()
	go func() {
		defer close(done)
		var h figures.Host
		readProcessors(&h)
		readMemory(&h)
		readNetwork(&h)
		readVolume(&h, dataDir)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.last = h
	}()
	return done, r.began
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func self() *process.Process { return &process.Process{Pid: int32(os.Getpid())} }

func readProcessors(h *figures.Host) {
	if h.CPUs, _ = cpu.Counts(true); h.CPUs == 0 {
		h.CPUs = runtime.NumCPU()
	}
	if all, err := cpu.Times(false); err == nil && len(all) == 1 {
		t := all[0]
		h.CPUBusy = t.User + t.Nice + t.System + t.Irq + t.Softirq + t.Steal
		h.CPUTotal = h.CPUBusy + t.Idle + t.Iowait
	}
	if own, err := self().Times(); err == nil {
		h.ProcessUser, h.ProcessSystem = seconds(own.User), seconds(own.System)
	}
}

func readMemory(h *figures.Host) {
	if m, err := mem.VirtualMemory(); err == nil {
		h.Memory, h.MemoryAvailable = m.Total, m.Available
	}
	if own, err := self().MemoryInfo(); err == nil {
		h.Resident = own.RSS
	}
}

func readNetwork(h *figures.Host) {
	interfaces, _ := net.Interfaces()
	counters, _ := netstat.IOCounters(true)
	for _, c := range counters {
		if !slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Name == c.Name && i.Flags&net.FlagLoopback != 0 }) {
			h.NetworkReceived += c.BytesRecv
			h.NetworkSent += c.BytesSent
		}
	}
}

func readVolume(h *figures.Host, dir string) {
	if u, err := disk.Usage(dir); err == nil {
		h.DiskSize, h.DiskFree = u.Total, u.Free
	}
	mounts, _ := disk.Partitions(true)
	device := filepath.Base(resolved(deviceOf(resolved(dir), mounts)))
	if counters, err := disk.IOCounters(device); err == nil {
		c := counters[device]
		h.DiskRead, h.DiskWritten, h.DiskBusy = c.ReadBytes, c.WriteBytes, time.Duration(c.IoTime)*time.Millisecond
	}
}

func resolved(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// deviceOf returns that of the innermost mount around a folder. A later mount hides an earlier.
func deviceOf(dir string, mounts []disk.PartitionStat) (device string) {
	longest := 0
	for _, m := range mounts {
		if point := strings.TrimSuffix(m.Mountpoint, "/") + "/"; strings.HasPrefix(dir+"/", point) && len(point) >= longest {
			device, longest = m.Device, len(point)
		}
	}
	return device
}
