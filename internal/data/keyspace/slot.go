package keyspace

import (
	"bytes"

	"github.com/patchouli/patchouli/internal/base/slots"
)

// crcTable serves CRC-16/XMODEM, the checksum that Redis Cluster hashes keys with.
var crcTable = func() (table [256]uint16) {
	const polynomial = 0x1021
	for i := range table {
		crc := uint16(i) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*polynomial
		}
		table[i] = crc
	}
	return table
}()

// Slot returns the slot of a key's name: the hash of what stands between its
// first pair of braces, or of all of it if nothing does.
func Slot(name []byte) int {
	if _, rest, opened := bytes.Cut(name, []byte("{")); opened {
		if end := bytes.IndexByte(rest, '}'); end > 0 {
			name = rest[:end]
		}
	}
	var crc uint16
	for _, b := range name {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^b]
	}
	return int(crc % slots.Count)
}
