package alert

import (
	"math"
	"time"
)

// These two keep an alert from flapping.
const (
	// calm is how long a subject must be good before its alert clears.
	calm = 10 * time.Second
	// retreat is the part of the threshold to which the value must have fallen by then.
	retreat = 0.95
)

// A Judge knows since when each condition has held. Its zero value knows nothing, which only
// delays alerts, so a node that takes over starts with that.
type Judge struct {
	// turned is since when a subject has been bad while its alert is quiet, or good while it fires.
	turned map[topic]turn
}

type topic struct{ rule, subject string }

type turn struct {
	since  time.Time
	firing bool
}

// Evaluate fires and clears alerts in the ledger.
func (j *Judge) Evaluate(facts *Facts, cfg Config, ledger *Ledger) {
	before := j.turned
	j.turned = map[topic]turn{}
	// lasted notes that a subject is at odds with its alert, and returns for how long it has been.
	lasted := func(t topic, firing bool) time.Duration {
		began, ok := before[t]
		if !ok || began.firing != firing || began.since.After(facts.Now) {
			began = turn{facts.Now, firing}
		}
		j.turned[t] = began
		return facts.Now.Sub(began.since)
	}
	for _, rule := range Rules {
		settings, open := cfg.Settings(rule), ledger.subjects(rule.Name)
		var findings []finding
		if settings.Enabled {
			findings = rule.check(facts)
		}
		room := maxOpen - len(open)
		for _, f := range findings {
			switch t := (topic{rule.Name, f.subject}); {
			case open[f.subject]:
				if math.IsNaN(f.value) || f.value > retreat*settings.Threshold {
					delete(open, f.subject)
				}
			case math.IsNaN(f.value): // one lost report must not start a long wait again
				if began, ok := before[t]; ok {
					j.turned[t] = began
				}
			case f.value > settings.Threshold && lasted(t, false) >= settings.For && room > 0:
				ledger.fire(t, f.summary, facts.Now)
				room--
			}
		}
		for subject := range open { // those that are left are good
			if t := (topic{rule.Name, subject}); !settings.Enabled || lasted(t, true) >= calm {
				ledger.clear(t, facts.Now)
			}
		}
	}
	ledger.Dropped += ledger.trim()
}
