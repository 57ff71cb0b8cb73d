package api

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/cluster/registry"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

// ClientSettings are what the cluster tells its remote Go clients.
type ClientSettings struct {
	// ClientTimeout bounds one try.
	ClientTimeout time.Duration `json:"client_timeout_ns"`
	ClientRetries int32         `json:"client_retries"`
	// ClientConnections is the number of connections to a node.
	ClientConnections int32 `json:"client_connections"`
}

// Settings are all of a cluster's.
type Settings struct {
	node.Settings
	ClientSettings
}

// The limits keep all the tries of a write within the life of its receipt.
const (
	minClientTimeout     = 100 * time.Millisecond
	maxClientTimeout     = 30 * time.Second
	maxClientRetries     = 10
	maxClientConnections = 16
)

const clientsDocument registry.Document[ClientSettings] = "clients"

func (s ClientSettings) orDefault() ClientSettings {
	if s == (ClientSettings{}) {
		return ClientSettings{ClientTimeout: 5 * time.Second, ClientRetries: 3, ClientConnections: 1}
	}
	return s
}

// A Patch changes the settings that it sets.
type Patch struct {
	MoveRate          *int64 `json:"move_rate,omitempty"`
	ReplaceAfter      *int64 `json:"replace_after_ns,omitempty"`
	ClientTimeout     *int64 `json:"client_timeout_ns,omitempty"`
	ClientRetries     *int32 `json:"client_retries,omitempty"`
	ClientConnections *int32 `json:"client_connections,omitempty"`

	SplitSize      *int64  `json:"split_size,omitempty"`
	SplitMaxShards *int32  `json:"split_max_shards,omitempty"`
	SplitPause     *int64  `json:"split_pause_ns,omitempty"`
	SplitPool      *string `json:"split_pool,omitempty"`
}

// Apply returns the settings with the changes, or says why no cluster would take those.
func (p Patch) Apply(s Settings) (Settings, error) {
	set(&s.MoveRate, p.MoveRate)
	set(&s.ReplaceAfter, p.ReplaceAfter)
	set(&s.ClientTimeout, p.ClientTimeout)
	set(&s.ClientRetries, p.ClientRetries)
	set(&s.ClientConnections, p.ClientConnections)
	set(&s.SplitSize, p.SplitSize)
	set(&s.SplitMaxShards, p.SplitMaxShards)
	set(&s.SplitPause, p.SplitPause)
	if p.SplitPool != nil {
		s.SplitPool = *p.SplitPool
	}
	if err := p.splitting().Check(); err != nil {
		return s, refuse(http.StatusBadRequest, "%v", err)
	}
	switch {
	case s.MoveRate < 0 || s.ReplaceAfter < 0:
		return s, refuse(http.StatusBadRequest, "a setting must not be negative")
	case s.ClientTimeout < minClientTimeout || s.ClientTimeout > maxClientTimeout:
		return s, refuse(http.StatusBadRequest, "the clients' timeout must be from %v to %v", minClientTimeout, maxClientTimeout)
	case s.ClientRetries < 0 || s.ClientRetries > maxClientRetries:
		return s, refuse(http.StatusBadRequest, "the clients' retries must be from 0 to %d", maxClientRetries)
	case s.ClientConnections < 1 || s.ClientConnections > maxClientConnections:
		return s, refuse(http.StatusBadRequest, "a client's connections to a node must be from 1 to %d", maxClientConnections)
	default:
		return s, nil
	}
}

func (p Patch) splitting() shardctl.Splitting {
	s := shardctl.Splitting{Size: p.SplitSize, Pause: (*time.Duration)(p.SplitPause), Pool: p.SplitPool}
	if p.SplitMaxShards != nil {
		s.MaxShards = new(int(*p.SplitMaxShards))
	}
	return s
}

func set[To ~int | ~int32 | ~int64, From int32 | int64](to *To, from *From) {
	if from != nil {
		*to = To(*from)
	}
}

func (a admin) settings(ctx context.Context) (Settings, error) {
	m, err := a.backend.CurrentMap(ctx)
	if err != nil {
		return Settings{}, err
	}
	clients, err := clientsDocument.In(m)
	return Settings{node.Settings(m.Settings), clients.orDefault()}, err
}

func (a admin) configure(ctx context.Context, p Patch) error {
	if _, err := p.Apply(Settings{ClientSettings: ClientSettings{}.orDefault()}); err != nil {
		return err
	}
	var changes []func() error
	if p.MoveRate != nil {
		changes = append(changes, func() error { return a.Node.Admin().SetMoveRate(ctx, *p.MoveRate) })
	}
	if p.ReplaceAfter != nil {
		changes = append(changes, func() error { return a.Node.Admin().SetReplaceAfter(ctx, time.Duration(*p.ReplaceAfter)) })
	}
	if splitting := p.splitting(); splitting != (shardctl.Splitting{}) {
		changes = append(changes, func() error { return a.Node.Admin().SetSplitting(ctx, splitting) })
	}
	if p.ClientTimeout != nil || p.ClientRetries != nil || p.ClientConnections != nil {
		changes = append(changes, func() error {
			return clientsDocument.Update(ctx, a.backend, func(s *ClientSettings) error {
				changed, err := p.Apply(Settings{ClientSettings: s.orDefault()})
				*s = changed.ClientSettings
				return err
			})
		})
	}
	if len(changes) == 0 {
		return refuse(http.StatusBadRequest, "the request names no setting")
	}
	for i, change := range changes {
		if err := change(); err != nil && i > 0 { // too late to say that nothing was applied
			return fmt.Errorf("%w: some of the settings are changed, but the others may not be: %w", client.ErrUnknownOutcome, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (a admin) GetSettings(ctx context.Context, _ *pb.GetSettingsRequest) (*pb.GetSettingsResponse, error) {
	settings, err := a.settings(ctx)
	return mirror(map[string]Settings{"settings": settings}, new(pb.GetSettingsResponse), err)
}

func (a admin) UpdateSettings(ctx context.Context, r *pb.UpdateSettingsRequest) (*pb.UpdateSettingsResponse, error) {
	return &pb.UpdateSettingsResponse{}, a.configure(ctx, Patch{
		MoveRate: r.MoveRate, ReplaceAfter: r.ReplaceAfterNs,
		ClientTimeout: r.ClientTimeoutNs, ClientRetries: r.ClientRetries, ClientConnections: r.ClientConnections,
		SplitSize: r.SplitSize, SplitMaxShards: r.SplitMaxShards, SplitPause: r.SplitPauseNs, SplitPool: r.SplitPool,
	})
}
