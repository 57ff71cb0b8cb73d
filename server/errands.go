package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/registry"
	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/api"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/door/respserver"
	"github.com/patchouli/patchouli/node"
)

const errandPause = 200 * time.Millisecond

// startErrands tells the cluster what it must know of this server, once there is a majority.
func (s *Server) startErrands(n *node.Node, cfg Config, resp, http net.Listener) {
	ctx, cancel := context.WithCancel(context.Background())
	s.stopErrands, s.ended = cancel, ctx.Done()
	persist := func(what string, errand func() error) {
		s.errands.Go(func() {
			err := errand()
			for ; err != nil && !errors.Is(err, node.ErrRefused); err = errand() {
				select {
				case <-time.After(errandPause):
				case <-ctx.Done():
					return
				case <-n.Done():
					return
				}
			}
			if err != nil {
				cfg.Logger.Error("cannot "+what, "error", err)
			}
		})
	}
	if cfg.AdminPassword != "" {
		persist("set the administrator's password", func() error { return access.Bootstrap(ctx, backend.Of(n), cfg.AdminPassword, cfg.ResetAdmin) })
	}
	if http != nil {
		persist("advertise the HTTP address", func() error { return advertise(ctx, n, api.Doors, cfg.AdvertiseHTTP, cfg.HTTP, http) })
	}
	switch {
	case cfg.RESPCluster:
		persist("advertise the RESP address", func() error { return advertise(ctx, n, respserver.ClusterDoors, cfg.AdvertiseRESP, cfg.RESP, resp) })
	case resp != nil || http != nil: // it may have served cluster clients before
		persist("withdraw the RESP address", func() error {
			return registry.Advertise(ctx, backend.Of(n), respserver.ClusterDoors, backend.Of(n).Name(), "")
		})
	}
}

// advertise records the address that was chosen for a door, or else makes one from where it listens.
func advertise(ctx context.Context, n *node.Node, doors registry.Addresses, chosen, configured string, door net.Listener) error {
	m, err := backend.Of(n).Map(ctx)
	if err != nil {
		return err
	}
	name, bound := backend.Of(n).Name(), door.Addr().(*net.TCPAddr)
	host := cmp.Or(hostOf(configured), bound.IP.String())
	if self := m.NodeNamed(name); bound.IP.IsUnspecified() && self != nil {
		host = cmp.Or(hostOf(self.Addr), "127.0.0.1")
	}
	return registry.Advertise(ctx, backend.Of(n), doors, name, cmp.Or(chosen, net.JoinHostPort(host, strconv.Itoa(bound.Port))))
}

func (s *Server) endErrands() {
	s.stopErrands()
	s.errands.Wait()
}
