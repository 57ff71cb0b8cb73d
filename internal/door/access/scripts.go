package access

import (
	"log/slog"

	"github.com/patchouli/patchouli/internal/cluster/pubsub"
)

// LogScriptsTo says where redis.log writes. Call it before any door opens.
func (g *Gate) LogScriptsTo(logger *slog.Logger) { g.scripts.Logger = logger }

// LocalReceivers implements script.Caller.
func (s Session) LocalReceivers(m pubsub.Message) int { return s.gate.node.Audience().Receivers(m) }
