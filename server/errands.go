package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/internal/access"
	"github.com/patchouli/patchouli/internal/api"
	"github.com/patchouli/patchouli/node"
)

const errandPause = 200 * time.Millisecond

// startErrands tells the cluster what it must know of this server, once there is a majority.
func (s *Server) startErrands(n *node.Node, cfg Config, http net.Listener) {
	ctx, cancel := context.WithCancel(context.Background())
	s.stopErrands = cancel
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
		persist("set the administrator's password", func() error { return access.Bootstrap(ctx, n.Backend(), cfg.AdminPassword, cfg.ResetAdmin) })
	}
	if http != nil {
		persist("advertise the HTTP address", func() error { return advertise(ctx, n, cfg, http.Addr().(*net.TCPAddr)) })
	}
}

func advertise(ctx context.Context, n *node.Node, cfg Config, bound *net.TCPAddr) error {
	m, err := n.Backend().Map(ctx)
	if err != nil {
		return err
	}
	host := cmp.Or(hostOf(cfg.HTTP), bound.IP.String())
	if self := m.NodeNamed(n.Backend().Name()); bound.IP.IsUnspecified() && self != nil {
		host = cmp.Or(hostOf(self.Addr), "127.0.0.1")
	}
	return api.Advertise(ctx, n.Backend(), cmp.Or(cfg.AdvertiseHTTP, net.JoinHostPort(host, strconv.Itoa(bound.Port))))
}

func (s *Server) endErrands() {
	s.stopErrands()
	s.errands.Wait()
}
