package saved

import (
	"context"
	"crypto/sha256"
	"errors"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/codec"
)

// A Kind says what a stored answer's body is. An atom holds the kind's byte, a Stamp and
// the body. Later kinds must keep that order, so that any version can tell which is newer.
type Kind byte

// The numbers are stored.
const (
	// Value is an encoded value.
	Value Kind = iota + 1
	// Refusal is the text of an error that is an answer.
	Refusal
	// Void has no body. It stands for an answer that could not be saved, so that an older one is not served.
	Void
)

// An Answer is what a backend said about one key.
type Answer struct {
	Kind Kind
	Body []byte
}

// maxPlainKey is the length from which an encoded key is replaced by its hash. A plain key
// is thus always shorter than a hashed one, and cannot be mistaken for it.
const maxPlainKey = sha256.Size

// AnswerKey names the atom that holds a function's answer for an encoded key.
func AnswerKey(function string, key []byte) string { return Prefix(function) + "a:" + shortened(key) }

// SeriesKey names the key that holds a function's series for an encoded key.
func SeriesKey(function string, key []byte) string { return Prefix(function) + "s:" + shortened(key) }

func shortened(key []byte) string {
	if len(key) >= maxPlainKey {
		sum := sha256.Sum256(key)
		key = sum[:]
	}
	return string(key)
}

// Load reads an answer and its age. It fails with [client.ErrNotFound] if there is none.
func Load(ctx context.Context, c *client.Client, key string) (Answer, time.Duration, error) {
	get, ttl := c.Atom(key).Get(), c.Atom(key).TTL()
	if err := c.Batch(get, ttl).Run(ctx); err != nil {
		return Answer{}, 0, err
	}
	stored, err := get.Result()
	if err != nil {
		return Answer{}, 0, err
	}
	left, _ := ttl.Result() // the key exists
	r := codec.NewReader(stored)
	kind, stamp := Kind(r.Byte()), ReadStamp(&r)
	return Answer{kind, r.Rest()}, stamp.Age(left), r.Err()
}

// A Save is the Job that stores an answer, unless a newer one is there.
type Save struct {
	Key string
	Answer
	Origin    Origin
	Retention time.Duration
	// Now reads the clock that Origin.Began came from.
	Now func() time.Time
}

// Size implements Job.
func (s *Save) Size() int { return len(s.Key) + len(s.Body) }

// Write implements Job. It writes on condition that the atom is still the one that it
// has judged, so a try that was given up on does no harm when it arrives late.
func (s *Save) Write(ctx context.Context, c *client.Client) error {
	atom := c.Atom(s.Key)
	for {
		version, newest, err := s.compare(ctx, c)
		if err != nil || !newest {
			return err
		}
		stamp, ttl := s.Origin.Stamp(s.Now(), s.Retention)
		var write client.Step = atom.Delete() // what is stored is older still
		if ttl > 0 {
			write = atom.Set(append(stamp.Append([]byte{byte(s.Kind)}), s.Body...), ttl)
		}
		if err := c.Batch(write).If(atom.IfVersion(version)).Run(ctx); !errors.Is(err, client.ErrConditionFailed) {
			return err
		}
	}
}

// compare reports whether the answer is newer than what the atom holds at some version.
func (s *Save) compare(ctx context.Context, c *client.Client) (version uint64, newest bool, err error) {
	atom := c.Atom(s.Key)
	getVersion, getTTL, getHead := atom.Version(), atom.TTL(), c.Do("GETRANGE", s.Key, "0", strconv.Itoa(maxStampSize))
	if err := c.Batch(getVersion, getTTL, getHead).Run(ctx); err != nil {
		return 0, false, err
	}
	version, _ = getVersion.Result()
	left, _ := getTTL.Result()
	head, _ := getHead.Result()
	r := codec.NewReader([]byte(head.Text))
	r.Byte()
	stamp := ReadStamp(&r)
	stamped := r.Err() == nil // which an absent key is not
	return version, !stamped || s.Origin.Supersedes(stamp, left, s.Now()), nil
}
