package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/data/sm"
	"github.com/patchouli/patchouli/internal/door/access"
)

const idempotencyHeader = "Idempotency-Key"

// A caller is who has sent one HTTP request, and the only way from there to the data.
type caller struct {
	session access.Session
	counted *counted
	client  *client.Client
	// ctx is the request's, without the timeout.
	ctx     context.Context
	meter   meter
	body    io.ReadCloser
	control *http.ResponseController // of a stream
}

type callerKey struct{}

func callerOf(ctx context.Context) *caller { return ctx.Value(callerKey{}).(*caller) }

// clientOf returns the caller's client of a namespace.
func clientOf(ctx context.Context, namespace string) *client.Client {
	return callerOf(ctx).client.Namespace(cmp.Or(namespace, request.DefaultNamespace))
}

func (d *Door) admit(r *http.Request, needsAdmin bool) (*caller, error) {
	ctx, cancel := context.WithTimeout(r.Context(), d.RequestTimeout)
	defer cancel()
	session, err := d.login(ctx, r)
	if err != nil {
		return nil, err
	}
	if err := authorizeRoute(ctx, session, r, needsAdmin); err != nil {
		return nil, err
	}
	c := &caller{session: session, counted: d.count(session, r), meter: meter{budget: d.budget, free: allowance}}
	c.client, c.body = attach.Client(patient{metered{c.counted, &c.meter}, d, c}), meteredBody{r.Body, &c.meter}
	switch keys := r.Header.Values(idempotencyHeader); {
	case len(keys) == 0:
	case needsAdmin:
		return nil, refuse(http.StatusBadRequest, "only requests for data take an %s", idempotencyHeader)
	case len(keys) > 1:
		return nil, refuse(http.StatusBadRequest, "there is more than one %s", idempotencyHeader)
	default:
		c.client = c.client.Idempotent(keys[0])
	}
	return c, nil
}

func (d *Door) login(ctx context.Context, r *http.Request) (access.Session, error) {
	header := r.Header.Get("Authorization")
	if header == "" {
		return d.Gate.Anonymous(), nil
	}
	if name, password, ok := r.BasicAuth(); ok {
		return d.Gate.Login(ctx, name, password)
	}
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return d.Gate.Login(ctx, "", strings.TrimSpace(token))
	}
	return d.Gate.Anonymous(), refuse(http.StatusUnauthorized, "the Authorization is neither Basic nor Bearer")
}

func authorize(ctx context.Context, session access.Session, needsAdmin bool) error {
	rights, err := session.Rights(ctx)
	if err == nil && needsAdmin && !rights.Admin {
		return denied(http.StatusForbidden, access.NoPerm, errors.New("user "+session.Name()+" is not an administrator"))
	}
	return err
}

// patience returns the context for a command. A SPREAD may have millions of elements to move.
func patience(ctx context.Context, command string) (context.Context, context.CancelFunc) {
	if found, _ := sm.Lookup([]byte(command)); found.Name == "spread" {
		return context.WithTimeout(callerOf(ctx).ctx, request.MaxDuration)
	}
	return ctx, func() {}
}
