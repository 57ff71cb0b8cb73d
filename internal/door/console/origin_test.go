package console_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// Only the browser knows these names, as those of the test's own servers.
var withTestNames = chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1")

func renamed(address, name string) string { return strings.Replace(address, "127.0.0.1", name, 1) }

func (m *member) proxy(keepHost bool) http.Handler {
	return &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(&url.URL{Scheme: "http", Host: m.doors.HTTPAddr()}); keepHost {
			r.Out.Host = r.In.Host
		}
	}}
}

func TestBrowserWorksBehindAProxy(t *testing.T) {
	a := startCluster(t, 1)[0]
	b := openTab(t, "about:blank", withTestNames, chromedp.IgnoreCertErrors)
	for i, keepHost := range []bool{true, false} {
		front := httptest.NewTLSServer(http.StripPrefix("/store", a.proxy(keepHost)))
		t.Cleanup(front.Close)
		b.do(chromedp.Navigate(renamed(front.URL, "proxy.test") + "/store/#/settings"))
		b.fill("Retries", fmt.Sprint(i+5))
		b.click("Save")
		b.see("saved.")
		a.expect(t, "Admin/GetSettings", "{}", fmt.Sprint(`"clientRetries":`, i+5))
	}
}

func TestBrowserGetsNothingForAnotherSite(t *testing.T) {
	a := startCluster(t, 1)[0]
	b := openTab(t, renamed(a.url(), "rebound.test"), withTestNames)
	b.see("The console cannot start", "rebound.test")
	if status := evaluate[int](b, `fetch('/v1/status').then((response) => response.status)`); status != http.StatusForbidden {
		t.Errorf("a rebound page's read got status %d", status)
	}

	// A page cannot read another origin's answer, so the node is asked what became of the request.
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(site.Close)
	increment := fmt.Sprintf(`fetch('%sv1/0/atoms/count?increment=1', {method: 'POST', mode: 'no-cors'}).then(() => true)`, a.url())
	for _, page := range []string{site.URL, renamed(site.URL, "site.test"), a.url()} {
		b.do(chromedp.Navigate(page))
		evaluate[bool](b, increment)
	}
	a.expect(t, "Store/GetAtom", `{"key": "Y291bnQ="}`, `"value":"MQ=="`) // count is 1, from our own page
}
