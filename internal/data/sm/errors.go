package sm

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/txn"
	"github.com/patchouli/patchouli/internal/data/unsupported"
)

// A failure is the whole text of an error reply, starting with its code.
type failure string

func (f failure) Error() string { return string(f) }

func failuref(format string, args ...any) error { return failure(fmt.Sprintf(format, args...)) }

// Valkey's errors, word for word.
const (
	errWrongType     failure = "WRONGTYPE Operation against a key holding the wrong kind of value"
	errSyntax        failure = "ERR syntax error"
	errNotInteger    failure = "ERR value is not an integer or out of range"
	errNotFloat      failure = "ERR value is not a valid float"
	errNotPositive   failure = "ERR value is out of range, must be positive"
	errOverflow      failure = "ERR increment or decrement would overflow"
	errNotFinite     failure = "ERR increment would produce NaN or Infinity"
	errSameObject    failure = "ERR source and destination objects are the same"
	errStringTooLong failure = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"
)

// Our own.
const (
	errOverQuota                 = failure(txn.ErrOverQuota)
	errTooManyReceipts           = failure(txn.ErrTooManyReceipts)
	errMalformed         failure = "ERR malformed request"
	errMalformedVisit    failure = "ERR malformed reply from a shard"
	errNotReadOnly       failure = "ERR a write was sent as a read"
	errConditionWrites   failure = "ERR a condition must be a read-only command"
	errNotTransaction    failure = "ERR only a transaction can have conditions, or other than one command"
	errEmptyCommand      failure = "ERR empty command"
	errQuotaAcross       failure = "ERR QUOTA, NSQUOTA, SETQUOTA and EVICTIONS cannot be part of a transaction across shards"
	errKeyReused         failure = "ERR the idempotency key has been used for another request"
	errNamespaceReserved failure = "ERR a namespace's name must not begin with a zero byte"
	// errScattered becomes the verdict of that name, and is never a reply.
	errScattered failure = "ERR the command needs more than one bucket"
)

var (
	errNamespaceSize       = failuref("ERR a namespace's name must be 1 to %d bytes long", request.MaxNamespaceSize)
	errOnceKeySize         = failuref("ERR an idempotency key must be 1 to %d bytes long", request.MaxOnceKeySize)
	errNameTooLarge        = failuref("ERR key, field, member or option exceeds the limit of %d bytes", request.MaxKeySize)
	errValueTooLarge       = failuref("ERR value exceeds the limit of %d bytes", request.MaxValueSize)
	errRequestTooLarge     = failuref("ERR request exceeds the limit of %d bytes", request.MaxSize)
	errTooManyArgs         = failuref("ERR request exceeds the limit of %d arguments", request.MaxArgs)
	errReplyTooLarge       = failuref("ERR reply exceeds the limit of %d bytes", request.MaxReplySize)
	errTransactionTooLarge = failuref("ERR transaction exceeds the limit of %d bytes written", maxTransactionWritten)
	errTransactionTooLong  = failuref("ERR transaction exceeds the limit of %d elements visited", maxTransactionVisited)
	errPatternTooLarge     = failuref("ERR pattern exceeds the limit of %d bytes", maxPatternSize)
	errBucketCount         = failuref("ERR buckets must be between 0 and %d", request.MaxBuckets)
	errTooManyRepeats      = failuref("ERR reply exceeds the limit of %d random picks", maxRepeatedPicks)
)

func (cmd *command) arityError() error {
	return failuref("ERR wrong number of arguments for '%s' command", cmd.Name)
}

func (cmd *command) expireTimeError() error {
	return failuref("ERR invalid expire time in '%s' command", cmd.Name)
}

// maxEcho is how much of a user's input an error repeats.
const maxEcho = 128

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// echo returns at most limit bytes of input, made safe for an error line as
// Valkey does it.
func echo(input []byte, limit int) string {
	input, _, _ = bytes.Cut(input[:min(len(input), limit)], []byte{0})
	return lineBreaks.Replace(string(input))
}

func unknownCommand(args [][]byte) error {
	if text, listed := unsupported.Refusal(echo(args[0], maxEcho)); listed {
		return failure(text)
	}
	var shown strings.Builder
	for _, arg := range args[1:] {
		if shown.Len() >= maxEcho {
			break
		}
		shown.WriteString("'" + echo(arg, maxEcho-shown.Len()) + "' ")
	}
	return failuref("ERR unknown command '%s', with args beginning with: %s", echo(args[0], maxEcho), shown.String())
}
