package alert

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// maxOpen is how many alerts of one rule fire at once. Others wait for their turn.
	maxOpen = 20
	// maxCleared is how many are remembered afterwards.
	maxCleared  = 100
	maxTextSize = 300
)

// A Ledger is the alerts that fire or did lately, and what the webhook has heard of them.
// Its times are Unix seconds.
type Ledger struct {
	// Incidents are in the order of their firing.
	Incidents []Incident `json:"incidents,omitempty"`
	// Dropped counts the messages that were forgotten before they were delivered.
	Dropped int `json:"dropped,omitempty"`
	// LastDelivered is when the webhook last took a message.
	LastDelivered int64 `json:"last_delivered,omitempty"`
	// Attempt is the latest at a delivery.
	Attempt Attempt `json:"attempt,omitzero"`
}

// An Incident is one firing of an alert. Rule, Subject and Fired identify it.
type Incident struct {
	Rule    string `json:"rule"`
	Subject string `json:"subject"`
	Summary string `json:"summary"`
	Fired   int64  `json:"fired"`
	// Cleared is zero while it fires.
	Cleared int64 `json:"cleared,omitempty"`
	// Told counts its messages that need no more sending: first the firing, then the clearing.
	Told int `json:"told,omitempty"`
}

// An Attempt is a try at the webhook.
type Attempt struct {
	// Serial orders attempts, whatever the clocks do.
	Serial uint64 `json:"serial"`
	At     int64  `json:"at"`
	// Error is empty if it succeeded.
	Error string `json:"error,omitempty"`
}

func byIdentity(a, b Incident) int {
	return cmp.Or(cmp.Compare(a.Fired, b.Fired), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Subject, b.Subject))
}

func (i Incident) topic() topic { return topic{i.Rule, i.Subject} }

// untold counts the messages that wait to be sent.
func (i Incident) untold() int {
	if i.Cleared == 0 {
		return 1 - i.Told
	}
	return 2 - i.Told
}

// Clone returns a copy that shares nothing.
func (l *Ledger) Clone() *Ledger {
	clone := *l
	clone.Incidents = slices.Clone(l.Incidents)
	return &clone
}

// Encode returns what DecodeLedger reads.
func (l *Ledger) Encode() []byte {
	encoded, _ := json.Marshal(l) // it has only numbers and text
	return encoded
}

// DecodeLedger is the inverse of Encode.
func DecodeLedger(encoded []byte) (*Ledger, error) {
	l := new(Ledger)
	return l, json.Unmarshal(encoded, l)
}

// Digest tells ledgers apart.
func (l *Ledger) Digest() uint64 { return xxhash.Sum64(l.Encode()) }

// Merge adds what another ledger knows.
func (l *Ledger) Merge(other *Ledger) {
	for _, incident := range other.Incidents {
		l.put(incident)
	}
	l.Dropped, l.LastDelivered = max(l.Dropped, other.Dropped), max(l.LastDelivered, other.LastDelivered)
	if a, b := other.Attempt, l.Attempt; cmp.Or(cmp.Compare(a.Serial, b.Serial), cmp.Compare(a.At, b.At), cmp.Compare(a.Error, b.Error)) > 0 {
		l.Attempt = a
	}
	l.trim()
}

func (l *Ledger) put(incident Incident) {
	i, found := slices.BinarySearchFunc(l.Incidents, incident, byIdentity)
	if !found {
		l.Incidents = slices.Insert(l.Incidents, i, incident)
		return
	}
	known := &l.Incidents[i]
	known.Summary, known.Cleared, known.Told = max(known.Summary, incident.Summary), max(known.Cleared, incident.Cleared), max(known.Told, incident.Told)
}

// trim forgets the incidents that cleared longest ago, and counts their untold messages.
func (l *Ledger) trim() (dropped int) {
	cleared := l.Cleared()
	for _, incident := range cleared[min(len(cleared), maxCleared):] {
		i, _ := slices.BinarySearchFunc(l.Incidents, incident, byIdentity)
		l.Incidents, dropped = slices.Delete(l.Incidents, i, i+1), dropped+incident.untold()
	}
	return dropped
}

func (l *Ledger) subjects(rule string) map[string]bool {
	open := map[string]bool{}
	for _, incident := range l.Incidents {
		if incident.Rule == rule && incident.Cleared == 0 {
			open[incident.Subject] = true
		}
	}
	return open
}

func (l *Ledger) fire(t topic, summary string, now time.Time) {
	l.put(Incident{Rule: t.rule, Subject: t.subject, Summary: shortened(summary), Fired: now.Unix()})
}

// clear ends every incident of a topic. Each side of a partition may have begun one.
func (l *Ledger) clear(t topic, now time.Time) {
	for i, incident := range l.Incidents {
		if incident.topic() == t && incident.Cleared == 0 {
			l.Incidents[i].Cleared = max(now.Unix(), incident.Fired)
		}
	}
}

func shortened(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxTextSize)], "")
}

// Firing returns the alerts that fire, each once and the oldest first.
func (l *Ledger) Firing() (firing []Incident) {
	listed := map[topic]bool{}
	for _, incident := range l.Incidents {
		if incident.Cleared == 0 && !listed[incident.topic()] {
			firing, listed[incident.topic()] = append(firing, incident), true
		}
	}
	return firing
}

// Cleared returns the others, the last to clear first.
func (l *Ledger) Cleared() []Incident {
	cleared := slices.DeleteFunc(slices.Clone(l.Incidents), func(i Incident) bool { return i.Cleared == 0 })
	slices.SortFunc(cleared, func(a, b Incident) int { return cmp.Or(cmp.Compare(b.Cleared, a.Cleared), byIdentity(b, a)) })
	return cleared
}
