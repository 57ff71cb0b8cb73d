package alert

import "time"

// A Notice is a message that waits for the webhook.
type Notice struct {
	Incident
	// Clearing says that it tells of the incident's end, and not of its beginning.
	Clearing bool
}

func (n Notice) at() int64 {
	if n.Clearing {
		return n.Cleared
	}
	return n.Fired
}

// Next returns the oldest message that has not been delivered.
func (l *Ledger) Next() (next Notice, ok bool) {
	for _, incident := range l.Incidents {
		if n := (Notice{incident, incident.Told > 0}); incident.untold() > 0 && (!ok || n.at() < next.at()) {
			next, ok = n, true
		}
	}
	return next, ok
}

// Pending counts those messages.
func (l *Ledger) Pending() (count int) {
	for _, incident := range l.Incidents {
		count += incident.untold()
	}
	return count
}

// Failing reports whether messages wait after a try that has failed.
func (l *Ledger) Failing() bool { return l.Attempt.Error != "" && l.Pending() > 0 }

// Attempted records a try at the webhook, and its error if it failed.
func (l *Ledger) Attempted(now time.Time, err error) {
	if l.Attempt = (Attempt{Serial: l.Attempt.Serial + 1, At: now.Unix()}); err != nil {
		l.Attempt.Error = shortened(err.Error())
	} else {
		l.LastDelivered = max(l.LastDelivered, now.Unix())
	}
}

// Delivered takes a message off the queue.
func (l *Ledger) Delivered(n Notice) {
	if n.Told = 1; n.Clearing {
		n.Told = 2
	}
	l.Merge(&Ledger{Incidents: []Incident{n.Incident}})
}

// Forgo gives up the messages of alerts that have cleared, for a cluster without a webhook.
// One that is set later then hears only of what still fires.
func (l *Ledger) Forgo() {
	if l.Attempt.Error != "" {
		l.Attempt = Attempt{Serial: l.Attempt.Serial + 1}
	}
	for i, incident := range l.Incidents {
		if incident.Cleared != 0 {
			l.Incidents[i].Told = 2
		}
	}
}
