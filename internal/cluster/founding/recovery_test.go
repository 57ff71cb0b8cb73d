package founding

import (
	"log/slog"
	"slices"
	"testing"
)

// A recovered cluster calls its lost addresses for ever, whoever has them by then.
func TestANodeHeedsOnlyTheRecoveredClusterOfItsFlags(t *testing.T) {
	founders, outcasts := []string{"a", "b"}, []string{"a:1", "b:1"}
	for name, c := range map[string]struct {
		plan  Plan
		heeds bool
	}{
		"its founder":             {Plan{Founders: []Founder{{"a", "a:1"}, {"b", "b:1"}}}, true},
		"a founder of another":    {Plan{Founders: []Founder{{"x", "x:1"}, {"b", "b:1"}}}, false},
		"joining by a lost node":  {Plan{Join: "a:1"}, true},
		"joining another cluster": {Plan{Join: "x:1"}, false},
	} {
		c.plan.Name, c.plan.Addr = "b", "b:1"
		p := Start(Config{World: stillWorld{}, Loop: stillWorld{}, Logger: slog.New(slog.DiscardHandler), Plan: c.plan})
		p.Beware(Warning{Addr: "survivor:1", Founders: founders, Outcasts: outcasts})
		if asks := slices.Contains(p.members, "survivor:1"); asks != c.heeds || c.heeds && p.mayFound() {
			t.Errorf("%s: it asks the survivor: %v, and may found a cluster: %v", name, asks, p.mayFound())
		}
	}
}
