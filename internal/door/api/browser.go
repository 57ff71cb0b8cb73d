package api

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// checkPage refuses what a web page other than our console can make a browser send.
func (d *Door) checkPage(r *http.Request) error {
	return pageGuard{hosts: d.Hosts, asksForLogin: func() bool {
		_, open := d.Gate.Anonymous().RightsNow()
		return !open
	}}.check(r)
}

// A pageGuard admits pages of the node's own origin only. By DNS rebinding any site can seem to
// be that, but not under a name that is ours, not with a certificate, and not with a login, which
// the console keeps by origin and never in a cookie.
type pageGuard struct {
	hosts        []string
	asksForLogin func() bool
}

func (g pageGuard) check(r *http.Request) error {
	origin, err := ownOrigin(r)
	if err != nil {
		return err
	}
	// The browser has checked a certificate, ours or a proxy's, for the page's name. The Origin alone does
	// not show that: a page with its own certificate can send a form to its rebound name without TLS.
	if origin != nil && origin.Scheme == "https" && (r.TLS != nil || r.Header.Get("Sec-Fetch-Site") == "same-origin") {
		return nil
	}
	name := r.Host
	if origin != nil && !g.isOurs(origin.Host) {
		name = origin.Host
	}
	// Browsers put an Origin on every request that may change something. A rebound page's GET has
	// none, so it looks like any program's, but those have no reason to reach loopback by a strange name.
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	switch {
	case g.isOurs(name):
		return nil
	case local == nil || local.IP.IsLoopback():
		return refuse(http.StatusForbidden, "over loopback the Host must be localhost, an IP address or the name that the node listens on or advertises, not %.80q", name)
	case origin != nil && !g.asksForLogin():
		return refuse(http.StatusForbidden, "a cluster with no users serves a browser only by HTTPS, by IP address, or by the name that the node listens on or advertises, not by %.80q", name)
	default:
		return nil
	}
}

// ownOrigin returns the request's Origin, if it has one, or an error if another site has sent it.
func ownOrigin(r *http.Request) (*url.URL, error) {
	foreign := refuse(http.StatusForbidden, "requests from the pages of other sites are not served")
	site, origins := r.Header.Get("Sec-Fetch-Site"), r.Header.Values("Origin")
	if site != "" && site != "none" && site != "same-origin" {
		return nil, foreign
	}
	if len(origins) == 0 {
		return nil, nil //nolint:nilnil // it is no page's, or only reads
	}
	origin, err := url.Parse(origins[0])
	// A proxy may have changed the Host, but browsers send Sec-Fetch-Site only by HTTPS and to localhost.
	if err != nil || len(origins) > 1 || origin.Host == "" || site != "same-origin" && !strings.EqualFold(origin.Host, r.Host) {
		return nil, foreign
	}
	return origin, nil
}

func (g pageGuard) isOurs(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	isHost := func(name string) bool { return strings.EqualFold(host, name) }
	_, err := netip.ParseAddr(host)
	return err == nil || isHost("localhost") || slices.ContainsFunc(g.hosts, isHost)
}
