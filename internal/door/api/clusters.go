package api

import (
	"context"
	"net/http"
	"sync"

	"github.com/patchouli/patchouli/internal/observe/fleet"
	"github.com/patchouli/patchouli/internal/pb"
)

func (m monitoring) GetSummary(ctx context.Context, _ *pb.GetSummaryRequest) (*pb.GetSummaryResponse, error) {
	status, err := m.Node.Status(ctx)
	return &pb.GetSummaryResponse{Summary: fleet.Summarize(status, len(m.Monitor.Ledger().Firing()))}, err
}

func (m monitoring) ListClusters(ctx context.Context, _ *pb.ListClustersRequest) (*pb.ListClustersResponse, error) {
	cluster, err := m.backend.Map(ctx)
	if err != nil {
		return nil, err
	}
	register, err := fleet.Document.In(cluster)
	if err != nil {
		return nil, err
	}
	response := new(pb.ListClustersResponse)
	var survey sync.WaitGroup
	survey.Go(func() { response.Clusters = register.Survey(ctx) })
	own, err := m.GetSummary(ctx, nil)
	survey.Wait()
	response.Own = own.Summary
	return response, err
}

func (m monitoring) PutCluster(ctx context.Context, r *pb.PutClusterRequest) (*pb.PutClusterResponse, error) {
	c := fleet.Cluster{Addr: r.Addr, Token: r.Token, TLS: r.Tls, CA: r.Ca}
	if err := c.Validate(r.Name); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	return &pb.PutClusterResponse{}, publish(ctx, m.backend, fleet.Document, func(all *fleet.Register) error { return all.Put(r.Name, c) })
}

func (m monitoring) DeleteCluster(ctx context.Context, r *pb.DeleteClusterRequest) (*pb.DeleteClusterResponse, error) {
	return &pb.DeleteClusterResponse{}, publish(ctx, m.backend, fleet.Document, func(all *fleet.Register) error { return all.Delete(r.Name) })
}
