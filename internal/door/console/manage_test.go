package console_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

const markupName = `<img src=x onerror="alert(1)">`

// allowDownloads returns the folder that they go to.
func (b *tab) allowDownloads() string {
	b.t.Helper()
	downloads := b.t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	must(b.t, err)
	return downloads
}

// expect checks that the answer to a call has a part, whatever white space is in it.
func (m *member) expect(t *testing.T, method, request, part string) {
	t.Helper()
	if answer := m.call(t, method, "%s", request); !strings.Contains(strings.Join(strings.Fields(answer), ""), part) {
		t.Errorf("%s %s lacks %s: %s", method, request, part, answer)
	}
}

func TestBrowserManagesUsers(t *testing.T) {
	a := startCluster(t, 1)[0]
	b := openTab(t, a.url()+"#/users")
	b.click("Add an administrator")
	b.fill("Name", "admin")
	b.fill("New password", adminPassword)
	b.click("Save")
	b.see("admin Administrator You")

	b.click("Add a user")
	b.fill("Name", "shop")
	b.fill("May write", "orders")
	b.fill("May also read", markupName)
	b.shoot("user-form")
	b.fill("Password", "None")
	b.fill("Token", "A new token")
	b.click("Save")
	b.see("The token of shop")
	token := evaluate[string](b, `document.querySelector('input[name=token]').value`)
	b.click("Done")
	b.see("shop Token orders " + markupName)
	b.shoot("users")

	b.click("Log out")
	b.click("Token")
	b.fill("Token", token)
	b.click("Log in")
	b.see("This page is for administrators")
	b.click("Log out")
	b.logIn("admin", adminPassword)

	b.choose("user shop", "Edit…")
	b.fill("May write", "*")
	b.click("Save")
	b.see("shop Token Every namespace")
	b.choose("user admin", "Remove…")
	b.click("Remove the user")
	b.see("needs an administrator")
	b.click("Cancel")
	b.choose("user shop", "Remove…")
	b.click("Remove the user")
	b.see("User shop is removed.")
	b.seeNo("shop Token")
}

func TestBrowserSetsAQuotaAndClearsANamespace(t *testing.T) {
	a := startCluster(t, 1)[0]
	a.fill(t, "cache", 300, 2000)
	a.fill(t, markupName, 7, 10)
	a.fill(t, "constructor", 5, 10)
	b := openTab(t, a.url()+"#/namespaces")
	b.choose("namespace cache", "Set the quota…")
	b.fill("Quota", "lots")
	b.click("Save")
	b.see("“lots” is not a size")
	b.fill("Quota", "2 MiB")
	b.fill("At the quota", "Evict at random")
	b.click("Save")
	b.see("2 MiB Evict at random", markupName+" 7")
	a.expect(t, "Admin/ListQuotas", "{}", `{"quotas":{"cache":{"bytes":"2097152","eviction":"allkeys-random"}}}`)
	b.shoot("namespaces")

	b.choose("namespace "+markupName, "Clear…")
	b.fill("Type "+markupName+" to confirm", "cache")
	b.press("\r")
	b.shoot("clear")
	a.expect(t, "Store/ListNamespaces", "{}", `:"7"`)
	b.fill("Type "+markupName+" to confirm", markupName)
	b.click("Delete every key")
	b.see("is cleared.")
	a.expect(t, "Store/ListNamespaces", "{}", `{"keys":{"cache":"300","constructor":"5"}}`)
}

func TestBrowserKeepsWhatIsTypedWhileSettingsChange(t *testing.T) {
	a := startCluster(t, 1)[0]
	b := openTab(t, a.url()+"#/settings")
	b.fill("Timeout", "25")
	a.call(t, "Admin/UpdateSettings", `{"clientTimeoutNs": 1e9, "clientRetries": 7}`)
	b.until("the news has come", func() bool { return evaluate[string](b, `document.querySelector('[name=clientRetries]').value`) == "7" })
	b.press("00 ms\r")
	b.see("Remote Go clients: saved.")
	a.expect(t, "Admin/GetSettings", "{}", `"clientTimeoutNs":"2500000000","clientRetries":7`)

	b.fill("Split a shard past", "1 GiB")
	b.click("Save")
	b.see("Automatic splits: saved.")
	a.expect(t, "Admin/GetSettings", "{}", `"splitSize":"1073741824"`)
	b.shoot("settings")
	b.fill("Retries", "11")
	b.click("Save")
	b.see("retries must be from 0 to 10")
}

func TestBrowserTakesSchedulesAndRestoresDumps(t *testing.T) {
	a := startCluster(t, 1, func(_ int, _ *node.Config, doors *server.Config) { doors.DumpDir = t.TempDir() })[0]
	a.fill(t, "shop", 200, 10<<10)
	a.fill(t, "other", 3, 10)
	b := openTab(t, a.url()+"#/dumps")
	downloads := b.allowDownloads()
	b.click("Take a dump")
	b.fill("Namespace", "shop")
	b.click("Download")
	var files []string
	b.until("the dump is saved", func() bool {
		files, _ = filepath.Glob(filepath.Join(downloads, "*.dump"))
		return len(files) == 1
	})

	damaged := filepath.Join(t.TempDir(), "damaged.dump")
	if err := os.WriteFile(damaged, []byte("not a dump"), 0o600); err != nil {
		t.Fatal(err)
	}
	b.click("Restore a dump")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{damaged}))
	b.click("Check the dump")
	b.see("Nothing was restored")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), files))
	b.fill("Into namespace", "copy")
	b.shoot("restore")
	b.click("Check the dump")
	b.see("All keys: 200 keys, into copy")
	a.expect(t, "Store/ListNamespaces", "{}", `{"keys":{"other":"3","shop":"200"}}`)
	b.click("Restore")
	b.see("Restored 200 of 200 keys")
	a.expect(t, "Store/ListNamespaces", "{}", `"copy":"200"`)

	b.click("Add a schedule")
	b.fill("Name", "often")
	b.fill("At", "@every 2s")
	b.fill("Keys", "Those that match")
	b.fill("Pattern", "key:1*")
	b.click("Save")
	b.see("Keys like key:1*, keeping 7", ".dump on node a")
	b.shoot("dumps")
	b.choose("schedule often", "Edit…")
	b.fill("At", "@daily")
	b.click("Save")
	b.see("Keys like key:1*, keeping 7 @daily")
	b.choose("schedule often", "Remove…")
	b.click("Remove the schedule")
	b.see("No dump is scheduled")
}
