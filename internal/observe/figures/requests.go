package figures

import "time"

// A Door is a way by which commands reach a node.
type Door string

// The doors.
const (
	RESP     Door = "resp"
	HTTP     Door = "http"     // the plain routes, and the services as JSON
	GRPC     Door = "grpc"     // the services
	Remote   Door = "remote"   // package client/remote
	Embedded Door = "embedded" // the client of package node
)

// Doors lists them all.
var Doors = [...]Door{RESP, HTTP, GRPC, Remote, Embedded}

// A Kind groups the commands whose latencies are comparable.
type Kind string

// The kinds.
const (
	Read     Kind = "read"
	Write    Kind = "write"    // also a script, and a transaction as a whole
	Blocking Kind = "blocking" // its latency includes its wait for an element
	Local    Kind = "local"    // answered by the door itself, or unknown
)

// Requests is what a node's doors have answered.
type Requests struct {
	// Commands has those that were called, by door and then name.
	Commands []Command
	// Hits and Misses count the values that were asked for, and found or not.
	Hits, Misses uint64
	// Aborted counts the transactions whose watched keys or conditions did not hold.
	Aborted uint64
	// Slow counts the entries that the slow log has had.
	Slow uint64
}

// A Command is the calls of one command through one door.
type Command struct {
	Door Door
	// Name is in lower case. It is "unknown" for all that are no command.
	Name string
	Kind Kind
	// Latency has a sample for each call, so its Count is that of the calls.
	Latency Histogram
	Errors  Errors
}

// Errors counts the calls that got an error, by what that says.
type Errors struct {
	// Unavailable and Uncertain are the cluster's failures.
	Unavailable, Uncertain uint64
	// Denied is for want of a login or a right, and OverQuota for want of room.
	Denied, OverQuota uint64
	// Other is the caller's mistakes, such as a wrong type.
	Other uint64
}

// Total returns the sum.
func (e Errors) Total() uint64 { return e.Unavailable + e.Uncertain + e.Denied + e.OverQuota + e.Other }

// Add adds other to e.
func (e *Errors) Add(other Errors) {
	e.Unavailable += other.Unavailable
	e.Uncertain += other.Uncertain
	e.Denied += other.Denied
	e.OverQuota += other.OverQuota
	e.Other += other.Other
}

// Sum adds up the commands for which wanted holds, or all if that is nil.
func (r *Requests) Sum(wanted func(*Command) bool) (latency Histogram, errors Errors) {
	for i := range r.Commands {
		if c := &r.Commands[i]; wanted == nil || wanted(c) {
			latency.Add(&c.Latency)
			errors.Add(c.Errors)
		}
	}
	return latency, errors
}

// A SlowEntry is a command, or a pipeline or transaction, that took long.
type SlowEntry struct {
	// ID rises with each entry of one boot of one node.
	ID       uint64
	At       time.Time
	Duration time.Duration
	// Args are cut short as in Redis. They are those of the command with the most bytes in and
	// out, among the Commands that were answered together.
	Args     [][]byte
	Commands int
	// Namespaces has the command's own, and then any other that it names.
	Namespaces []string
	Caller
}

// A Caller is who has sent a command. All but the door may be empty.
type Caller struct {
	Door Door
	Addr string
	User string
	// Name is the one that the client has given itself.
	Name string
}

// A Client is the last report of a remote Go client, on the calls of one interval.
type Client struct {
	Caller
	At       time.Time
	Interval time.Duration
	// Errors counts the Calls that ended as unavailable or uncertain.
	Calls, Errors       uint64
	P50, P90, P99, P999 time.Duration
}
