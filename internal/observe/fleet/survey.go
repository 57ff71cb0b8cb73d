package fleet

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/patchouli/patchouli/internal/observe/outbound"
	"github.com/patchouli/patchouli/internal/pb"
)

const (
	// patience is longer than a node waits for its controller before it answers without.
	patience      = 2 * time.Second
	maxAnswerSize = 4 << 10
)

var errStrange = errors.New("it did not answer as a Patchouli cluster does")

// Survey asks all the clusters at once, and lists them by name.
func (r Register) Survey(ctx context.Context) []*pb.OtherCluster {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var list []*pb.OtherCluster
	var asking sync.WaitGroup
	for _, name := range slices.Sorted(maps.Keys(r)) {
		c := r[name]
		listed := &pb.OtherCluster{Name: name, Addr: c.Addr, Tls: c.TLS, HasToken: c.Token != ""}
		list = append(list, listed)
		asking.Go(func() {
			var err error
			if listed.Summary, err = c.ask(ctx); err != nil {
				listed.Error = err.Error()
			}
		})
	}
	asking.Wait()
	return list
}

func (c Cluster) ask(ctx context.Context) (*pb.ClusterSummary, error) {
	target := url.URL{Scheme: "http", Host: c.Addr, Path: pb.MonitorGetSummaryProcedure}
	if c.TLS {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), strings.NewReader("{}"))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	// No proxy, which would see the token.
	response, err := outbound.Client(&http.Transport{TLSClientConfig: c.tlsConfig()}).Do(request)
	if err != nil {
		return nil, errors.New(outbound.Explain(err))
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, errors.New("it wants a token that may read its status")
	default:
		return nil, errors.New(outbound.ExplainStatus(response.StatusCode))
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerSize))
	if err != nil {
		return nil, errors.New(outbound.Explain(err))
	}
	return decodeSummary(answer)
}

// decodeSummary lets only numbers and known words through.
func decodeSummary(answer []byte) (*pb.ClusterSummary, error) {
	var response pb.GetSummaryResponse
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(answer, &response) != nil {
		return nil, errStrange
	}
	s := response.Summary
	if !slices.Contains([]string{healthy, degraded, unavailable}, s.GetHealth()) ||
		min(s.Nodes, s.NodesReachable, s.Shards, s.ShardsWithLeader, s.AlertsFiring) < 0 || min(s.Bytes, s.CapacityBytes) < 0 {
		return nil, errStrange
	}
	return s, nil
}
