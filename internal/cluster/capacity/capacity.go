// Package capacity says how much data a node may hold if nobody has told it.
package capacity

import (
	"math"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Default returns half of the memory of the machine, or of the container if that is
// less. The other half is for the collector's garbage, logs in memory, and old views of
// the data. It returns zero, which stands for no limit, if the system does not tell.
var Default = sync.OnceValue(func() int64 { return halfOfLeast(memlimit.FromSystem, memlimit.FromCgroup) })

// perBudget leaves most of a budget to hot rows: data on disk takes about a hundredth
// of its size in memory.
const perBudget = 32

// Within returns the default for a node with a memory budget, or zero for one with none.
func Within(budget int64) int64 { return min(budget, math.MaxInt64/perBudget) * perBudget }

func halfOfLeast(limits ...memlimit.Provider) int64 {
	var least uint64
	for _, limit := range limits {
		if bytes, err := limit(); err == nil && bytes > 0 && (least == 0 || bytes < least) {
			least = bytes
		}
	}
	return int64(least / 2)
}
