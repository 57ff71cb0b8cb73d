package request

import (
	"strconv"
	"strings"
	"time"
)

// Limits on idempotency keys, and on the receipts that they leave.
const (
	MaxOnceKeySize  = 256
	ReceiptLife     = 10 * time.Minute
	MaxReceiptReply = 64 << 10  // a retry gets Uncertain in place of a longer one
	MaxReceiptBytes = 256 << 20 // of one shard
)

// Once makes a write safe to send again, through any node. Whichever copy runs first
// leaves a receipt with its reply, in the same step, and the others get that reply.
type Once struct {
	// Owner keeps the keys of different users apart.
	Owner, Key string
	// With Until zero the receipt lasts for ReceiptLife, after which a copy would run again.
	// Otherwise it lasts until then, in Unix milliseconds, and later copies are refused.
	Until int64
}

// The first words of the errors that only a request with Once.Until gets. It has not run.
const (
	// Untimely means that Until has passed, or is more than ReceiptLife ahead.
	Untimely = "UNTIMELY"
	// Unguardable means that a receipt would cost it a transaction across shards, since
	// it is for one bucket of a spread key.
	Unguardable = "UNGUARDABLE"
)

// UntimelyAt returns the text of that error, from a shard with the given time.
func UntimelyAt(now int64) string { return Untimely + " " + strconv.FormatInt(now, 10) }

// TimeOf is the inverse of UntimelyAt.
func TimeOf(text string) (now int64, ok bool) {
	now, err := strconv.ParseInt(strings.TrimPrefix(text, Untimely+" "), 10, 64)
	return now, err == nil
}
