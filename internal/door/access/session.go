package access

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/door/script"
)

// The first words of the errors for a caller that is nobody, and for one that lacks a right.
const (
	NoAuth = "NOAUTH"
	NoPerm = "NOPERM"
)

// NoAuthText is in Redis's words, which clients look for.
const NoAuthText = NoAuth + " Authentication required."

// A Session is a request.Backend with the rights of one caller. It is nobody again once the
// secret that it was opened with has changed.
type Session struct {
	gate     *Gate
	name     string
	password passwordHash
	token    tokenHash
}

// Name returns the user's, which is empty for an anonymous caller.
func (s Session) Name() string { return s.name }

// Rights returns what the caller may do now, or ErrAnonymous. Any other error says why the
// node cannot tell.
func (s Session) Rights(ctx context.Context) (Rights, error) {
	r, err := s.gate.roster(ctx)
	if err != nil {
		return Rights{}, err
	}
	if s.gate.isOpen(r) {
		return Rights{Admin: true}, nil
	}
	if user := r.users[s.name]; s.password != "" && s.password == user.Password || s.token != "" && s.token == user.Token {
		return user.Rights, nil
	}
	return Rights{}, ErrAnonymous
}

var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// RightsNow is Rights for what a node answers by itself, and does not wait. A node that
// is no member of a cluster yet has nothing to give away, and is open unless it requires users.
func (s Session) RightsNow() (rights Rights, known bool) {
	if _, err := s.gate.node.Map(ended); err != nil && !s.gate.isIdle() {
		return Rights{Admin: !s.gate.required}, !s.gate.required
	}
	rights, err := s.Rights(ended)
	return rights, err == nil
}

// Execute implements request.Backend.
func (s Session) Execute(ctx context.Context, requests []request.Request) {
	rights, err := s.Rights(ctx)
	for i := range requests {
		r := &requests[i]
		if r.Reply != nil {
			continue
		}
		if r.Reply = s.refusal(rights, err, r); r.Reply != nil {
			continue
		}
		if r.Once != nil && r.Once.Owner != s.name {
			r.Once = &request.Once{Owner: s.name, Key: r.Once.Key, Until: r.Once.Until}
		}
		if r.Hold != 0 && !rights.mayHold(r) {
			r.Hold = 0
		}
	}
	if script.Wanted(requests) {
		s.gate.scripts.Execute(ctx, s.gate.node, s, requests)
		return
	}
	s.gate.node.Execute(ctx, requests)
}

// Refusal returns the error reply that Execute would give a request for who is asking, or nil.
func (s Session) Refusal(ctx context.Context, r *request.Request) []byte {
	rights, err := s.Rights(ctx)
	return s.refusal(rights, err, r)
}

func (s Session) refusal(rights Rights, err error, r *request.Request) []byte {
	switch {
	case err == nil && rights.Admin:
		return nil
	case errors.Is(err, ErrAnonymous):
		return reply.AppendError(nil, NoAuthText)
	case err != nil:
		return reply.AppendError(nil, request.FailureText(false, "the node does not know the cluster's users"))
	}
	for command := range commandsOf(r) {
		own, second := sm.Needs(command)
		for _, need := range [...]sm.Need{own, second} {
			if !rights.meets(need) {
				return reply.AppendError(nil, s.lacks(need))
			}
		}
	}
	return nil
}

func (s Session) lacks(need sm.Need) string {
	if need.Right == sm.Administer {
		return fmt.Sprintf("%s user %s is not an administrator", NoPerm, s.name)
	}
	verb := map[sm.Right]string{sm.Read: "read", sm.Write: "write to"}[need.Right]
	return fmt.Sprintf("%s user %s may not %s namespace %.140q", NoPerm, s.name, verb, need.Namespace)
}

// mayHold reports whether all that a request would keep locked is the caller's to write.
// A command that names no key locks every namespace.
func (r Rights) mayHold(req *request.Request) bool {
	return r.Admin || !slices.ContainsFunc(slices.Collect(commandsOf(req)), func(c request.Command) bool {
		if len(c.Args) == 0 {
			return true
		}
		command, _ := sm.Lookup(c.Args[0])
		return len(command.Keys(c.Args)) == 0 || !r.meets(sm.Need{Namespace: c.Namespace, Right: sm.Write})
	})
}

func commandsOf(r *request.Request) iter.Seq[request.Command] {
	return func(yield func(request.Command) bool) {
		for _, condition := range r.Conditions {
			if !yield(condition.Command) {
				return
			}
		}
		slices.Values(r.Commands)(yield)
	}
}
