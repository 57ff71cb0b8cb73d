package request

// A Verdict says what a shard did with a request. A shard answers a run of
// requests with one verdict each, in order; Answered is followed by the reply
// as codec.AppendBytes writes it. Once a shard has put a request off, it puts
// off the later ones of that run too, so a pipeline keeps its order.
type Verdict byte

// The numbers are stored: add verdicts at the end.
const (
	// Answered means that the request ran.
	Answered Verdict = iota + 1
	// Later means that it did not run, because the run had used its share of
	// work or of reply space. The router sends it again as new.
	Later
	// NeedsLog means that a read met a deadline that is due. The router sends it
	// through the log, so that no expiry is seen before it is committed.
	NeedsLog
	// Moved means that the shard does not serve the request's slot. There follow a
	// slots.Range around that slot and, as a varint, the shard to which this one
	// last gave that range, or 0 if it does not know.
	Moved
	// Frozen means that the request touches a slot that is being handed over. The
	// router sends it again as new, after a moment.
	Frozen
	// Locked means that a transaction holds something that the request needs. There
	// follow two varints, a mark to give back when a listing is sent again.
	Locked
	// Spread means that the request was sent to the wrong bucket of its key. There
	// follows the number of buckets as a varint, or 0 if the shard has none of them.
	Spread
	// Scattered means that the request needs more than this shard has, and so a coordinator.
	Scattered
)
