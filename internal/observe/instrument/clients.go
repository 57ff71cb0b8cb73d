package instrument

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/patchouli/patchouli/internal/observe/figures"
)

const (
	// MaxClients is how many remote clients' reports a node keeps. One user gets half at most,
	// so that a program with many instances leaves room for others.
	MaxClients = 256
	// reportLife is a few of a client's intervals.
	reportLife = 35 * time.Second
)

// Clients keeps the latest report of each remote client.
type Clients struct {
	mu      sync.Mutex
	reports []figures.Client
}

// Report replaces the report of the same user and name. A new client is dropped if there is no room.
func (c *Clients) Report(report figures.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropOld(report.At)
	ofUser := 0
	for i := range c.reports {
		if old := &c.reports[i]; old.User == report.User {
			if ofUser++; old.Name == report.Name {
				*old = report
				return
			}
		}
	}
	if len(c.reports) < MaxClients && (ofUser < MaxClients/2 || report.User == "") {
		c.reports = append(c.reports, report)
	}
}

// List returns the reports that are fresh at a time, by name and user.
func (c *Clients) List(now time.Time) []figures.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropOld(now)
	return slices.SortedFunc(slices.Values(c.reports), func(a, b figures.Client) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.User, b.User))
	})
}

func (c *Clients) dropOld(now time.Time) {
	c.reports = slices.DeleteFunc(c.reports, func(r figures.Client) bool { return now.Sub(r.At) > reportLife })
}
