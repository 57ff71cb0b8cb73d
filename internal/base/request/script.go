package request

import "errors"

// SCRIPT LOAD keeps so many scripts in the cluster, with so many bytes, and each node as
// many again in compiled form.
const (
	MaxScripts     = 4096
	MaxScriptBytes = 16 << 20
)

// NoScriptText is in Redis's words, on which clients send the script's source.
const NoScriptText = "NOSCRIPT No matching script."

// ErrGivenUp is an Interpreter's error once the caller has stopped waiting. It undoes the whole
// request and leaves no receipt, since it says nothing about the script.
var ErrGivenUp = errors.New(FailureText(false, "its caller gave up before a script had finished"))

// An Interpreter runs the scripts of one request, on the node that took it. The request
// may run many times, on another goroutine than its caller's, even after that has given
// up. The text of each error is an error reply.
type Interpreter interface {
	// Begin starts a run of the request. Nothing is left of the earlier ones.
	Begin()
	// Commit says that the last run is the one that counts.
	Commit()

	// Eval returns a script's reply, which is an error if it raised one. Its writes stand
	// even so. They are undone only if Eval fails.
	Eval(*Invocation) (reply []byte, err error)
	// Check returns the digest of a script that compiles.
	Check(source []byte) (digest string, err error)
	// Knows reports whether the node has a script at hand.
	Knows(digest string) bool
	// Flush makes the node forget its scripts.
	Flush()
	// Kill stops the scripts that are running on the node, and reports whether there were any.
	Kill() bool
}

// An Invocation is one run of a script.
type Invocation struct {
	// Digest, in lower case, names the script unless Source is set.
	Digest     string
	Source     []byte
	Keys, Args [][]byte
	Namespace  string
	// ReadOnly forbids writes. An interpreter may set it.
	ReadOnly bool
	// Seed is for what the script leaves to chance.
	Seed uint64
	Data ScriptData
}

// ScriptData is the store as one run of a script sees it.
type ScriptData interface {
	// Call runs a command, which it may keep. The reply lasts until the next call. After an
	// error the script must stop, and Eval return that error.
	Call(Command) (reply []byte, err error)
	// Time returns Unix microseconds, the same throughout a script. Its error is as Call's.
	Time() (int64, error)
	// Loaded returns a script that SCRIPT LOAD has stored, or nil.
	Loaded(digest string) []byte
	// Void reports whether the run has used data that was not at hand, and so will be
	// repeated. It goes on only to find out what else to fetch.
	Void() bool
}
