package client

import "github.com/patchouli/patchouli/internal/base/reply"

// Do makes an operation of any command on data, written as for a Redis client.
// An error reply becomes the operation's error. Commands that belong to a
// connection, such as MULTI and SELECT, are refused: use [Client.Batch] and
// [Client.Namespace].
func (c *Client) Do(command string, args ...string) *Op[Reply] {
	return newOp(c, asReply, words(command).words(args...))
}

// A Reply is the answer to [Client.Do]. Its Kind says which field is set.
type Reply struct {
	Kind  Kind
	Int   int64
	Text  string
	Items []Reply
}

// Kind is the type of a [Reply].
type Kind string

// The kinds of reply.
const (
	KindNull Kind = "null" // no value
	KindInt  Kind = "int"  // Int
	KindText Kind = "text" // Text: any bytes, or a status such as OK
	KindList Kind = "list" // Items
	KindMap  Kind = "map"  // Items, in which keys and values alternate
)

func asReply(v reply.Value) (Reply, error) {
	switch v.Kind {
	case reply.Null, reply.NullArray:
		return Reply{Kind: KindNull}, nil
	case reply.Int, reply.Bool:
		return Reply{Kind: KindInt, Int: v.Int}, nil
	case reply.Status, reply.Bulk, reply.Verbatim, reply.Double, reply.BigNumber:
		return Reply{Kind: KindText, Text: string(v.Bytes)}, nil
	case reply.Array, reply.Set:
		return aggregate(KindList, v.Items)
	case reply.Map, reply.Pairs:
		return aggregate(KindMap, v.Items)
	default:
		return Reply{}, unreadable()
	}
}

func aggregate(kind Kind, items []reply.Value) (Reply, error) {
	replies, err := decodeAll(asReply, items)
	if err != nil {
		return Reply{}, err
	}
	return Reply{Kind: kind, Items: replies}, nil
}
