package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/node"
)

const patchouliModule = "github.com/patchouli/patchouli"

type patchouli struct {
	resp, http []string
}

func (*patchouli) name() string { return "patchouli" }

func (p *patchouli) start(ctx context.Context, dir string, running *processes) error {
	binary, err := buildPatchouli(ctx, dir)
	if err != nil {
		return err
	}
	var peers []string
	if err := fillAddresses(&peers, &p.resp, &p.http); err != nil {
		return err
	}
	for i, name := range memberNames {
		err := running.start(filepath.Join(dir, name+".log"), binary, "serve",
			"--name", name, "--data", filepath.Join(dir, name), "--cluster", memberList("", peers),
			"--peer", peers[i], "--resp", p.resp[i], "--http", p.http[i])
		if err != nil {
			return err
		}
	}
	return nil
}

// buildPatchouli builds in Patchouli's own module, so that the peers have no say
// in the versions of its dependencies.
func buildPatchouli(ctx context.Context, dir string) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", patchouliModule).Output()
	if err != nil {
		return "", fmt.Errorf("finding the source (run the benchmark from its own folder): %w", err)
	}
	binary, err := filepath.Abs(filepath.Join(dir, "patchouli"))
	if err != nil {
		return "", err
	}
	build := exec.CommandContext(ctx, "go", "build", "-C", strings.TrimSpace(string(root)), "-o", binary, "./cmd/patchouli")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building: %w\n%s", err, output)
	}
	return binary, nil
}

func (p *patchouli) leader(ctx context.Context) (int, error) {
	for _, addr := range p.http {
		response, err := get(ctx, "http://"+addr+"/readyz")
		if err != nil {
			return 0, err
		}
		response.Body.Close()
	}
	response, err := get(ctx, "http://"+p.http[0]+"/v1/status")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var status node.Status
	if err := json.NewDecoder(response.Body).Decode(&status); err != nil {
		return 0, err
	}
	if len(status.Shards) != 1 || !slices.Contains(memberNames, status.Shards[0].Leader) {
		return 0, fmt.Errorf("want one shard with a leader, and have %+v", status.Shards)
	}
	return slices.Index(memberNames, status.Shards[0].Leader), nil
}

func get(ctx context.Context, url string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return response, nil
}

func (p *patchouli) connect(member int) (conn, error) {
	const noRetries = -1
	return redisConn{redis.NewClient(&redis.Options{Addr: p.resp[member], PoolSize: 1, MaxRetries: noRetries})}, nil
}

type redisConn struct{ *redis.Client }

func (c redisConn) put(ctx context.Context, key, value string) error {
	return c.Set(ctx, key, value, 0).Err()
}
