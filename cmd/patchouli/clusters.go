package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/internal/tool/config"
)

type clustersCommand struct {
	List   listClustersCommand  `cmd:"" default:"withargs" help:"List this cluster and the registered ones, with health and capacity. This is the default."`
	Add    addClusterCommand    `cmd:"" help:"Register a cluster, or replace the one of that name."`
	Remove removeClusterCommand `cmd:"" help:"Forget a cluster, and its token."`
}

type listClustersCommand struct{ remote }

func (c *listClustersCommand) Run(ctx context.Context, out *console) error {
	response, err := ask(ctx, &c.remote, c.monitor().ListClusters, &pb.ListClustersRequest{})
	if err != nil {
		return err
	}
	if c.JSON {
		return printMessage(out, response)
	}
	rows, failures := [][]string{clusterRow("(this one)", c.Addr.String(), response.Own)}, []string{}
	for _, other := range response.Clusters {
		if rows = append(rows, clusterRow(other.Name, other.Addr, other.Summary)); other.Error != "" {
			failures = append(failures, fmt.Sprintf("Cluster %s: %s.", other.Name, other.Error))
		}
	}
	printTable(out.results, "CLUSTER\tADDRESS\tHEALTH\tNODES UP\tSHARDS LED\tDATA\tCAPACITY\tALERTS", rows)
	return out.print(failures...)
}

func clusterRow(name, addr string, s *pb.ClusterSummary) []string {
	if s == nil {
		return []string{name, addr, "unknown", "-", "-", "-", "-", "-"}
	}
	capacity := "-"
	if s.CapacityBytes > 0 {
		capacity = humanize.IBytes(uint64(s.CapacityBytes))
	}
	return []string{
		name, addr, s.Health, fmt.Sprint(s.NodesReachable, "/", s.Nodes), fmt.Sprint(s.ShardsWithLeader, "/", s.Shards),
		humanize.IBytes(uint64(s.Bytes)), capacity, fmt.Sprint(s.AlertsFiring),
	}
}

type addClusterCommand struct {
	Name         string     `arg:"" help:"What to call it."`
	Address      address    `arg:"" help:"The --http address of one of its nodes, as this cluster's nodes reach it."`
	ItsTokenFile secretFile `placeholder:"FILE" help:"A file with a token of that cluster's."`
	ItsTLS       bool       `name:"its-tls" help:"Reach it by TLS."`
	ItsCA        string     `name:"its-ca" placeholder:"FILE" help:"Reach it by TLS, and trust the certificates in this PEM file."`
	remote
}

func (c *addClusterCommand) Run(ctx context.Context, out *console) error {
	request := &pb.PutClusterRequest{Name: c.Name, Addr: c.Address.String(), Token: string(c.ItsTokenFile), Tls: c.ItsTLS}
	if c.ItsCA != "" {
		pem, err := config.ReadText(c.ItsCA)
		if err != nil {
			return fmt.Errorf("--its-ca: %w", err)
		}
		request.Tls, request.Ca = true, string(pem)
	}
	if _, err := ask(ctx, &c.remote, c.monitor().PutCluster, request); err != nil {
		return c.explain(err, "clusters")
	}
	return c.confirm(out, fmt.Sprintf("Cluster %s is registered.", c.Name))
}

type removeClusterCommand struct {
	Name string `arg:""`
	remote
}

func (c *removeClusterCommand) Run(ctx context.Context, out *console) error {
	if _, err := ask(ctx, &c.remote, c.monitor().DeleteCluster, &pb.DeleteClusterRequest{Name: c.Name}); err != nil {
		return c.explain(err, "clusters")
	}
	return c.confirm(out, fmt.Sprintf("Cluster %s is no longer registered.", c.Name))
}
