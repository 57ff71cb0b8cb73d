package alert

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestWhatAWebhookGets(t *testing.T) {
	bodies := make(chan string, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("Content-Type"), " ", string(body))
	}))
	defer receiver.Close()
	w := Webhook{URL: receiver.URL + "/hook?key=1", Cluster: "shop"}
	incident := Incident{Rule: "quota", Subject: "namespace x", Summary: "<!all> is full", Fired: epoch.Unix(), Cleared: epoch.Unix() + 90}
	const common = `"id":"quota/namespace x/1936753200","cluster":"shop","sender":"a","rule":"quota","subject":"namespace x","severity":"warning",` +
		`"summary":"\u003c!all\u003e is full","remedy":"Raise the quota or delete keys, before writes are refused.",` +
		`"runbook":"docs/runbook.md#quota","fired":"2031-05-17T03:00:00Z"`
	for clearing, want := range map[bool]string{
		false: `{"text":"[Patchouli shop] WARNING quota: ‹!all› is full. Raise the quota or delete keys, before writes are refused. ` +
			`See docs/runbook.md#quota","status":"firing",` + common + `}`,
		true: `{"text":"[Patchouli shop] CLEARED quota, after 1m30s. It was: ‹!all› is full.","status":"cleared",` + common + `,"cleared":"2031-05-17T03:01:30Z"}`,
	} {
		if err := Post(t.Context(), w, Notice{incident, clearing}.Message(w, "a")); err != nil {
			t.Fatal(err)
		}
		if got := <-bodies; got != "POST /hook?key=1 application/json "+want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAFailureSaysWhyAndKeepsTheSecret(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	for want, handler := range map[string]http.HandlerFunc{
		"redirects are not followed": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		},
		"it answered 404 Not Found": func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusNotFound) },
		"did not answer in HTTP": func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintln(conn, r.URL.Path)
			conn.Close()
		},
		"did not answer in time": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
	} {
		receiver, ctx := httptest.NewServer(handler), t.Context()
		if strings.HasSuffix(want, "in time") {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, 50*time.Millisecond)
			defer cancel()
		}
		w := Webhook{URL: strings.Replace(receiver.URL, "//", "//user:secret@", 1) + "/secret"}
		if err := Post(ctx, w, TestMessage(w, "a")); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
		receiver.Close()
	}
}

func TestBadWebhooksAreRefusedUnquoted(t *testing.T) {
	for _, w := range []Webhook{
		{URL: "secret"}, {URL: "ftp://127.0.0.1/secret"}, {URL: "http:///secret"}, {URL: "http://127.0.0.1/secret\n"},
		{URL: "http://127.0.0.1/" + strings.Repeat("secret", 400)}, {Cluster: "two\nlines"}, {Cluster: strings.Repeat("x", 64)},
	} {
		if err := w.Validate(); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.60q: %v", w, err)
		}
	}
}
