package saved

import (
	"encoding/binary"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
)

// An Origin identifies the backend call that gave an answer.
//
// Answers are ordered by when their calls began. Two instances share no clock, and
// their wall clocks may be anything, so they compare ages. An instance knows the age of
// its own answer from its monotonic clock, and that of a stored one from how far the
// store has counted down its TTL.
type Origin struct {
	// Writer is an instance's random number, and Call counts that instance's calls.
	Writer, Call uint64
	// Began is a reading of the instance's monotonic clock.
	Began time.Time
}

// A Stamp is an Origin as it is stored, beside an answer that has a TTL.
type Stamp struct {
	writer, call uint64
	// retention is the answer's age when its TTL runs out.
	retention time.Duration
}

// rounding is how much older than its TTL shows an answer may be, since TTLs are whole milliseconds.
const rounding = 2 * time.Millisecond

const maxStampSize = 8 + 2*binary.MaxVarintLen64

// Stamp returns what to store with the answer at this moment, and the TTL to give it.
// If that is not positive, the answer has outlived its retention.
func (o Origin) Stamp(now time.Time, retention time.Duration) (stamp Stamp, ttl time.Duration) {
	retention = retention.Truncate(time.Millisecond)
	return Stamp{o.Writer, o.Call, retention}, retention - now.Sub(o.Began).Truncate(time.Millisecond)
}

// Supersedes reports whether o's answer is newer than a stored one with that much TTL
// left. Read now after the TTL: then every delay, of that read or of the stored answer's
// write, counts in favour of what is stored.
func (o Origin) Supersedes(stored Stamp, left time.Duration, now time.Time) bool {
	if stored.writer == o.Writer {
		return o.Call > stored.call
	}
	return now.Sub(o.Began) < stored.Age(left)+rounding
}

// Age returns the age of a stored answer with that much TTL left, less the time that its
// write spent on the way to the log. One whose TTL has been removed counts as expired.
func (s Stamp) Age(left time.Duration) time.Duration {
	return max(0, s.retention-max(0, left))
}

// Append appends the stamp's encoding.
func (s Stamp) Append(dst []byte) []byte {
	return codec.AppendUvarints(binary.BigEndian.AppendUint64(dst, s.writer), s.call, uint64(s.retention.Milliseconds()))
}

// ReadStamp reads what [Stamp.Append] wrote.
func ReadStamp(r *codec.Reader) Stamp {
	return Stamp{writer: r.Uint64(), call: r.Uvarint(), retention: time.Duration(r.Uvarint()) * time.Millisecond}
}
