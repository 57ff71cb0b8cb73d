// Package linearizability decides whether a history of what clients asked and
// were told could have come from one store that runs each request at a single
// instant between its call and its return.
//
// [Check] splits the history into sets of keys that no request connects, and
// has porcupine search each set for an order that a reference model accepts.
// The model is written from the documented meaning of each command and shares
// no code with the store. Errors compare by their first word, and a random
// command may give any valid answer.
//
// A blocking command runs at one instant like any other, so a null says that all
// its keys were empty at once. How long it waits is not checked.
//
// # Time
//
// A relative deadline lies between call and return, plus the TTL. That window,
// or an absolute deadline, is widened by [Options.Skew]. A key or element may
// not be missed by a request that returned before its window, nor be seen by
// one called after it. Once missed, it never comes back. Elements of one key
// that share a deadline go together, unless the key is spread.
//
// # Listings
//
// SCAN, KEYS, RANDOMKEY and DBSIZE need not happen at one instant. They must
// see every key that was there from call to return, and none that was absent
// all that while. One client's SCANs that follow each other's cursors from 0
// back to 0 are also checked as a whole. A page of HSCAN, SSCAN or ZSCAN must be
// complete only if it is the sole page. Inside a transaction a listing sees one
// instant. Any listing may show a spread key for two seconds after its deadline.
//
// # Files
//
// [WriteHistory] and [ReadHistory] keep a history as JSON lines, which a program
// in any language can record and "patchouli check" checks:
//
//	{"version": 1}
//	{"client": 1, "call": 1, "return": 2, "command": ["SET", "k", "v"], "reply": {"status": "OK"}}
//	{"client": 2, "call": 3, "command": ["DEL", "k"], "outcome": "unknown"}
//
// The format is defined in docs/histories.md.
//
// # The caller's duties
//
// The history starts from an empty store and holds every write. Record a stale
// read of one slot as a read that was called before all else. The quota and
// the limits on a request's size are not modelled: record such a refusal as [NotApplied].
//
// The search is exponential in the number of concurrent writes to connected
// keys, and a write of unknown outcome is concurrent with all that follows. So
// use many small families of keys, write unique values, and leave a family once
// it has a few unknown outcomes. A flush or a listing connects all the keys that
// it covers.
package linearizability
