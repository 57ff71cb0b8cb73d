package respserver

import (
	"math/bits"
	"sync"

	"github.com/patchouli/patchouli/internal/door/resp"
)

const (
	minReadSize = 4 << 10
	readSizes   = 7 // each twice the one before
	maxReadSize = minReadSize << (readSizes - 1)

	// A buffer up to this size is never refused: it holds any inline command.
	freeInputSize = resp.MaxInlineSize
)

var readBuffers [readSizes]sync.Pool

// poolFor returns the pool for a size of read buffer, which is a power of two.
func poolFor(size int) *sync.Pool { return &readBuffers[bits.Len(uint(size/minReadSize))-1] }

// input holds the bytes that have been read and not yet run. Its buffer follows
// the traffic: none while nothing is pending, larger while reads fill it, and
// for a large command at most twice what has arrived.
type input struct {
	account    *account
	buffer     *[]byte
	start, end int
	readSize   int
}

func (in *input) pending() []byte {
	if in.buffer == nil {
		return nil
	}
	return (*in.buffer)[in.start:in.end]
}

func (in *input) consume(n int) { in.start += n }

func (in *input) size() int {
	if in.buffer == nil {
		return 0
	}
	return len(*in.buffer)
}

// makeRoom prepares for a read, and reports whether the budget allowed that.
// The parser needs need bytes, if it knows.
func (in *input) makeRoom(need int) bool {
	pending := in.end - in.start
	switch {
	case pending == 0:
		in.release()
		return true
	case pending == in.size() && pending >= maxReadSize:
		// Stop a little past the end of a large value, but keep the growth geometric.
		return in.resize(max(pending+pending/4, min(2*pending, need+minReadSize)))
	case pending == in.size():
		return in.resize(2 * pending)
	case in.start == 0:
		return true
	case pending < in.readSize && in.size() != in.readSize && in.resize(in.readSize):
		return true
	default:
		in.start, in.end = 0, copy(*in.buffer, in.pending())
		return true
	}
}

// space returns where to read to. It is not empty after makeRoom.
func (in *input) space() []byte {
	if in.buffer == nil && !in.resize(in.readSize) {
		in.resize(freeInputSize)
	}
	return (*in.buffer)[in.end:]
}

// filled records that n bytes were read into space.
func (in *input) filled(n int) {
	switch in.end += n; {
	case in.end == 0:
		in.release()
	case in.end == in.size():
		in.readSize = min(4*in.readSize, maxReadSize)
	case n > 0 && n < in.readSize/8:
		in.readSize = max(in.readSize/2, minReadSize)
	}
}

func (in *input) resize(size int) bool {
	if size > freeInputSize && !in.account.take(size) {
		return false
	}
	var buffer *[]byte
	if size <= maxReadSize {
		buffer, _ = poolFor(size).Get().(*[]byte)
	}
	if buffer == nil {
		buffer = new(make([]byte, size))
	}
	n := copy(*buffer, in.pending())
	in.release()
	in.buffer, in.end = buffer, n
	return true
}

// release gives up the buffer and whatever is pending.
func (in *input) release() {
	size := in.size()
	if size > freeInputSize {
		in.account.release(size)
	}
	if 0 < size && size <= maxReadSize {
		poolFor(size).Put(in.buffer)
	}
	in.buffer, in.start, in.end = nil, 0, 0
}
