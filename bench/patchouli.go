package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
	"github.com/patchouli/patchouli/internal/verify/mutants"
	"github.com/patchouli/patchouli/node"
)

const patchouliModule = "github.com/patchouli/patchouli"

type patchouli struct {
	processes
	shards int
	// stock has the load go through go-redis.
	stock       bool
	edits       mutants.Mutant
	dir, binary string
	resp, http  []string
}

func (*patchouli) name() string { return "Patchouli" }

func (p *patchouli) start(ctx context.Context, dir string) (err error) {
	p.dir = dir
	if p.binary, err = buildPatchouli(ctx, dir, p.edits); err != nil {
		return err
	}
	var peers []string
	if err := fillAddresses(&peers, &p.resp, &p.http); err != nil {
		return err
	}
	for i, name := range memberNames {
		err := p.launch(filepath.Join(dir, name+".log"), p.binary, "serve",
			"--name", name, "--data", filepath.Join(dir, name), "--cluster", memberList("", peers),
			"--peer", peers[i], "--resp", p.resp[i], "--http", p.http[i], "--shards", strconv.Itoa(p.shards))
		if err != nil {
			return err
		}
	}
	return nil
}

// buildPatchouli builds in Patchouli's own module, so that the peers have no say
// in the versions of its dependencies.
func buildPatchouli(ctx context.Context, dir string, edits mutants.Mutant) (string, error) {
	listed, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", patchouliModule).Output()
	if err != nil {
		return "", fmt.Errorf("finding the source (run the benchmark from its own folder): %w", err)
	}
	binary, err := filepath.Abs(filepath.Join(dir, "patchouli"))
	if err != nil {
		return "", err
	}
	root := strings.TrimSpace(string(listed))
	overlay, err := edits.WriteOverlay(root, filepath.Dir(binary))
	if err != nil {
		return "", err
	}
	build := exec.CommandContext(ctx, "go", "build", "-C", root, "-overlay", overlay, "-o", binary, "./cmd/patchouli")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building: %w\n%s", err, output)
	}
	return binary, nil
}

// leader returns that of the first shard.
func (p *patchouli) leader(ctx context.Context) (int, error) {
	for _, addr := range p.http {
		response, err := get(ctx, "http://"+addr+"/readyz")
		if err != nil {
			return 0, err
		}
		response.Body.Close()
	}
	shards, err := p.ledShards(ctx)
	if err != nil {
		return 0, err
	}
	return slices.Index(memberNames, shards[0].Leader), nil
}

func (p *patchouli) statusOf(ctx context.Context, member int) (status node.Status, err error) {
	response, err := get(ctx, "http://"+p.http[member]+"/v1/status")
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&status)
	return status, err
}

// ledShards fails unless every shard is there and has a leader.
func (p *patchouli) ledShards(ctx context.Context) ([]node.ShardStatus, error) {
	status, err := p.statusOf(ctx, 0)
	if err != nil {
		return nil, err
	}
	shards := slices.DeleteFunc(status.Shards, func(s node.ShardStatus) bool { return s.Leader == "" })
	if len(shards) != p.shards {
		return nil, fmt.Errorf("%d shards have a leader, not %d", len(shards), p.shards)
	}
	return shards, nil
}

// diskUse is the size of the first member's files.
func (p *patchouli) diskUse() (bytes int64, err error) {
	files, err := os.ReadDir(filepath.Join(p.dir, memberNames[0]))
	for _, file := range files {
		if info, err := file.Info(); err == nil { // or it has just been removed
			bytes += info.Size()
		}
	}
	return bytes, err
}

// admin runs one of the commands that change a cluster.
func (p *patchouli) admin(ctx context.Context, args ...string) error {
	command := exec.CommandContext(ctx, p.binary, slices.Concat(args, []string{"--addr", p.http[0]})...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}

// carryOut starts a plan and waits for its end, which the command would notice too
// late to time it by.
func (p *patchouli) carryOut(ctx context.Context, args ...string) error {
	const poll = 25 * time.Millisecond
	if err := p.admin(ctx, append(args, "--no-wait")...); err != nil {
		return err
	}
	for sleep(ctx, poll) == nil {
		status, err := p.statusOf(ctx, 0)
		if err != nil || len(status.Plans) > 0 && status.Plans[len(status.Plans)-1].Finished() {
			return err
		}
	}
	return ctx.Err()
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

func (p *patchouli) connect(ctx context.Context, member int) (loadgen.Store, error) {
	if !p.stock {
		return loadgen.Dial(ctx, p.resp[member])
	}
	c := p.dial(member)
	context.AfterFunc(ctx, func() { c.Close() })
	return stockStore{c}, nil
}

type stockStore struct{ client *redis.Client }

func (s stockStore) Set(ctx context.Context, items []loadgen.Item) error {
	return pipeline(ctx, s.client, len(items), func(p redis.Pipeliner, i int) { p.Set(ctx, string(items[i].Key), items[i].Value, 0) })
}

func (s stockStore) Get(ctx context.Context, items []loadgen.Item) error {
	for _, item := range items {
		value, err := s.client.Get(ctx, string(item.Key)).Result()
		if err = cmp.Or(err, item.CheckSize(len(value))); err != nil {
			return err
		}
	}
	return nil
}

// dial returns a stock client, for the commands that the load generator lacks.
func (p *patchouli) dial(member int) *redis.Client {
	const noRetries = -1
	return redis.NewClient(&redis.Options{Addr: p.resp[member], PoolSize: 1, MaxRetries: noRetries})
}

// A redisRequest is one request of a stock client.
type redisRequest func(context.Context, *redis.Client) error

func (p *patchouli) repeating(request redisRequest) workload {
	return func(ctx context.Context, member int) (loadgen.Client, error) {
		c := p.dial(member)
		context.AfterFunc(ctx, func() { c.Close() })
		return func(ctx context.Context) (int, error) { return 1, request(ctx, c) }, nil
	}
}
