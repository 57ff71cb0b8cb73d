package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"connectrpc.com/connect"

	remoteclient "github.com/patchouli/patchouli/client/remote"
	"github.com/patchouli/patchouli/internal/pb"
)

// root returns the URL of the node's HTTP routes.
func (r *remote) root() *url.URL {
	root := *r.Addr.url
	if r.CA.tls != nil {
		root.Scheme = "https"
	}
	return &root
}

// Do sends a request with the flags' credentials, which makes r a connect.HTTPClient. It follows
// no redirect, which would turn a POST into a GET that then seems to have succeeded.
func (r *remote) Do(request *http.Request) (*http.Response, error) {
	if secret := r.secret(); secret != "" {
		request.SetBasicAuth(r.User, secret)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: r.CA.tls, DisableKeepAlives: true}
	client := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return client.Do(request)
}

func (r *remote) admin() pb.AdminClient { return pb.NewAdminClient(r, r.root().String()) }

// ask makes one call of a service, and returns its response or a *failure.
func ask[Request, Response any](ctx context.Context, r *remote, call func(context.Context, Request) (Response, error), request Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(r.Timeout))
	defer cancel()
	response, err := call(ctx, request)
	if err != nil {
		return response, r.rpcFailure(err)
	}
	return response, nil
}

func (r *remote) rpcFailure(err error) *failure {
	if answered, ok := errors.AsType[*connect.Error](err); ok && answered.Meta().Get("Patchouli-Outcome") != "" {
		return (&failure{Outcome: answered.Meta().Get("Patchouli-Outcome"), Reason: answered.Message(), Code: answered.Meta().Get("Patchouli-Code")}).hinted()
	}
	return r.unanswered(err)
}

// unanswered is the failure for an error of the connection.
func (r *remote) unanswered(err error) *failure {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return r.noAnswer(notApplied, op)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &failure{Outcome: refused, Reason: fmt.Sprintf("%s: %v; name its authority with --ca", r.Addr, untrusted)}
	}
	if r.root().Scheme == "http" && strings.Contains(err.Error(), "400 Bad Request") {
		err = fmt.Errorf("%w (if the node has TLS, give --ca or an https:// address)", err)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return r.noAnswer(unknown, err)
}

// dial connects the Go client.
func (r *remote) dial(ctx context.Context) (*remoteclient.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(r.Timeout))
	defer cancel()
	root := r.root()
	cfg := remoteclient.Config{Addrs: []string{net.JoinHostPort(root.Hostname(), cmp.Or(root.Port(), root.Scheme))}, Token: r.secret()}
	if cfg.Token != "" && r.User != "" {
		cfg.User, cfg.Password, cfg.Token = r.User, cfg.Token, ""
	}
	if root.Scheme == "https" {
		cfg.TLS = cmp.Or(r.CA.tls, &tls.Config{})
	}
	return remoteclient.Dial(ctx, cfg)
}
