// Package attach makes a client.Client, for the packages that provide a store.
package attach

import (
	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/host"
)

// Client returns a client of the default namespace that sends its requests to backend.
func Client(backend request.Backend) *client.Client {
	return host.NewClient(backend).(*client.Client)
}
