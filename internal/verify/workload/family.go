package workload

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/base/request"
)

// A family is a few keys that are used in one pattern.
type family struct {
	pattern    *pattern
	prefix     string // of each key, and of no other family's
	keys       []string
	namespaces []string
	recent     []string // the last few unique values

	opened     bool
	writesLeft int
	inFlight   int // writes
	unknown    int
	// quietUntil holds writes back so that a TTL can run out while reads watch.
	quietUntil time.Time
	vigil      vigil
	glances    int
}

func (w *Workload) newFamily(p *pattern) *family {
	id := strconv.Itoa(len(w.families))
	f := &family{pattern: p, writesLeft: 10 + w.rng.IntN(70)}
	w.place(f, p.name+id)
	for _, name := range p.namespaces {
		f.namespaces = append(f.namespaces, name+id)
	}
	if f.namespaces == nil {
		f.namespaces = []string{request.DefaultNamespace}
	}
	return f
}

func (f *family) isSpent() bool { return f.writesLeft <= 0 || f.unknown >= maxUnknown }

func (f *family) isBusy() bool { return f.inFlight+f.unknown >= maxInDoubt }

func (f *family) isQuiet(now time.Time) bool { return now.Before(f.quietUntil) }

func (f *family) takesWrites(now time.Time) bool {
	return !f.isSpent() && !f.isBusy() && !f.isQuiet(now)
}

// onEachKey returns the commands for each key in each namespace.
func (f *family) onEachKey(lines ...string) []request.Command {
	var commands []request.Command
	for _, namespace := range f.namespaces {
		for _, key := range f.keys {
			for _, line := range lines {
				commands = append(commands, command(namespace, onKey(line, key)...))
			}
		}
	}
	return commands
}

// onKey puts a key after a command's name.
func onKey(line, key string) []string { return slices.Insert(strings.Fields(line), 1, key) }

func command(namespace string, args ...string) request.Command {
	c := request.Command{Namespace: namespace, Args: make([][]byte, len(args))}
	for i, arg := range args {
		c.Args[i] = []byte(arg)
	}
	return c
}
