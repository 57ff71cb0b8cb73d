package workload

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/patchouli/patchouli/internal/request"
)

// A family is a few keys that are used in one pattern.
type family struct {
	pattern    *pattern
	prefix     string // of each key, and of no other family's
	keys       []string
	namespaces []string
	recent     []string // the last few unique values

	writesLeft int
	inFlight   int // writes
	unknown    int
	// quietUntil holds writes back so that a TTL can run out while reads watch.
	quietUntil time.Time
}

func newFamily(id int, p *pattern, rng *rand.Rand) *family {
	f := &family{
		pattern:    p,
		prefix:     fmt.Sprintf("%s%d:", p.name, id),
		namespaces: []string{request.DefaultNamespace},
		writesLeft: 10 + rng.IntN(70),
	}
	if rng.IntN(2) == 0 {
		f.prefix = "{" + f.prefix + "}" // all in one slot
	}
	for i := range p.keys {
		f.keys = append(f.keys, f.prefix+string(rune('a'+i)))
	}
	if p.ownNamespaces {
		f.namespaces = []string{fmt.Sprintf("left%d", id), fmt.Sprintf("right%d", id)}
	}
	return f
}

func (f *family) isSpent() bool { return f.writesLeft <= 0 || f.unknown >= maxUnknown }

func (f *family) isBusy() bool { return f.inFlight+f.unknown >= maxInDoubt }

func (f *family) isQuiet(now time.Time) bool { return now.Before(f.quietUntil) }

func (f *family) takesWrites(now time.Time) bool {
	return !f.isSpent() && !f.isBusy() && !f.isQuiet(now)
}

// readAll returns commands that read all of the family's data.
func (f *family) readAll() []request.Command {
	var commands []request.Command
	for _, namespace := range f.namespaces {
		for _, key := range f.keys {
			commands = append(commands, command(namespace, f.pattern.readWhole, key))
		}
	}
	return commands
}

func command(namespace string, args ...string) request.Command {
	c := request.Command{Namespace: namespace, Args: make([][]byte, len(args))}
	for i, arg := range args {
		c.Args[i] = []byte(arg)
	}
	return c
}
