// Package mutants is a catalogue of bugs to plant in the real code, in order to measure
// what the simulator finds. A bug is a few replacements of text, made at build time
// with an overlay, so the product has no switches. The command in score runs them.
//
// Most follow a failure that was reported in a public system. An edit must be the
// mechanism itself, and no cruder one that is easier to catch. Where a second defence
// would mask it, the edit takes that away too.
package mutants

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Mutant is one bug.
type Mutant struct {
	Name string
	// Does says what the edits make the code do.
	Does string
	// Seen is where the mechanism was reported. It is zero for a bug of our own devising.
	Seen  Report
	Edits []Edit
	// Apart says why no simulator can show the mechanism. There are then no edits.
	Apart string
	// Quick puts it in the subset that there is time for on every change.
	Quick bool
}

// A Report is a public account of a failure.
type Report struct{ System, URL string }

// An Edit replaces text that stands exactly once in a file, named from the module's root.
type Edit struct{ File, Old, New string }

func replace(file, old, with string) Edit { return Edit{file, old, with} }
func remove(file, old string) Edit        { return Edit{file, old, ""} }
func before(file, old, added string) Edit { return Edit{file, old, added + "\n" + old} }
func after(file, old, added string) Edit  { return Edit{file, old, old + added + "\n"} }

// All returns the catalogue.
func All() []Mutant {
	return slices.Concat(logBugs, snapshotBugs, readBugs, memberBugs, timeBugs, retryBugs, moveBugs, transactionBugs, receiptBugs, dumpBugs, quotaBugs, orderedBugs, pubsubBugs, blockingBugs, scriptBugs, recoveryBugs, zoneBugs, poolBugs, growthBugs, coldBugs)
}

// Plant returns the edited text of each file that the bug is in, by its path under root.
func (m Mutant) Plant(root string) (map[string]string, error) {
	sources := map[string]string{}
	for _, e := range m.Edits {
		path := filepath.Join(root, e.File)
		source, edited := sources[path]
		if !edited {
			original, err := os.ReadFile(path)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", m.Name, err)
			}
			source = string(original)
		}
		if n := strings.Count(source, e.Old); n != 1 {
			return nil, fmt.Errorf("%s: %q stands %d times in %s", m.Name, e.Old, n, e.File)
		}
		sources[path] = strings.Replace(source, e.Old, e.New, 1)
	}
	return sources, nil
}
