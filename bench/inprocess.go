package main

import (
	"runtime"
	"runtime/metrics"
)

// inProcess are members that run in the benchmark's own process, by how to end each.
type inProcess []func() error

var _ members = new(inProcess)

func (p *inProcess) kill(member int) error { return (*p)[member]() }

func (p *inProcess) stop() {
	for _, end := range *p {
		_ = end()
	}
	*p = nil
}

// memory is the live heap, which holds the benchmark's own too: only a difference means much.
func (p *inProcess) memory() (int, error) {
	runtime.GC()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return int(live[0].Value.Uint64()) / len(*p), nil
}

func (*inProcess) lastWords() string { return "" }
