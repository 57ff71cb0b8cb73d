package main

import (
	"context"
	"sync"

	"github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

// A dialled is a cluster whose load goes through the remote Go client.
type dialled struct{ patchouli }

func (d *dialled) connect(ctx context.Context, member int) (loadgen.Store, error) {
	conn, err := remote.Dial(ctx, remote.Config{Addrs: d.http[member : member+1]})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return clientStore{conn.Client()}, nil
}

// A sharing gives all callers one client, as the goroutines of one service would have.
type sharing struct {
	system
	mu    sync.Mutex
	ctx   context.Context // that the store ends with
	store loadgen.Store
}

func (s *sharing) connect(ctx context.Context, member int) (_ loadgen.Store, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store == nil || s.ctx.Err() != nil {
		s.ctx = ctx
		s.store, err = s.system.connect(ctx, member)
	}
	return s.store, err
}
