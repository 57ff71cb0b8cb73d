package capacity

import "testing"

func TestAvailableCountsWhatTheKernelCouldFree(t *testing.T) {
	const before = "MemTotal:        8000000 kB\nMemFree:          100000 kB\n"
	if got := available(before + "MemAvailable:    2097152 kB\nBuffers:  5 kB\n"); got != 2<<30 {
		t.Errorf("got %d", got)
	}
	if got := available(before); got != 0 {
		t.Errorf("with no such line, got %d", got)
	}
}
