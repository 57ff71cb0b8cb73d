package api

import (
	"context"
	"net/http"
	"time"

	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

// deployTimeout takes the place of the door's, which is for one round of a quorum.
const deployTimeout = 20 * time.Second

// pool implements the service Pool.
type pool struct{ *Door }

func (p pool) ListPool(ctx context.Context, _ *pb.ListPoolRequest) (*pb.ListPoolResponse, error) {
	machines, err := p.Node.Admin().Pool(ctx)
	response, err := mirror(map[string][]node.IdleMachine{"machines": machines}, new(pb.ListPoolResponse), err)
	response.Idle = p.Node.Idle()
	return response, err
}

func (p pool) ProposeDeployment(ctx context.Context, r *pb.ProposeDeploymentRequest) (*pb.ProposeDeploymentResponse, error) {
	wish := node.Wish{Kind: node.DeploymentKind(r.Kind), Machines: r.Machines, Replicas: int(r.Replicas), Nodes: int(r.Nodes), Pool: r.Pool, Zone: r.Zone}
	if r.Shards != nil {
		wish.Shards = new(int(*r.Shards))
	}
	proposal, err := p.Node.Admin().Propose(ctx, wish)
	return mirror(proposal, new(pb.ProposeDeploymentResponse), err)
}

func (p pool) Deploy(ctx context.Context, r *pb.DeployRequest) (*pb.DeployResponse, error) {
	d := r.Deployment
	if d == nil {
		return nil, refuse(http.StatusBadRequest, "the request has no deployment")
	}
	ctx, cancel := context.WithTimeout(callerOf(ctx).ctx, deployTimeout)
	defer cancel()
	deployed, err := p.Node.Admin().Deploy(ctx, node.Deployment{
		Kind: node.DeploymentKind(d.Kind), Machines: d.Machines, Shards: int(d.Shards), Replicas: int(d.Replicas),
	})
	return mirror(deployed, new(pb.DeployResponse), err)
}
