package snapshot

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"sort"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/storage/vfs"
)

// A cursor walks the rows and tombstones of one file, up to a last key.
type cursor struct {
	row  // valid until the next step, unless done
	done bool

	file *File
	last []byte // nil for no end
	rows codec.Reader
	// The next block is the first of infos, and lies at offset in extent.
	infos          codec.Reader
	extent, offset int
	// buffer is the last read, and ahead what it holds from the next block on.
	buffer, ahead []byte
}

// seek starts the cursor at the first row from first on.
func (c *cursor) seek(f *File, first, last []byte) error {
	*c = cursor{file: f, last: last}
	if c.done = len(f.index) == 0 || bytes.Compare(first, f.lastKey) > 0; c.done {
		return nil
	}
	startsLater := func(infos codec.Reader) bool { return bytes.Compare(infos.Bytes(), first) > 0 }
	c.extent = sort.Search(len(f.index)-1, func(i int) bool { return startsLater(codec.NewReader(f.index[i+1])) })
	c.infos = codec.NewReader(f.index[c.extent])
	for {
		rest := c.infos
		block := readBlockInfo(&rest)
		if rest.Len() == 0 || startsLater(rest) {
			break
		}
		c.infos, c.offset = rest, c.offset+block.size
	}
	for {
		if err := c.step(); err != nil || c.done || bytes.Compare(c.key, first) >= 0 {
			return err
		}
	}
}

func (c *cursor) step() error {
	if c.rows.Len() == 0 {
		if err := c.nextBlock(); err != nil {
			return readFailure(c.file.id, err)
		}
		if c.done {
			return nil
		}
	}
	if c.row = readRow(&c.rows); c.rows.Err() != nil {
		return readFailure(c.file.id, fmt.Errorf("%w: a row of extent %d is malformed", vfs.ErrDamaged, c.extent))
	}
	c.done = c.beyond(c.key)
	return nil
}

func (c *cursor) beyond(key []byte) bool { return c.last != nil && bytes.Compare(key, c.last) > 0 }

func (c *cursor) nextBlock() error {
	if c.infos.Len() == 0 {
		if c.done = c.extent+1 == len(c.file.index); c.done {
			return nil
		}
		c.extent++
		c.infos, c.offset = codec.NewReader(c.file.index[c.extent]), 0
	}
	info := readBlockInfo(&c.infos)
	if c.done = c.beyond(info.floor); c.done {
		return nil
	}
	if len(c.ahead) == 0 {
		if err := c.read(info.size); err != nil {
			return err
		}
	}
	block := c.ahead[:info.size]
	if crc32.Checksum(block, castagnoli) != info.checksum {
		return fmt.Errorf("%w: the block at byte %d of extent %d fails its checksum", vfs.ErrDamaged, c.offset, c.extent)
	}
	c.rows, c.ahead, c.offset = codec.NewReader(block), c.ahead[info.size:], c.offset+info.size
	return nil
}

// read gets the block at offset, and with it the next few that the range reaches.
func (c *cursor) read(size int) (err error) {
	limit := readBlocks * c.file.store.engine.BlockSize()
	for rest := c.infos; rest.Len() > 0; {
		next := readBlockInfo(&rest)
		if size+next.size > limit || c.beyond(next.floor) {
			break
		}
		size += next.size
	}
	c.release()
	c.buffer, err = c.file.reader.Read(extentKeys+uint64(c.extent), c.offset, size)
	c.ahead = c.buffer
	return err
}

func (c *cursor) release() {
	if c.buffer != nil {
		c.file.reader.Recycle(c.buffer)
		c.buffer = nil
	}
}
