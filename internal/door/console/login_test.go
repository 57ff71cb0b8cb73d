package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// startWithUsers returns a node whose users are admin, and shop with the password "shop password".
func startWithUsers(t *testing.T) *member {
	t.Helper()
	a := startCluster(t, 1)[0]
	a.call(t, "Admin/PutUser", `{"name": "admin", "rights": {"admin": true}, "password": %q}`, adminPassword)
	a.call(t, "Admin/PutUser", `{"name": "shop", "rights": {"write": ["orders"], "read": ["<b>prices</b>"]}, "password": "shop password"}`)
	return a
}

func TestBrowserLogsInAndOut(t *testing.T) {
	b := openTab(t, startWithUsers(t).url())
	b.logIn("admin", "wrong password")
	b.see("The user name, password or token is wrong.")
	b.shoot("login")
	b.logIn("admin", adminPassword)
	b.see("Overview", "on node a")
	b.do(chromedp.Reload())
	b.see("Overview")
	b.click("Log out")
	b.see("Log in")
	b.do(chromedp.Reload())
	b.see("Log in")
}

func TestBrowserShowsALimitedUserOnlyWhatItMayUse(t *testing.T) {
	a := startWithUsers(t)
	b := openTab(t, a.url()+"#/account")
	b.logIn("shop", "shop password")
	b.see("May read <b>prices</b>, orders", "May write orders")
	if text := b.text(); strings.Contains(text, "Overview") {
		t.Errorf("the menu has an administrator's page: %s", text)
	}
	b.shoot("account")

	a.call(t, "Admin/PutUser", `{"name": "shop", "password": "another password"}`)
	b.see("Your password or token has changed.")
}

func TestBrowserLetsAMonitorOnlyLook(t *testing.T) {
	a := startWithUsers(t)
	a.call(t, "Admin/PutUser", `{"name": "watcher", "rights": {"monitor": true}, "password": "watcher password"}`)
	b := openTab(t, a.url())
	b.logIn("watcher", "watcher password")
	for _, page := range [][2]string{{"Overview", "Shard 1 Healthy"}, {"Nodes", "Clock ahead"}, {"Shards", "Slot map"}, {"Zones", "no zones"}, {"Plans", "No plans yet"}} {
		b.click(page[0])
		b.see(page[1])
		if offered := evaluate[[]string](b, `[...document.querySelectorAll('main .button')].map((button) => button.outerHTML)`); len(offered) > 0 {
			t.Errorf("%s offers %v", page[0], offered)
		}
	}
	b.visit("/users")
	b.see("This page is for administrators")
}
