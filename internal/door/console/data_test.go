package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
)

// markup would run, or make an element with the class "injected", if a page took it for HTML.
func markup(name string) string { return `<img class=injected src=x onerror="window.ran=1">` + name }

// seeOnlyText fails if any markup has been taken for HTML.
func (b *tab) seeOnlyText() {
	b.t.Helper()
	if evaluate[bool](b, `'ran' in window || document.querySelector('.injected') !== null`) {
		b.t.Fatal("a user's text has become an element, or has run")
	}
}

// A shelf is a namespace as the test itself sees it.
type shelf struct {
	t *testing.T
	*client.Client
}

// do runs a command, and returns its reply as text, with a bar between items.
func (s shelf) do(command string, args ...string) string {
	s.t.Helper()
	answer, err := s.Do(command, args...).Run(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return flatten(answer)
}

func flatten(r client.Reply) string {
	var items []string
	for _, item := range r.Items {
		items = append(items, flatten(item))
	}
	return map[client.Kind]string{client.KindInt: fmt.Sprint(r.Int), client.KindNull: "null"}[r.Kind] + r.Text + strings.Join(items, "|")
}

func (s shelf) expect(want, command string, args ...string) {
	s.t.Helper()
	if got := s.do(command, args...); got != want {
		s.t.Fatalf("%s %.60q is %.200q, not %.200q", command, args, got, want)
	}
}

// expectTTL allows for the time that the test has taken.
func (s shelf) expectTTL(want time.Duration, command string, args ...string) {
	s.t.Helper()
	got, err := time.ParseDuration(s.do(command, args...) + "s")
	if err != nil || got > want || got < want-20*time.Minute {
		s.t.Fatalf("%s %.60q is %v, not %v: %v", command, args, got, want, err)
	}
}

// submit presses a dialog's button, and waits for the dialog to close and the page to catch up.
func (b *tab) submit(action string, shown ...string) {
	b.t.Helper()
	b.click(action)
	b.until("the dialog closes", func() bool { return evaluate[bool](b, `document.querySelector('dialog') === null`) })
	b.see(shown...)
	b.seeOnlyText()
	b.dismissToasts()
}

// dismissToasts clears what could cover a button.
func (b *tab) dismissToasts() {
	evaluate[int](b, `[...document.querySelectorAll('.toast button')].map((button) => button.click()).length`)
}

// openKey goes to a key by its name in the list.
func (b *tab) openKey(shown string) {
	b.t.Helper()
	b.click(shown)
	b.until("the key is open", func() bool {
		return evaluate[string](b, `document.querySelector('.key:has(.facts) h2')?.textContent ?? ''`) == shown
	})
}

func (b *tab) act(row, action string) {
	b.t.Helper()
	b.click("Actions on " + row)
	b.click(action)
}

func TestBrowserEditsEveryTypeWithHTMLInIt(t *testing.T) {
	a := startCluster(t, 1, withShards(2))[0]
	a.call(t, "Admin/PutUser", `{"name": "admin", "rights": {"admin": true}, "password": %q}`, adminPassword)
	s := shelf{t, a.Client().Namespace(markup("shop"))}
	atom, dict, set, list, sorted := markup("atom"), markup("dict"), markup("set"), markup("list"), markup("sorted")
	one, two := markup("1"), markup("2")
	s.do("SET", atom, one, "EX", "7200")
	s.do("SPREAD", dict, "HASH", "4")
	s.do("HSETEX", dict, "EX", "7200", "FIELDS", "1", one, one)
	s.do("SADD", set, one)
	s.do("RPUSH", list, "first", one, "middle", one, "last")
	s.do("ZADD", sorted, "1.5", one)
	b := openTab(t, a.url()+"#/data")
	b.logIn("admin", adminPassword)

	b.openKey(atom)
	b.click("Edit")
	b.fill("Value", two)
	b.shoot("data-edit")
	b.submit("Save", two)
	s.expect(two, "GET", atom)
	s.expectTTL(2*time.Hour, "TTL", atom)
	b.click("Expiry")
	b.fill("Expires in", "0")
	b.click("Save")
	b.see("at least 1 ms")
	b.fill("Expires in", "")
	b.submit("Save", "Expires Never")
	s.expect("-1", "TTL", atom)

	b.openKey(dict)
	b.see("in 4 buckets")
	b.act(one, "Edit the value")
	b.fill("Value", "</td>&amp;")
	b.submit("Save", "</td>&amp;")
	s.expectTTL(2*time.Hour, "HTTL", dict, "FIELDS", "1", one)
	b.click("Add a field")
	b.fill("Field", one)
	b.click("Add")
	b.see("has this field already")
	b.fill("Field", two)
	b.fill("Value", two)
	b.fill("Expires in", "3 h")
	b.submit("Add", "2 fields")
	s.expect(one+"|</td>&amp;|"+two+"|"+two, "HGETALL", dict)
	s.expectTTL(3*time.Hour, "HTTL", dict, "FIELDS", "1", two)
	b.shoot("data-markup")
	b.act(one, "Remove")
	b.submit("Remove", "1 field")
	s.expect(two, "HKEYS", dict)

	b.openKey(set)
	b.click("Add a member")
	b.fill("Member", two)
	b.submit("Add", "2 members")
	b.act(two, "Change its expiry")
	b.fill("Expires in", "90 min")
	b.submit("Save", "in 1 h ")
	s.expectTTL(90*time.Minute, "STTL", set, "MEMBERS", "1", two)
	b.act(one, "Remove")
	b.submit("Remove", "Holds 1 member")
	s.expect(two, "SMEMBERS", set)

	b.openKey(list)
	b.act("position 3", "Remove")
	b.submit("Remove", "Holds 4 values")
	b.act("position 0", "Edit the value")
	b.fill("Value", two)
	b.submit("Save", two)
	b.click("Add a value")
	b.fill("Value", "front")
	b.click("Put it at the front")
	b.submit("Add", "Holds 5 values")
	s.expect("front|"+two+"|"+one+"|middle|last", "LRANGE", list, "0", "-1")

	b.openKey(sorted)
	b.act(one, "Edit the score")
	b.fill("Score", "-inf")
	b.submit("Save", "-Infinity")
	b.click("Add a member")
	b.fill("Member", two)
	b.fill("Score", "0.1")
	b.submit("Add", "Holds 2 members")
	s.expect(one+"|-inf|"+two+"|0.1", "ZRANGE", sorted, "0", "-1", "WITHSCORES")
	b.click("Delete the key")
	b.submit("Delete", "There is no such key")
	s.expect("0", "EXISTS", sorted)

	b.click("New key")
	b.fill("Key", atom)
	b.fill("Type", "Set")
	b.fill("Member", one)
	b.fill("Buckets", "8")
	b.fill("Expires in", "1 d")
	b.click("Create")
	b.see("There is a key of this name already")
	b.shoot("data-new")
	b.fill("Key", two)
	b.submit("Create", "in 8 buckets")
	s.expect(one, "SMEMBERS", two)
	s.expectTTL(24*time.Hour, "TTL", two)
}

func TestBrowserKeepsEveryByte(t *testing.T) {
	a := startCluster(t, 1)[0]
	s := shelf{t, a.Client()}
	var everyByte []byte
	for i := range 256 {
		everyByte = append(everyByte, byte(i))
	}
	awkward := []struct{ key, shown, value string }{
		{"", "empty", ""},
		{"../a/%2F?x=1&y#+", "../a/%2F?x=1&y#+", "one\r\ntwo\rthree\n"},
		{"\xff\x00\r\n", `\xff\x00\r\n`, string(everyByte)},
		{`\x41\`, `\x41\`, "\ufeffé\u202e\\n😀\xf0\x9f\xed\xa0\x80"},
		{"lines", "lines", "\n\tplain \\ text \n"},
	}
	for _, k := range awkward {
		s.do("SET", k.key, k.value)
	}
	huge := strings.Repeat(string(everyByte), 8192)
	s.do("HSET", "huge", "f", huge)
	b := openTab(t, a.url()+"#/data")
	for _, k := range awkward {
		b.openKey(k.shown)
		before := s.do("KEYVERSION", k.key)
		b.click("Edit")
		for _, notation := range []string{"Hex", "Escaped", "Text", "Escaped"} { // some refuse to be text
			b.click(notation)
		}
		evaluate[string](b, `{ const field = document.querySelector('textarea'); field.focus(); field.selectionStart = field.value.length; '' }`)
		b.press(`!\xfe`)
		b.submit("Save", `!\xfe`)
		if s.expect(k.value+"!\xfe", "GET", k.key); s.do("KEYVERSION", k.key) == before {
			t.Errorf("%q was not written", k.key)
		}
	}
	s.expect("6", "DBSIZE")
	b.openKey(awkward[2].shown)
	b.shoot("data-binary")

	b.openKey("huge")
	b.see("… 2 MiB")
	downloads := b.allowDownloads()
	b.act("f", "Download the value")
	b.until("the value is saved", func() bool {
		saved, _ := os.ReadFile(filepath.Join(downloads, "f"))
		return string(saved) == huge
	})
	b.act("f", "Edit the value")
	b.see("2 MiB is too much to edit here")
	b.submit("Save")
	s.expect(huge, "HGET", "huge", "f")
	b.act("f", "Edit the value")
	b.see("Load a file")
	evaluate[bool](b, `{
		const [input, files] = [document.querySelector('[type=file]'), new DataTransfer()];
		files.items.add(new File([new Uint8Array([0, 13, 10, 255])], 'value'));
		input.files = files.files;
		input.dispatchEvent(new Event('change'));
	}`)
	b.seeNo("too much to edit")
	b.submit("Save", `\x00\r\n\xff`)
	s.expect("\x00\r\n\xff", "HGET", "huge", "f")
}

// interpose returns the URL of a proxy for the node, in which handle gets the calls of one method.
func (m *member) interpose(t *testing.T, method string, handle func(w http.ResponseWriter, r *http.Request, node http.Handler)) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: m.doors.HTTPAddr()})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	routes := http.NewServeMux()
	routes.Handle("/", proxy)
	routes.HandleFunc("/patchouli.v1."+method, func(w http.ResponseWriter, r *http.Request) { handle(w, r, proxy) })
	front := httptest.NewServer(routes)
	t.Cleanup(front.Close)
	return front.URL + "/"
}

func TestBrowserOverwritesNothingUnseen(t *testing.T) {
	a := startCluster(t, 1)[0]
	s := shelf{t, a.Client()}
	s.do("SET", "atom", "old", "EX", "7200")
	s.do("HSET", "dict", "f", "old", "busy", "0")
	s.do("RPUSH", "list", "a", "b", "c")

	var losing atomic.Bool
	b := openTab(t, a.interpose(t, "Store/Transact", func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if losing.Load() { // the write goes through, and its answer does not
			w.WriteHeader(http.StatusBadGateway)
			w = httptest.NewRecorder()
		}
		node.ServeHTTP(w, r)
	})+"#/data")

	b.openKey("atom")
	b.click("Edit")
	b.fill("Value", "mine")
	s.do("SET", "atom", "theirs", "KEEPTTL")
	b.click("Save")
	b.see("Someone has changed this", "It is now theirs")
	b.shoot("data-conflict")
	s.expect("theirs", "GET", "atom")
	b.submit("Save anyway", "mine")
	s.expectTTL(2*time.Hour, "TTL", "atom")
	b.click("Edit")
	b.fill("Value", "risen")
	s.do("DEL", "atom")
	b.click("Save")
	b.click("Save anyway")
	b.see("has been deleted or has expired")
	b.click("Cancel")
	s.expect("0", "EXISTS", "atom")

	b.openKey("dict")
	b.act("f", "Edit the value")
	b.fill("Value", "mine")
	s.do("HINCRBY", "dict", "busy", "1")
	b.submit("Save", "mine")
	s.do("HSET", "dict", "f", "theirs")
	b.act("f", "Remove")
	b.click("Remove")
	b.see("Someone has changed this")
	b.click("Cancel")
	s.expect("busy|1|f|theirs", "HGETALL", "dict")

	b.openKey("list")
	s.do("LPUSH", "list", "z")
	b.act("position 1", "Remove")
	b.click("Remove")
	b.see("its values may have moved")
	b.click("Cancel")
	s.expect("z|a|b|c", "LRANGE", "list", "0", "-1")

	losing.Store(true)
	b.click("Add a value")
	b.fill("Value", "d")
	b.click("Add")
	b.see("may or may not have been made")
	b.click("Cancel")
	b.see("Holds 5 values")
}

// turnPages returns the texts of some elements, from this page to the last.
func (b *tab) turnPages(pane, selector string) (texts []string) {
	b.t.Helper()
	for page := 1; ; page++ {
		var shown struct {
			Texts []string
			More  bool
		}
		b.until(fmt.Sprint("page ", page, " has come"), func() bool {
			return json.Unmarshal([]byte(evaluate[string](b, fmt.Sprintf(`{
				const pane = document.querySelector(%q);
				const next = pane.querySelector('[aria-label="Next page"]:enabled');
				const texts = [...pane.querySelectorAll(%q)].map((element) => element.textContent);
				next?.click();
				!next && pane.querySelector('.skeleton') ? '' : JSON.stringify({ texts, more: next !== null });
			}`, pane, selector))), &shown) == nil
		})
		if texts = append(texts, shown.Texts...); !shown.More {
			slices.Sort(texts)
			return texts
		}
	}
}

func TestBrowserPagesSearchesAndRanksKeys(t *testing.T) {
	a := startWithUsers(t)
	s := shelf{t, a.Client().Namespace("<b>prices</b>")}
	var keys, members []string
	writes := s.Pipeline()
	for i := range 400 {
		keys, members = append(keys, fmt.Sprintf("price:%03d", i)), append(members, fmt.Sprintf("item-%03d", i))
		writes.Add(s.Atom(keys[i]).Set(fmt.Appendf(nil, `{"cents": %d, "currency": "EUR"}`, 199+7*i), time.Duration(i%3)*time.Hour-time.Second),
			s.Dict("catalog").Set(members[i], fmt.Appendf(nil, "Tea number %d, loose, 100 g", i), time.Duration(i%2)*5*time.Hour-time.Second),
			s.SortedSet("bestsellers").Add(members[i], float64(i)/4))
	}
	if err := writes.Add(s.Atom(markup("photo")).Set(make([]byte, 20<<10), client.Never)).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	shelf{t, a.Client().Namespace("hidden")}.do("SET", "secret", strings.Repeat("x", 1<<20))
	var failed atomic.Bool
	b := openTab(t, a.interpose(t, "Keys/FindLargestKeys", func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if failed.Swap(true) {
			node.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	b.logIn("shop", "shop password")
	b.see("Read only", "price:")

	b.fill("Search the keys", "price:*\r")
	b.until("the search has begun", func() bool { return strings.Contains(evaluate[string](b, "location.hash"), "search=") })
	if got := b.turnPages(".keys", ".bytes"); !slices.Equal(got, keys) {
		t.Errorf("the pages have the keys %q", got)
	}
	b.fill("Search the keys", "atalo\r")
	b.openKey("catalog")
	if got := b.turnPages(".key", "td:first-child"); !slices.Equal(got, members) {
		t.Errorf("the pages have the fields %q", got)
	}
	b.fill("Search the fields", "item-123\r")
	b.see("Tea number 123")
	b.click("Actions on item-123")
	for _, control := range []string{"New key", "Add a field", "Expiry", "Edit", "Remove"} {
		if strings.Contains(b.text(), control) || evaluate[bool](b, `document.querySelector('[aria-label="Delete the key"]') !== null`) {
			t.Errorf("a reader is offered %s, or to delete", control)
		}
	}
	b.fill("Search the keys", "nothing like it\r")
	b.see("No key matches")
	b.fill("Search the keys", "")
	b.fill("Type", "Sorted set")
	b.openKey("bestsellers")
	b.fill("Go to a position", "398\r")
	b.see("item-398 398 99.5 item-399 399 99.75")
	b.shoot("data-sorted")
	b.fill("Namespace", "orders (0 keys)")
	b.see("New key")

	b.click("Top keys")
	b.see("The measuring has stopped.")
	b.click("Go on")
	b.see("Among all 403 keys", markup("photo")+" 20 KiB")
	b.until("a key that is being read is the hottest", func() bool {
		s.do("MGET", slices.Repeat([]string{"price:000"}, 200)...)
		return evaluate[string](b, `document.querySelector('[aria-label="Hottest keys"] a')?.textContent ?? ''`) == "price:000"
	})
	if b.seeOnlyText(); strings.Contains(b.text(), "secret") {
		t.Error("a key shows from a namespace that the user may not read")
	}
	b.shoot("top-keys")
	b.click("Log out")
	b.logIn("admin", adminPassword)
	b.see("secret 1 MiB")
	b.click("catalog")
	b.see("Holds 400 fields", "price:")
	b.click("Use the dark theme")
	b.shoot("data")
}
