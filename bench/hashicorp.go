package main

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

// hashicorp is a map under hashicorp/raft and raft-wal: three nodes that talk over TCP.
// It batches as much as the library allows, and has a cache of the log.
type hashicorp struct {
	inProcess
	nodes []hashicorpNode
}

func (*hashicorp) name() string { return "hashicorp/raft" }

func (h *hashicorp) start(_ context.Context, dir string) error {
	var addrs []string
	if err := fillAddresses(&addrs); err != nil {
		return err
	}
	var cluster raft.Configuration
	for i, name := range memberNames {
		cluster.Servers = append(cluster.Servers, raft.Server{ID: raft.ServerID(name), Address: raft.ServerAddress(addrs[i])})
	}
	for _, self := range cluster.Servers {
		if err := h.startNode(filepath.Join(dir, string(self.ID)), self); err != nil {
			return err
		}
	}
	return h.nodes[0].raft.BootstrapCluster(cluster).Error()
}

func (h *hashicorp) startNode(dir string, self raft.Server) error {
	const largestBatch, cachedEntries, connections, keptSnapshots = 1024, 16 << 10, 3, 1
	quiet := hclog.NewNullLogger()
	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.BatchApplyCh, config.MaxAppendEntries = self.ID, quiet, true, largestBatch
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	log, err := wal.Open(dir, wal.WithLogger(quiet))
	if err != nil {
		return err
	}
	cache, errCache := raft.NewLogCache(cachedEntries, log)
	snapshots, errSnapshots := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, quiet)
	transport, errTransport := raft.NewTCPTransportWithLogger(string(self.Address), nil, connections, 10*time.Second, quiet)
	if err := errors.Join(errCache, errSnapshots, errTransport); err != nil {
		return err
	}
	n := hashicorpNode{state: &replicatedMap{values: mapSnapshot{}}}
	if n.raft, err = raft.NewRaft(config, n.state, cache, log, snapshots, transport); err != nil {
		return err
	}
	h.nodes = append(h.nodes, n)
	h.inProcess = append(h.inProcess, func() error { return errors.Join(n.raft.Shutdown().Error(), log.Close()) })
	return nil
}

func (h *hashicorp) leader(context.Context) (int, error) {
	if i := slices.IndexFunc(h.nodes, func(n hashicorpNode) bool { return n.raft.State() == raft.Leader }); i >= 0 {
		return i, nil
	}
	return 0, errNoLeader
}

func (h *hashicorp) connect(_ context.Context, member int) (loadgen.Store, error) {
	return h.nodes[member], nil
}

type hashicorpNode struct {
	raft  *raft.Raft
	state *replicatedMap
}

func (n hashicorpNode) Set(_ context.Context, items []loadgen.Item) error {
	futures := make([]raft.ApplyFuture, len(items))
	for i, item := range items {
		futures[i] = n.raft.Apply(slices.Concat(item.Key, item.Value), 0)
	}
	for _, future := range futures {
		if err := future.Error(); err != nil {
			return err
		}
	}
	return nil
}

func (n hashicorpNode) Get(_ context.Context, items []loadgen.Item) error {
	if err := n.raft.Barrier(0).Error(); err != nil {
		return err
	}
	n.state.mu.Lock()
	defer n.state.mu.Unlock()
	for _, item := range items {
		if err := item.CheckSize(len(n.state.values[string(item.Key)])); err != nil {
			return err
		}
	}
	return nil
}

// A replicatedMap is a raft.BatchingFSM. An entry is a key and then its value.
type replicatedMap struct {
	mu     sync.Mutex
	values mapSnapshot
}

func (m *replicatedMap) Apply(entry *raft.Log) any { return m.ApplyBatch([]*raft.Log{entry})[0] }

func (m *replicatedMap) ApplyBatch(entries []*raft.Log) []any {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, entry := range entries {
		if entry.Type == raft.LogCommand {
			m.values[string(entry.Data[:loadgen.KeySize])] = entry.Data[loadgen.KeySize:]
		}
	}
	return make([]any, len(entries))
}

func (m *replicatedMap) Snapshot() (raft.FSMSnapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.values), nil
}

func (m *replicatedMap) Restore(from io.ReadCloser) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.values)
	return gob.NewDecoder(from).Decode(&m.values)
}

type mapSnapshot map[string][]byte

func (s mapSnapshot) Persist(sink raft.SnapshotSink) error {
	if err := gob.NewEncoder(sink).Encode(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (mapSnapshot) Release() {}
