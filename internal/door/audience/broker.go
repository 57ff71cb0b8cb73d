package audience

import (
	"context"

	"github.com/patchouli/patchouli/internal/cluster/pubsub"
)

// A Broker is a node as the doors' publishers and subscribers use it. It checks no rights.
type Broker interface {
	pubsub.Backend
	// Census asks every node that answers.
	Census(ctx context.Context, q pubsub.Question) (pubsub.Census, error)
	// Audience returns the node's own subscribers.
	Audience() *Table
}
