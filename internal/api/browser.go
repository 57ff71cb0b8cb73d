package api

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// checkNotFromPage refuses what a web page can make a browser send. We serve no page,
// so none has any business here, not even one that seems to be of our own origin: by
// DNS rebinding, any site can.
//
// Browsers put an Origin on every request that may change something. A rebound page's
// GET has none, but it names that page's site as its Host, and nobody has a reason to
// reach loopback by a public name other than those that we were told of.
func checkNotFromPage(r *http.Request, hosts ...string) error {
	site := r.Header.Get("Sec-Fetch-Site")
	if len(r.Header.Values("Origin")) > 0 || site != "" && site != "none" {
		return refuse(http.StatusForbidden, "requests from web pages are not served")
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if local != nil && !local.IP.IsLoopback() {
		return nil
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	isHost := func(name string) bool { return strings.EqualFold(host, name) }
	if _, err := netip.ParseAddr(host); err == nil || isHost("localhost") || slices.ContainsFunc(hosts, isHost) {
		return nil
	}
	return refuse(http.StatusForbidden, "over loopback the Host must be localhost, an IP address or the name that the node listens on or advertises, not %.80q", host)
}
