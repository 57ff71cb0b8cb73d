package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

type quotaCommand struct {
	List   listQuotasCommand  `cmd:"" help:"List the namespaces that have a quota, with what they use."`
	Set    setQuotaCommand    `cmd:"" help:"Limit the size of a namespace."`
	Remove removeQuotaCommand `cmd:"" help:"Lift a namespace's limit."`
}

type listQuotasCommand struct{ remote }

type listedQuota struct {
	Namespace string `json:"namespace"`
	Used      int64  `json:"used"`
	Limit     int64  `json:"limit"`
	Eviction  string `json:"eviction"`
}

func (c *listQuotasCommand) Run(ctx context.Context, out *console) error {
	limits, err := ask(ctx, &c.remote, c.admin().ListQuotas, &pb.ListQuotasRequest{})
	if err != nil {
		return err
	}
	quotas, rows := []listedQuota{}, [][]string{}
	store := pb.NewStoreClient(&c.remote, c.root().String())
	for _, name := range slices.Sorted(maps.Keys(limits.Quotas)) {
		use, err := ask(ctx, &c.remote, store.DescribeNamespace, &pb.DescribeNamespaceRequest{Namespace: name})
		if err != nil {
			return err
		}
		limit := limits.Quotas[name]
		quotas = append(quotas, listedQuota{name, use.Bytes, limit.GetBytes(), limit.GetEviction()})
		rows = append(rows, []string{name, humanize.IBytes(uint64(use.Bytes)), humanize.IBytes(uint64(limit.GetBytes())), limit.GetEviction()})
	}
	switch {
	case c.JSON:
		return printJSON(out, map[string][]listedQuota{"quotas": quotas})
	case len(quotas) == 0:
		return out.print("No namespace has a quota.")
	default:
		printTable(out.results, "NAMESPACE\tUSED\tLIMIT\tEVICTION", rows)
		return nil
	}
}

type setQuotaCommand struct {
	Namespace string   `arg:""`
	Size      byteSize `arg:"" help:"Such as 512MiB."`
	Eviction  string   `default:"noeviction" placeholder:"POLICY" help:"At the limit, noeviction refuses writes, allkeys-lrm deletes the keys that were written longest ago, and allkeys-random any."`
	remote
}

func (c *setQuotaCommand) Run(ctx context.Context, out *console) error {
	result := "may hold " + humanize.IBytes(uint64(c.Size))
	if node.Eviction(c.Eviction) != node.NoEviction {
		result += ", and evicts keys to stay within that"
	}
	return c.setQuota(ctx, out, &pb.SetQuotaRequest{Namespace: c.Namespace, Bytes: int64(c.Size), Eviction: c.Eviction}, result)
}

type removeQuotaCommand struct {
	Namespace string `arg:""`
	remote
}

func (c *removeQuotaCommand) Run(ctx context.Context, out *console) error {
	return c.setQuota(ctx, out, &pb.SetQuotaRequest{Namespace: c.Namespace}, "has no quota")
}

func (r *remote) setQuota(ctx context.Context, out *console, quota *pb.SetQuotaRequest, result string) error {
	if quota.Namespace == "" { // as from an unset shell variable
		return errors.New("the namespace is empty")
	}
	if _, err := ask(ctx, r, r.admin().SetQuota, quota); err != nil {
		return r.explain(err, "quota list")
	}
	return r.confirm(out, fmt.Sprintf("Namespace %s %s.", quota.Namespace, result))
}
