package snapshot

import (
	"bytes"
	"hash/crc32"
)

// A packer lays rows out in blocks and extents, and indexes them.
type packer struct {
	header
	file      FileWriter
	blockSize int

	extent     []byte
	blockStart int    // of the open block, in extent
	floor      []byte // of the open block
	infos      []byte // of the extent's closed blocks
	index      [][]byte
	begun      bool
	// afterLarge says that the last row was too large for a block.
	afterLarge bool
}

func (p *packer) add(r row) error {
	if p.begun && bytes.Compare(r.key, p.lastKey) <= 0 {
		return errOrder
	}
	size := r.maxSize()
	if len(p.extent)-p.blockStart+size > p.blockSize {
		p.closeBlock()
	}
	if len(p.extent) == p.blockStart {
		if len(p.extent)+max(size, p.blockSize) > extentBlocks*p.blockSize {
			if err := p.closeExtent(); err != nil {
				return err
			}
		}
		p.setFloor(r.key, size > p.blockSize)
	}
	p.extent = r.append(p.extent)
	p.lastKey, p.begun, p.afterLarge = append(p.lastKey[:0], r.key...), true, size > p.blockSize
	return nil
}

// setFloor picks a short floor, since the index stays in memory. But it fences a
// large row in closely, so that a read of the small rows around it does not load it.
func (p *packer) setFloor(key []byte, large bool) {
	switch {
	case large || !p.begun:
		p.floor = append(p.floor[:0], key...)
	case p.afterLarge:
		p.floor = append(append(p.floor[:0], p.lastKey...), 0)
	default:
		common := 0
		for common < len(p.lastKey) && key[common] == p.lastKey[common] {
			common++
		}
		p.floor = append(p.floor[:0], key[:common+1]...)
	}
}

func (p *packer) closeBlock() {
	if block := p.extent[p.blockStart:]; len(block) > 0 {
		p.infos = blockInfo{p.floor, len(block), crc32.Checksum(block, castagnoli)}.append(p.infos)
		p.blockStart = len(p.extent)
	}
}

func (p *packer) closeExtent() error {
	if len(p.extent) == 0 {
		return nil
	}
	if err := p.file.Put(extentKeys+p.extents, p.extent); err != nil {
		return err
	}
	p.index = append(p.index, bytes.Clone(seal(indexKeys+p.extents, p.infos)))
	p.extents++
	p.bytes += int64(len(p.extent))
	if cap(p.extent) > 2*extentBlocks*p.blockSize {
		p.extent = nil // a large row's room is not worth keeping
	}
	p.extent, p.blockStart, p.infos = p.extent[:0], 0, p.infos[:0]
	return nil
}

// finish writes the index, which would have had a B+ tree rewrite two leaves for each extent.
func (p *packer) finish(meta []byte) error {
	p.closeBlock()
	if err := p.closeExtent(); err != nil {
		return err
	}
	for extent, infos := range p.index {
		if err := p.file.Put(indexKeys+uint64(extent), infos); err != nil {
			return err
		}
	}
	p.meta = meta
	if err := p.file.Put(headerKey, seal(headerKey, p.encode())); err != nil {
		return err
	}
	return p.file.Finish()
}
