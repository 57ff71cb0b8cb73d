package server_test

import (
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

type clusterMember struct {
	node   *node.Node
	server *server.Server
}

func startForClusterClients(t *testing.T) map[string]clusterMember {
	var founders []node.Member
	var listeners []net.Listener
	for _, name := range []string{"a", "b", "c"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		ends(t, err, nil)
		founders, listeners = append(founders, node.Member{Name: name, Addr: listener.Addr().String()}), append(listeners, listener)
	}
	members := map[string]clusterMember{}
	for i, founder := range founders {
		n, err := node.Start(node.Config{
			Name: founder.Name, Dir: t.TempDir(), Cluster: founders, Listener: listeners[i], Shards: 4, Logger: slog.New(slog.DiscardHandler),
		})
		ends(t, err, nil)
		t.Cleanup(func() { n.Close() })
		members[founder.Name] = clusterMember{n, start(t, n, server.Config{RESP: "0", RESPCluster: true})}
	}
	return members
}

func TestClusterClientsAreLedToTheLeaders(t *testing.T) {
	ctx, members := t.Context(), startForClusterClients(t)
	asked := dial(t, members["a"].server)
	listsTheLeaders := func() bool {
		status, _ := members["a"].node.Status(ctx)
		ranges := asked.ClusterSlots(ctx).Val() //nolint:staticcheck // most clients still ask this
		for i, shard := range status.Shards {
			leader, alive := members[shard.Leader]
			listed := 0
			for _, r := range ranges {
				if slot := i * 4096; alive && r.Start <= slot && slot <= r.End && r.Nodes[0].Addr == leader.server.RESPAddr() {
					listed = len(r.Nodes)
				}
			}
			if listed != len(members) {
				return false
			}
		}
		return len(status.Shards) == 4
	}
	eventually(t, "the leaders are listed", listsTheLeaders)
	yields(asked.ClusterKeySlot(ctx, "key").Result())(t, int64(sm.Slot([]byte("key"))))
	yields(asked.Wait(ctx, 1, 0).Result())(t, 1)

	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{members["a"].server.RESPAddr()}})
	defer cluster.Close()
	for i := range 20 {
		ends(t, cluster.Set(ctx, fmt.Sprint(i), i, 0).Err(), nil)
	}
	yields(asked.DBSize(ctx).Result())(t, 20)

	members["b"].server.Close()
	members["b"].node.Close()
	delete(members, "b")
	eventually(t, "the new leaders are listed, and the dead node is not", listsTheLeaders)
	eventually(t, "the client has found its way", func() bool {
		cluster.ReloadState(ctx)
		for i := range 20 {
			if cluster.Get(ctx, fmt.Sprint(i)).Val() != fmt.Sprint(i) {
				return false
			}
		}
		return true
	})

	// A node that comes back as a standalone server is no longer offered.
	former := members["c"].server.RESPAddr()
	members["c"].server.Close()
	start(t, members["c"].node, server.Config{RESP: "0"})
	eventually(t, "the address is withdrawn", func() bool {
		nodes := asked.ClusterNodes(ctx).Val()
		return strings.Contains(nodes, " 0-16383") && !strings.Contains(nodes, former)
	})
}
