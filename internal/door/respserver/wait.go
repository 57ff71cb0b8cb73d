package respserver

import (
	"math"
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// WAIT and WAITAOF have nothing to wait for: a write is answered only once a majority
// of its shard has synced it. They report that much at once.

var notInteger = failure("ERR value is not an integer or out of range")

func (c *conn) waitForReplicas(args [][]byte) []byte {
	if _, valid := parseInt(args[1]); !valid {
		return notInteger
	}
	return c.appendSynced(nil, args[2])
}

func (c *conn) waitAOF(args [][]byte) []byte {
	local, valid := parseInt(args[1])
	if !valid {
		return notInteger
	}
	if local != 0 && local != 1 {
		return failure("ERR value is out of range, value must between 0 and 1")
	}
	if replicas, valid := parseInt(args[2]); !valid || replicas < 0 {
		return failure("ERR value is out of range, must be positive")
	}
	return c.appendSynced(reply.AppendInt(reply.AppendHeader(nil, reply.Array, 2), 1), args[3])
}

// appendSynced appends how many more copies than one every answered write has, or else
// returns an error reply.
func (c *conn) appendSynced(dst, timeout []byte) []byte {
	switch ms, valid := parseInt(timeout); {
	case !valid:
		return failure("ERR timeout is not an integer or out of range")
	case ms < 0:
		return failure("ERR timeout is negative")
	case ms > math.MaxInt64-time.Now().UnixMilli():
		return failure("ERR timeout is out of range")
	}
	m, err := c.server.config.Node.Map(c.requestContext())
	if err != nil {
		return noMap
	}
	return reply.AppendInt(dst, int64(smallestMajority(m)-1))
}

func smallestMajority(m *layout.Map) int {
	least := math.MaxInt
	for _, shard := range m.Shards() {
		voters := len(shard.Voters)
		if shard.Settled != shard.Epoch && len(shard.Leaving) == 0 {
			voters = max(voters-2, 1) // it is growing, from 1 to 3 or from 3 to 5
		}
		least = min(least, voters/2+1)
	}
	return least
}
