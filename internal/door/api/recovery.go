package api

import (
	"context"
	"net/http"

	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

// recovery implements the service Recovery. Its calls wait for no quorum, so the timeout
// of a request does not apply.
type recovery struct{ *Door }

func (r recovery) PreviewRecovery(ctx context.Context, _ *pb.PreviewRecoveryRequest) (*pb.PreviewRecoveryResponse, error) {
	report, err := r.Node.Admin().PreviewRecovery(callerOf(ctx).ctx)
	return mirror(map[string]node.Recovery{"report": report}, new(pb.PreviewRecoveryResponse), err)
}

func (r recovery) Recover(ctx context.Context, request *pb.RecoverRequest) (*pb.RecoverResponse, error) {
	if request.Confirmation == "" {
		return nil, refuse(http.StatusBadRequest, "a recovery needs the confirmation of its preview")
	}
	report, err := r.Node.Admin().Recover(callerOf(ctx).ctx, request.Confirmation)
	return mirror(map[string]node.Recovery{"report": report}, new(pb.RecoverResponse), err)
}
