package main

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/tool/loadgen"
	"github.com/patchouli/patchouli/node"
)

// embedded is Patchouli as a library: three nodes that talk over TCP.
type embedded struct {
	inProcess
	nodes []*node.Node
}

func (*embedded) name() string { return "Patchouli, embedded" }

func (e *embedded) start(_ context.Context, dir string) error {
	var addrs []string
	if err := fillAddresses(&addrs); err != nil {
		return err
	}
	var cluster []node.Member
	for i, name := range memberNames {
		cluster = append(cluster, node.Member{Name: name, Addr: addrs[i]})
	}
	for _, name := range memberNames {
		n, err := node.Start(node.Config{Name: name, Dir: filepath.Join(dir, name), Cluster: cluster, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return err
		}
		e.nodes, e.inProcess = append(e.nodes, n), append(e.inProcess, n.Close)
	}
	return nil
}

func (e *embedded) leader(ctx context.Context) (int, error) {
	for _, n := range e.nodes {
		if _, err := n.Client().Atom("absent").Get().Run(ctx); !errors.Is(err, client.ErrNotFound) {
			return 0, err
		}
	}
	status, err := e.nodes[0].Status(ctx)
	if err != nil {
		return 0, err
	}
	if len(status.Shards) == 0 || status.Shards[0].Leader == "" {
		return 0, errNoLeader
	}
	return slices.Index(memberNames, status.Shards[0].Leader), nil
}

func (e *embedded) connect(_ context.Context, member int) (loadgen.Store, error) {
	return clientStore{e.nodes[member].Client()}, nil
}

type clientStore struct{ client *client.Client }

func (s clientStore) Set(ctx context.Context, items []loadgen.Item) error {
	const never = -1
	set := func(item loadgen.Item) *client.Action { return s.client.Atom(string(item.Key)).Set(item.Value, never) }
	if len(items) == 1 {
		return set(items[0]).Run(ctx)
	}
	pipeline := s.client.Pipeline()
	for _, item := range items {
		pipeline.Add(set(item))
	}
	return pipeline.Run(ctx)
}

func (s clientStore) Get(ctx context.Context, items []loadgen.Item) error {
	for _, item := range items {
		value, err := s.client.Atom(string(item.Key)).Get().Run(ctx)
		if err != nil {
			return err
		}
		if err := item.CheckSize(len(value)); err != nil {
			return err
		}
	}
	return nil
}
