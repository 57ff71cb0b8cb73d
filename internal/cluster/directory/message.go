package directory

import (
	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

// SenderOf returns the address of the node that sent a Gossip frame.
func SenderOf(body []byte) (addr string, ok bool) {
	m, err := decode(body)
	return m.sender.addr, err == nil
}

type message struct {
	isAnswer bool
	sender   address
	// version is that of the sender's map, which it includes if the other's is older.
	version    uint64
	addresses  []listing
	encodedMap []byte
}

type listing struct {
	id wire.NodeID
	address
	// reached says that the sender has a link with that node.
	reached bool
}

func (a address) append(dst []byte) []byte {
	return codec.AppendBytes(codec.AppendUvarints(dst, a.boot), a.addr)
}

func readAddress(in *codec.Reader) address { return address{boot: in.Uvarint(), addr: in.Text()} }

func (m message) append(dst []byte) []byte {
	dst = codec.AppendUvarints(m.sender.append(codec.AppendBool(dst, m.isAnswer)), m.version, uint64(len(m.addresses)))
	for _, l := range m.addresses {
		dst = codec.AppendBool(l.append(codec.AppendUvarints(dst, uint64(l.id))), l.reached)
	}
	return append(dst, m.encodedMap...)
}

func decode(body []byte) (message, error) {
	in := codec.NewReader(body)
	m := message{isAnswer: in.Bool(), sender: readAddress(&in), version: in.Uvarint()}
	for range in.Count() {
		m.addresses = append(m.addresses, listing{wire.NodeID(in.Uvarint()), readAddress(&in), in.Bool()})
	}
	m.encodedMap = in.Rest()
	return m, in.Err()
}
