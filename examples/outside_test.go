package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/patchouli/patchouli"

// Go refuses another module our internal packages, so this shows that the examples need none.
func TestTheExamplesRunInAnotherModule(t *testing.T) {
	if testing.Short() {
		t.Skip("builds and tests another module")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	checkout, err := filepath.Abs("..")
	must(err)
	outside := t.TempDir()
	must(os.CopyFS(outside, os.DirFS(".")))
	must(os.Remove(filepath.Join(outside, "outside_test.go")))
	// Our own requirements are in the module cache, so they need no network.
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(checkout, name))
		must(err)
		must(os.WriteFile(filepath.Join(outside, name), content, 0o600))
	}
	goTool := func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = outside, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOFLAGS=-mod=readonly")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, output)
		}
		return string(output)
	}
	goTool("mod", "edit", "-module", "example.com/user", "-require", module+"@v0.0.0", "-replace", module+"="+checkout)
	output := goTool("test", "-short", "./...")
	for _, name := range []string{"jobs", "payments", "report", "shop", "tickets"} {
		if !strings.Contains(output, "ok  \texample.com/user/"+name) {
			t.Errorf("the tests of %s did not run:\n%s", name, output)
		}
	}
}
