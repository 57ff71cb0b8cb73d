package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/shardctl"
)

// admin implements the service Admin, and the plain routes that do the same.
type admin struct{ *Door }

// mirror fills a message from the Go value whose JSON it has the shape of.
func mirror[T any, Message proto.Message](value T, message Message, err error) (Message, error) {
	if err != nil {
		return message, err
	}
	encoded, err := json.Marshal(value)
	if err == nil {
		err = protojson.Unmarshal(encoded, message)
	}
	if err != nil {
		err = fmt.Errorf("%w: the answer does not fit the schema: %w", client.ErrUnknownOutcome, err)
	}
	return message, err
}

func isStatus(r *http.Request) bool {
	return r.URL.Path == "/v1/status" || r.URL.Path == pb.AdminGetStatusProcedure
}

func (a admin) status(ctx context.Context) (node.Status, error) {
	status, err := a.Node.Status(ctx)
	if err == nil && len(status.Nodes) > 0 {
		err = authorizeMonitor(ctx, callerOf(ctx).session)
	}
	return status, err
}

func (a admin) GetStatus(ctx context.Context, _ *pb.GetStatusRequest) (*pb.GetStatusResponse, error) {
	status, err := a.status(ctx)
	return mirror(status, new(pb.GetStatusResponse), err)
}

func (a admin) StartPlan(ctx context.Context, r *pb.StartPlanRequest) (*pb.StartPlanResponse, error) {
	c := r.Change
	if c == nil {
		return nil, refuse(http.StatusBadRequest, "the request has no change")
	}
	makePlan := func(ctx context.Context, change shardctl.Change) (shardctl.Plan, error) {
		return a.Node.Admin().StartPreviewed(ctx, change, r.Digest)
	}
	if r.DryRun {
		makePlan = a.Node.Admin().DryRun
	}
	made, err := makePlan(ctx, shardctl.Change{
		Kind: shardctl.Kind(c.Kind), Count: int(c.Count), Shard: int(c.Shard), First: int(c.First), Last: int(c.Last),
		BySize: c.BySize, Node: c.Node, With: c.With, Zone: c.Zone,
		Pool: c.Pool, KeepShards: int(c.KeepShards), KeepNodes: int(c.KeepNodes),
	})
	plan, err := mirror(made, new(pb.Plan), err)
	return &pb.StartPlanResponse{Plan: plan, Digest: made.Digest()}, err
}

func (a admin) ListPlans(ctx context.Context, _ *pb.ListPlansRequest) (*pb.ListPlansResponse, error) {
	plans, err := a.Node.Admin().Plans(ctx)
	return mirror(map[string][]shardctl.Plan{"plans": plans}, new(pb.ListPlansResponse), err)
}

func (a admin) PausePlan(ctx context.Context, r *pb.PausePlanRequest) (*pb.PausePlanResponse, error) {
	return &pb.PausePlanResponse{}, a.Node.Admin().Pause(ctx, r.Id)
}

func (a admin) ResumePlan(ctx context.Context, r *pb.ResumePlanRequest) (*pb.ResumePlanResponse, error) {
	return &pb.ResumePlanResponse{}, a.Node.Admin().Resume(ctx, r.Id)
}

func (a admin) CancelPlan(ctx context.Context, r *pb.CancelPlanRequest) (*pb.CancelPlanResponse, error) {
	return &pb.CancelPlanResponse{}, a.Node.Admin().Cancel(ctx, r.Id)
}

func (a admin) ListQuotas(ctx context.Context, _ *pb.ListQuotasRequest) (*pb.ListQuotasResponse, error) {
	quotas, err := a.Node.Admin().NamespaceQuotas(ctx)
	messages := map[string]*pb.NamespaceQuota{}
	for namespace, quota := range quotas {
		messages[validUTF8(namespace)] = &pb.NamespaceQuota{Bytes: quota.Bytes, Eviction: string(quota.Eviction)}
	}
	return &pb.ListQuotasResponse{Quotas: messages}, err
}

func (a admin) SetQuota(ctx context.Context, r *pb.SetQuotaRequest) (*pb.SetQuotaResponse, error) {
	quota := node.NamespaceQuota{Bytes: r.Bytes, Eviction: node.Eviction(r.Eviction)}
	return &pb.SetQuotaResponse{}, a.Node.Admin().SetNamespaceQuota(ctx, cmp.Or(r.Namespace, request.DefaultNamespace), quota)
}
