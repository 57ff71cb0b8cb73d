package access

import (
	"context"

	"github.com/patchouli/patchouli/internal/data/sm"
)

// MayMonitor reports whether the rights allow reading the cluster's status and figures.
func (r Rights) MayMonitor() bool { return r.Admin || r.Monitor }

// MayAdminister returns the error reply's text for a caller that is no administrator.
func (s Session) MayAdminister(ctx context.Context) error {
	_, err := s.require(ctx, sm.Need{Right: sm.Administer})
	return err
}
