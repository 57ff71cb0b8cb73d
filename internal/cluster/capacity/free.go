package capacity

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

var containerLimit = sync.OnceValues(memlimit.FromCgroup)

// FreeMemory returns how much memory a process that holds little could take without
// swapping, or zero if the system does not tell. Only Linux does.
func FreeMemory() int64 {
	meminfo, _ := os.ReadFile("/proc/meminfo") // without it, nothing is found below
	free := available(string(meminfo))
	if limit, err := containerLimit(); err == nil && limit > 0 {
		free = min(free, limit)
	}
	return int64(free)
}

func available(meminfo string) uint64 {
	for line := range strings.Lines(meminfo) {
		var kibibytes uint64
		if _, err := fmt.Sscanf(line, "MemAvailable: %d kB", &kibibytes); err == nil {
			return kibibytes << 10
		}
	}
	return 0
}
