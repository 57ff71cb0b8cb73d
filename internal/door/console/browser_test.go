package console_test

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience is long, since a test waits for conditions, on a machine that may be busy.
const patience = 90 * time.Second

const wide, narrow, height = 1440, 390, 900

//go:embed testdata/user.js
var userScript string

// A tab is a browser that is used as a person uses one: by what it shows, with a mouse and keys.
// While a dialog is open, it sees only that. Any error in the page fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string
}

// chromium skips the test unless browser tests are wanted and there is a browser.
func chromium(t *testing.T) string {
	t.Helper()
	if os.Getenv("PATCHOULI_SLOW") == "" {
		t.Skip("set PATCHOULI_SLOW=1 to run the browser tests")
	}
	for _, name := range []string{cmp.Or(os.Getenv("PATCHOULI_CHROMIUM"), "chromium"), "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("PATCHOULI_REQUIRE_CHROMIUM") == "1" {
		t.Fatal("there is no chromium on PATH or in PATCHOULI_CHROMIUM")
	}
	t.Skip("there is no chromium on PATH or in PATCHOULI_CHROMIUM")
	return ""
}

// openTab starts a browser at a URL. Chromedp turns the sandbox off only for root.
func openTab(t *testing.T, url string, options ...chromedp.ExecAllocatorOption) *tab {
	t.Helper()
	options = slices.Concat(chromedp.DefaultExecAllocatorOptions[:], options, []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(chromium(t)), chromedp.StartTimeout(patience), chromedp.DisableGPU, chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("force-prefers-reduced-motion", true),
	})
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	messages, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for m, err := range messages {
			// The browser logs every request that fails, which those to the API may.
			failedCall := m.Source == "network" && !strings.Contains(m.URL, "/console/")
			if err == nil && !failedCall && (m.IsException() || m.Type == chromedp.ConsoleError) {
				t.Errorf("in the page, at %s:%d: %s", m.URL, m.Line+1, m.Text)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		<-watched
	})
	b := &tab{t: t, ctx: ctx, url: url}
	b.do(chromedp.EmulateViewport(wide, height), chromedp.Navigate(url))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// evaluate returns the value of JavaScript, which may be a promise.
func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%.200s: %v", strings.TrimPrefix(expression, userScript), err)
	}
	return value
}

// ask calls a function of user.js.
func ask[T any](b *tab, function string, args ...string) T {
	b.t.Helper()
	encoded, err := json.Marshal(append([]string{}, args...))
	if err != nil {
		b.t.Fatal(err)
	}
	return evaluate[T](b, fmt.Sprintf("%s.%s(...%s)", userScript, function, encoded))
}

// until waits for a condition, and shows the page if it never holds.
func (b *tab) until(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) || b.t.Failed() {
			b.t.Fatalf("gave up waiting until %s; the page says:\n%s", what, b.text())
		}
	}
}

// visit goes to a page, such as "/shards".
func (b *tab) visit(path string) {
	b.t.Helper()
	evaluate[string](b, fmt.Sprintf("location.hash = %q", path))
}

// text is what is shown, with each run of white space as one space.
func (b *tab) text() string {
	b.t.Helper()
	return ask[string](b, "text")
}

func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("it shows %q", text), func() bool { return strings.Contains(b.text(), text) })
	}
}

func (b *tab) seeNo(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("it no longer shows %q", text), func() bool { return !strings.Contains(b.text(), text) })
}

// click presses the enabled button, link or checkbox of that name.
func (b *tab) click(name string) {
	b.t.Helper()
	var at []float64
	b.until(fmt.Sprintf("%q can be clicked", name), func() bool {
		at = ask[[]float64](b, "aim", name)
		return len(at) > 0
	})
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// fill types over the field with that label, or picks the option with that text.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	var next string
	b.until(fmt.Sprintf("%q can take %q", label, text), func() bool {
		next = ask[string](b, "enter", label, text)
		return next != ""
	})
	if next == "type" {
		b.press(cmp.Or(text, "\b"))
	}
}

// press types keys, which may be those of package kb.
func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b *tab) logIn(user, password string) {
	b.t.Helper()
	b.fill("User", user)
	b.fill("Password", password)
	b.click("Log in")
}

// shoot checks that the page fits a wide and a narrow screen, and that its controls have names.
// If PATCHOULI_SCREENSHOTS names a folder, it leaves a picture of each there.
func (b *tab) shoot(name string) {
	b.t.Helper()
	for _, width := range []int64{narrow, wide} {
		b.do(chromedp.EmulateViewport(width, height))
		for _, flaw := range ask[[]string](b, "flaws") {
			b.t.Errorf("%s at %d pixels: %s", name, width, flaw)
		}
		if dir := os.Getenv("PATCHOULI_SCREENSHOTS"); dir != "" {
			b.do(chromedp.EmulateViewport(width, ask[int64](b, "height")))
			b.save(filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, width)))
		}
	}
	b.do(chromedp.EmulateViewport(wide, height))
}

func (b *tab) save(path string) {
	b.t.Helper()
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = cmp.Or(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, picture, 0o600))
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
