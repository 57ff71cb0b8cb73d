// Package access says who a caller is and what it may do, alike for every front door.
//
// A door never holds the node's backend, only a [Session], which checks each request
// against the users in the node's latest map. So a change of rights reaches open
// connections, and no check needs a quorum. A cluster with no user is open to all,
// unless the gate requires users.
package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/door/audience"
	"github.com/patchouli/patchouli/internal/door/script"
)

// A Node is what a gate guards.
type Node interface {
	request.Backend
	audience.Broker
	// Map is that of registry.Store.
	Map(ctx context.Context) (*layout.Map, error)
}

// The reasons for which a caller is nobody.
var (
	ErrAnonymous     = errors.New("authentication is required")
	ErrWrongSecret   = errors.New("the user name, password or token is wrong")
	errBusyVerifying = errors.New("too many passwords are waiting to be checked")
)

// A Gate is shared by the doors of one node.
type Gate struct {
	node     Node
	required bool
	scripts  *script.Engine
	latest   atomic.Pointer[roster]
	// These are nil without GuardWhileIdle.
	idle      func() bool
	whileIdle func() *roster
	// hashing admits one password at a time, so that a flood of them takes one core at most.
	hashing chan struct{}

	mu sync.Mutex
	// verified spares callers that send their password with every request the cost of its hash.
	verified map[passwordHash][sha256.Size]byte
}

// NewGate returns a gate which, with required, admits nobody to a cluster that has no user.
func NewGate(node Node, required bool) *Gate {
	return &Gate{
		node: node, required: required, scripts: script.NewEngine(),
		hashing: make(chan struct{}, 1), verified: map[passwordHash][sha256.Size]byte{},
	}
}

// A roster is one revision of the users.
type roster struct {
	revision uint64
	users    map[string]User
	byToken  map[tokenHash]string
}

func (g *Gate) roster(ctx context.Context) (*roster, error) {
	if g.isIdle() {
		return g.whileIdle(), nil
	}
	m, err := g.node.Map(ctx)
	if err != nil {
		return nil, err
	}
	revision := m.Document(string(Users)).Revision
	if r := g.latest.Load(); r != nil && r.revision == revision {
		return r, nil
	}
	r := &roster{revision: revision, byToken: map[tokenHash]string{}}
	if r.users, err = Users.In(m); err != nil {
		return nil, err
	}
	for name, user := range r.users {
		if user.Token != "" {
			r.byToken[user.Token] = name
		}
	}
	g.latest.Store(r)
	return r, nil
}

func (g *Gate) isOpen(r *roster) bool { return len(r.users) == 0 && !g.required }

// Anonymous returns the session of a caller that has not said who it is.
func (g *Gate) Anonymous() Session { return Session{gate: g} }

// DefaultUser is the name that goes with a password alone, as in Redis.
const DefaultUser = "default"

// Login takes a user's password or token. A token needs no name.
func (g *Gate) Login(ctx context.Context, name, secret string) (Session, error) {
	r, err := g.roster(ctx)
	if err != nil {
		return g.Anonymous(), err
	}
	if len(secret) > maxPasswordSize || len(r.users) == 0 {
		return g.Anonymous(), ErrWrongSecret
	}
	token := hashToken(secret)
	if owner, ok := r.byToken[token]; ok && (name == owner || name == "" || name == DefaultUser) {
		return Session{gate: g, name: owner, token: token}, nil
	}
	// Clients with a token that has been replaced must not keep passwords waiting.
	if name == "" || strings.HasPrefix(secret, tokenPrefix) {
		return g.Anonymous(), ErrWrongSecret
	}
	password := r.users[name].Password
	if err := g.verify(ctx, password, secret); err != nil {
		return g.Anonymous(), err
	}
	return Session{gate: g, name: name, password: password}, nil
}

// maxVerified is more than the users that a registry has room for.
const maxVerified = 4096

func (g *Gate) verify(ctx context.Context, hash passwordHash, password string) error {
	quick := sha256.Sum256([]byte(string(hash) + password))
	known := func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.verified[hash] == quick
	}
	if known() {
		return nil
	}
	select {
	case g.hashing <- struct{}{}:
		defer func() { <-g.hashing }()
	case <-ctx.Done():
		return errBusyVerifying
	}
	if known() { // by a connection of the same pool
		return nil
	}
	if hash == "" {
		hash = decoy()
	}
	if !hash.matches(password) {
		return ErrWrongSecret
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.verified) == maxVerified {
		clear(g.verified)
	}
	g.verified[hash] = quick
	return nil
}
