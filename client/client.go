package client

import (
	"context"
	"strconv"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/host"
)

// A Client is a view of one namespace of a store. It holds no resources.
type Client struct {
	store     *store
	namespace string
	stale     bool
	once      *request.Once
}

func init() {
	host.NewClient = func(backend request.Backend) any { return newClient(backend) }
}

func newClient(backend request.Backend) *Client {
	h, ok := backend.(host.Host)
	if !ok {
		h = host.Real{}
	}
	return &Client{store: &store{backend: backend, host: h}, namespace: request.DefaultNamespace}
}

// Namespace returns a client of the named namespace. A namespace needs no
// creation, and is the one that a Redis client reaches with SELECT name.
func (c *Client) Namespace(name string) *Client {
	derived := *c
	derived.namespace = name
	return &derived
}

// Stale returns a client whose reads are answered by the nearest replica from
// what it has. They need no quorum, and may miss any number of recent writes,
// the caller's own included. Its writes are as safe as any other client's.
func (c *Client) Stale() *Client {
	derived := *c
	derived.stale = true
	return &derived
}

// Idempotent returns a client for one write that is safe to repeat, through any node: an
// operation or a batch that has run under the same key in the last ten minutes gives its
// first result again, be it an error. So after [ErrUnknownOutcome], run it again until
// it succeeds or fails for a reason of its own. [ErrUnavailable] and [ErrQuota] may speak
// only for the latest run.
//
// The ten minutes are a TTL, and so end early if a shard's time jumps ahead.
// The key has 1 to 256 bytes, and must be new for each write. Txn and locks are refused.
func (c *Client) Idempotent(key string) *Client {
	derived := *c
	derived.once = &request.Once{Key: key}
	return &derived
}

// Len counts the keys in the namespace. Like Namespaces and Quota it asks one
// shard after another, so on several shards the sum is not of one instant.
func (c *Client) Len() *Op[int] {
	return newOp(c, asCount, words("DBSIZE"))
}

// Flush deletes every key in the namespace, at one instant.
func (c *Client) Flush() *Action {
	return newAction(c, words("FLUSHDB"))
}

// Namespaces lists the namespaces that hold keys, each with its number of keys.
func (c *Client) Namespaces() *Op[map[string]int] {
	return newOp(c, mapOf(asCount), words("NAMESPACES"))
}

// Quota is the logical size of a store's data or a namespace's, and the
// size past which writes that grow it fail with [ErrQuota]. Both are in bytes.
type Quota struct {
	Used  int64
	Limit int64
}

// Quota reads the store's quota.
func (c *Client) Quota() *Op[Quota] { return c.quota("QUOTA") }

// NamespaceQuota reads the namespace's own quota, whose Limit is 0 if it has none.
func (c *Client) NamespaceQuota() *Op[Quota] { return c.quota("NSQUOTA") }

func (c *Client) quota(command string) *Op[Quota] {
	return newOp(c, func(v reply.Value) (Quota, error) {
		sizes, err := mapOf(asInt)(v)
		return Quota{Used: sizes["used"], Limit: sizes["limit"]}, err
	}, words(command))
}

// SetQuota changes the limit of the store's quota. It evicts nothing.
// Each shard enforces the share that matches its slots, within a second or two.
func (c *Client) SetQuota(limit int64) *Action {
	return newAction(c, words("SETQUOTA", strconv.FormatInt(limit, 10)))
}

// A store is what all the clients derived from one call of New share, or from
// the client that one run of a transaction's function is given.
type store struct {
	backend request.Backend
	attempt *attempt // in place of the backend, inside Txn
	host    host.Host
}

// accepts reports whether s may run what the clients of other have made.
func (s *store) accepts(other *store) bool {
	return other == s || s.attempt != nil && other == s.attempt.series.store
}

// execute answers every request, though the backend may take several calls.
func (s *store) execute(ctx context.Context, requests []request.Request) {
	if s.attempt != nil {
		s.attempt.execute(ctx, requests)
		return
	}
	for len(requests) > 0 && ctx.Err() == nil {
		s.backend.Execute(ctx, requests)
		for len(requests) > 0 && requests[0].Reply != nil {
			requests = requests[1:]
		}
	}
	for i := range requests {
		if requests[i].Reply == nil {
			requests[i].Reply = notSent
		}
	}
}

var notSent = reply.AppendError(nil, request.Unavailable+" the request was not sent")

// executeOne runs a request and returns its reply, unless that is an error.
func (s *store) executeOne(ctx context.Context, r request.Request) (reply.Value, error) {
	requests := []request.Request{r}
	s.execute(ctx, requests)
	return parseReply(ctx, requests[0].Reply)
}
