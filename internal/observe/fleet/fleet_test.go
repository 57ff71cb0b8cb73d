package fleet

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/patchouli/patchouli/node"
)

const fine = `{"summary": {"health": "ok", "nodes": 3, "bytes": "77", "addedLater": "<b>"}}`

func serve(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

func says(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "TOKEN", r.Header.Get("Authorization")))
	}
}

func TestWhatTheOtherEndSaysIsNotTrusted(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	strange := errStrange.Error()
	cases := map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"echo":     {says(500, "TOKEN"), "it answered 500 Internal Server Error"},
		"locked":   {says(401, "TOKEN"), "it wants a token that may read its status"},
		"words":    {says(200, `{"summary": {"health": "TOKEN"}}`), strange},
		"negative": {says(200, `{"summary": {"health": "ok", "bytes": -1}}`), strange},
		"empty":    {says(200, `{}`), strange},
		"page":     {says(200, `<html>`), strange},
		"huge":     {says(200, strings.Repeat(" ", maxAnswerSize)+fine), strange},
		"moved": {
			func(w http.ResponseWriter, r *http.Request) {
				http.Redirect(w, r, "http://"+elsewhere, http.StatusTemporaryRedirect)
			},
			"it answered 307 Temporary Redirect, and redirects are not followed",
		},
		"silent": {func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body); <-r.Context().Done() }, "it did not answer in time"},
	}
	register := Register{}
	for name, c := range cases {
		register[name] = Cluster{Addr: serve(t, c.handler), Token: "secret"}
	}
	list := register.Survey(t.Context())
	for _, listed := range list {
		if listed.Summary != nil || listed.Error != cases[listed.Name].want || strings.Contains(listed.String(), "secret") {
			t.Errorf("got %v, want %s", listed, cases[listed.Name].want)
		}
	}
	if len(list) != len(cases) {
		t.Errorf("%d are listed", len(list))
	}
}

func TestAllAreAskedAtOnceWithTheirOwnTokens(t *testing.T) {
	register := Register{}
	var arrived sync.WaitGroup
	for i := range 3 {
		arrived.Add(1)
		register[fmt.Sprint("c", i)] = Cluster{Token: fmt.Sprint("token", i), Addr: serve(t, func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Authorization"); got != fmt.Sprint("Bearer token", i) {
				t.Errorf("cluster %d got %q", i, got)
			}
			arrived.Done()
			arrived.Wait()
			_, _ = io.WriteString(w, fine)
		})}
	}
	for i, listed := range register.Survey(t.Context()) {
		if listed.Name != fmt.Sprint("c", i) || !listed.HasToken || listed.Summary.GetBytes() != 77 {
			t.Errorf("%v", listed)
		}
	}
}

func TestTLS(t *testing.T) {
	s := httptest.NewUnstartedServer(says(200, fine))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	defer s.Close()
	addr, ca := s.Listener.Addr().String(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	list := Register{"a": {Addr: addr, TLS: true, CA: string(ca)}, "b": {Addr: addr, TLS: true}}.Survey(t.Context())
	if list[0].Summary.GetNodes() != 3 || !strings.Contains(list[1].Error, "certificate") {
		t.Errorf("%v", list)
	}
}

func TestBadClustersAreRefused(t *testing.T) {
	const addr = "127.0.0.1:1"
	for _, c := range []struct {
		name    string
		cluster Cluster
		want    string
	}{
		{"Big", Cluster{Addr: addr}, "the name"},
		{"a", Cluster{Addr: "127.0.0.1"}, "the address"},
		{"a", Cluster{Addr: "127.0.0.1:0"}, "the address"},
		{"a", Cluster{Addr: "http://" + addr}, "the address"},
		{"a", Cluster{Addr: "secret@" + addr}, "the address"},
		{"a", Cluster{Addr: "127.0.0.1/path:1"}, "the address"},
		{"a", Cluster{Addr: addr, Token: "secret\n"}, "the token"},
		{"a", Cluster{Addr: addr, CA: "x"}, "TLS is off"},
		{"a", Cluster{Addr: addr, CA: "x", TLS: true}, "no certificate"},
	} {
		if err := c.cluster.Validate(c.name); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v, want %s", c.cluster, err, c.want)
		}
	}
	var register Register
	for i := range maxClusters + 1 {
		if err := register.Put(fmt.Sprint(i), Cluster{}); (err != nil) != (i == maxClusters) {
			t.Errorf("cluster %d: %v", i, err)
		}
	}
}

func TestHealth(t *testing.T) {
	for want, change := range map[string]func(*node.Status){
		healthy:     func(*node.Status) {},
		degraded:    func(s *node.Status) { s.Nodes[1].Reachable = false },
		unavailable: func(s *node.Status) { s.Shards[0].Leader = "" },
	} {
		status := node.Status{
			Ready: true, Room: node.Room{Capacity: 800}, Nodes: []node.MemberStatus{{Reachable: true}, {Reachable: true}},
			Shards: []node.ShardStatus{{Leader: "a", Slots: 16384, Bytes: 5, Replicas: []string{"a", "b"}}, {}},
		}
		change(&status)
		if got := Summarize(status, 0); got.Health != want || got.Bytes != 5 || got.CapacityBytes != 400 || got.Shards != 1 {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
