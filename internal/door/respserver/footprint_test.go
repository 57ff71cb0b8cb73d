//go:build unix && !race

// The race detector makes pools forget, and stacks larger.

package respserver

import (
	"runtime"
	"testing"
)

func TestRoundAllocatesNothing(t *testing.T) {
	if allocs := testing.AllocsPerRun(200, getter(t, 16)); allocs > 0 {
		t.Errorf("%v allocations a round", allocs)
	}
}

func TestIdleConnectionIsSmall(t *testing.T) {
	inUse := func() int64 {
		runtime.GC()
		runtime.GC() // empties the pools
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc + m.StackInuse)
	}
	const connections = 200
	d := open(t, mirror)
	before := inUse()
	for range connections {
		p := d.dial()
		p.send(encode("STRLEN", filler(100_000)) + "GET 100000\n")
		p.expect(":100000", "$100000")
	}
	each := (inUse() - before) / connections
	if t.Logf("%d bytes a connection, both ends", each); each > 12<<10 {
		t.Error("an idle connection keeps a buffer")
	}
}
