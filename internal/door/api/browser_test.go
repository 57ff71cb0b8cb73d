package api

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/door/backend"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

func TestWhichPagesAndNamesReachANode(t *testing.T) {
	const loopback, network = "127.0.1.1", "192.0.2.1"
	for name, test := range map[string]struct {
		local, host, origin, site string
		tls, hasUsers, served     bool
	}{
		"a program by a strange name over loopback": {local: loopback, host: "site.example"},
		"a program by the advertised name":          {local: loopback, host: "db.example", served: true},
		"a program by any name over a network":      {local: network, host: "site.example", served: true},

		"the console":                  {local: loopback, host: "127.0.0.1:1", origin: "http://127.0.0.1:1", site: "same-origin", served: true},
		"the console, port-forwarded":  {local: loopback, host: "localhost:2", origin: "http://localhost:2", site: "same-origin", served: true},
		"the console by IP address":    {local: network, host: "192.0.2.1:1", origin: "http://192.0.2.1:1", served: true},
		"the console by its name":      {local: network, host: "DB.example:1", origin: "http://db.example:1", served: true},
		"the console by another name":  {local: network, host: "alias.example", origin: "http://alias.example", hasUsers: true, served: true},
		"a TLS proxy that keeps Host":  {local: loopback, host: "proxy.example", origin: "https://proxy.example", site: "same-origin", served: true},
		"a TLS proxy that sets Host":   {local: network, host: "upstream:1", origin: "https://proxy.example", site: "same-origin", served: true},
		"TLS and an older browser":     {local: network, host: "alias.example", origin: "https://alias.example", tls: true, served: true},
		"a TLS proxy, older browser":   {local: network, host: "proxy.example", origin: "https://proxy.example", hasUsers: true, served: true},
		"another site by TLS":          {local: network, host: "proxy.example", origin: "https://site.example", site: "cross-site", hasUsers: true},
		"a sibling site by TLS":        {local: network, host: "proxy.example", origin: "https://a.proxy.example", site: "same-site", hasUsers: true},
		"another site, older browser":  {local: network, host: "proxy.example", origin: "https://site.example", hasUsers: true},
		"another port":                 {local: network, host: "192.0.2.1:1", origin: "http://192.0.2.1:2"},
		"a sandboxed frame":            {local: loopback, host: "localhost", origin: "null", site: "same-origin"},
		"another site's image":         {local: network, host: "192.0.2.1:1", site: "cross-site"},
		"rebound to loopback":          {local: loopback, host: "site.example", origin: "http://site.example", hasUsers: true},
		"rebound, and reading":         {local: loopback, host: "site.example", site: "same-origin"},
		"rebound to an open cluster":   {local: network, host: "site.example", origin: "http://site.example"},
		"rebound from a page with TLS": {local: loopback, host: "site.example:1", origin: "https://site.example:1"},
		"rebound to a plain proxy":     {local: loopback, host: "127.0.0.1:1", origin: "http://site.example"},
		"rebound, whatever it is told": {local: loopback, host: "127.0.0.1:1", origin: "http://site.example", site: "same-origin"},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(test.local)})
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://"+test.host+"/v1/plans", nil)
		for header, value := range map[string]string{"Origin": test.origin, "Sec-Fetch-Site": test.site} {
			if value != "" {
				r.Header.Set(header, value)
			}
		}
		if test.tls {
			r.TLS = new(tls.ConnectionState)
		}
		guard := pageGuard{hosts: []string{"db.example"}, asksForLogin: func() bool { return test.hasUsers }}
		if err := guard.check(r); (err == nil) != test.served {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAReboundPageBeyondLoopbackGetsNothingWithUsersOrWithout(t *testing.T) {
	n, err := node.Start(node.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	door := New(Config{Node: n, Gate: access.NewGate(backend.Of(n), false), RequestTimeout: time.Minute})
	expect := func(host string, want int) {
		t.Helper()
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.1")})
		body := strings.NewReader(`{"name": "root", "rights": {"admin": true}, "token": true}`)
		r, w := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://"+host+pb.AdminPutUserProcedure, body), httptest.NewRecorder()
		r.Header = http.Header{"Origin": {"http://" + host}, "Content-Type": {"application/json"}}
		if door.ServeHTTP(w, r); w.Code != want {
			t.Errorf("a page of %s got %d %s, want %d", host, w.Code, w.Body, want)
		}
	}
	expect("site.example", http.StatusForbidden)
	expect("192.0.2.1", http.StatusOK)
	expect("site.example", http.StatusUnauthorized)
}
