//go:build unix

package e2e_test

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const (
	modulePath = "github.com/patchouli/patchouli"
	trialTag   = "v0.0.1-trial"
)

// A trial is a tagged copy of the checkout, and an environment in which go takes that
// for the module's home.
type trial struct {
	repository string
	env        []string
}

func (r trial) run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), r.env...)
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func releaseACopy(t *testing.T) trial {
	t.Helper()
	const checkout = "../../.."
	r := trial{repository: t.TempDir()}
	files := r.run(t, checkout, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for name := range strings.SplitSeq(strings.TrimSuffix(files, "\x00"), "\x00") {
		content, err := os.ReadFile(filepath.Join(checkout, name))
		if os.IsNotExist(err) {
			continue // deleted, and not yet committed
		}
		succeeds(t, err)
		succeeds(t, os.MkdirAll(filepath.Join(r.repository, filepath.Dir(name)), 0o700))
		succeeds(t, os.WriteFile(filepath.Join(r.repository, name), content, 0o600))
	}

	// The real module cache serves as the only proxy, and never gets the trial's version.
	r.run(t, checkout, "go", "mod", "download")
	r.env = []string{
		"GOPROXY=file://" + filepath.Join(r.run(t, checkout, "go", "env", "GOMODCACHE"), "cache", "download"),
		"GOMODCACHE=" + t.TempDir(), "GONOPROXY=" + modulePath, "GOSUMDB=off", "GOWORK=off",
		"GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0", // as for make dist, so the libraries compile once
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=url.file://" + r.repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
		"GIT_CONFIG_KEY_1=user.name", "GIT_CONFIG_VALUE_1=trial",
		"GIT_CONFIG_KEY_2=user.email", "GIT_CONFIG_VALUE_2=trial@example.com",
	}
	for _, step := range []string{"init", "add --all", "commit --message trial", "tag " + trialTag} {
		r.run(t, r.repository, "git", strings.Fields(step)...)
	}
	return r
}

// namesItself checks how the line from "patchouli version" begins.
func (r trial) namesItself(t *testing.T, binary, want string) {
	t.Helper()
	if got := r.run(t, t.TempDir(), binary, "version"); !strings.HasPrefix(got, "patchouli "+want) {
		t.Errorf("the version is %q, want %q", got, want)
	}
}

// serves checks that a binary keeps a write through a restart, and has its console.
func serves(t *testing.T, binary string) {
	t.Helper()
	n := planCluster(t, "a")[0]
	for want := range int64(2) {
		cmd := commandOf(binary, n.args()...)
		cmd.Dir = t.TempDir()
		n.process = launch(t, cmd)
		n.awaitReady(t)
		if got, err := redisWithoutRetries(t, n.resp).Incr(t.Context(), "starts").Result(); got != want+1 {
			t.Errorf("start %d counts as %d: %v", want+1, got, err)
		}
		if page := n.get("/"); !strings.Contains(string(page), "<html") {
			t.Errorf("the console is %q", page)
		}
		n.terminate(t)
	}
}

func TestAReleaseWorksOutsideTheCheckout(t *testing.T) {
	slow(t)
	r := releaseACopy(t)
	commit := r.run(t, r.repository, "git", "rev-parse", "HEAD")[:12]

	t.Run("archive", func(t *testing.T) {
		r.run(t, r.repository, "make", "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		dist, unpacked := filepath.Join(r.repository, "dist"), t.TempDir()
		name := fmt.Sprintf("patchouli-%s-%s-%s", trialTag, runtime.GOOS, runtime.GOARCH)
		if got := r.run(t, dist, "sha256sum", "-c", "SHA256SUMS"); !strings.HasPrefix(got, name) {
			t.Errorf("the checksums are of %s", got)
		}
		r.run(t, unpacked, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"))
		binary := filepath.Join(unpacked, name, "patchouli")
		if runtime.GOOS == "linux" {
			file, err := elf.Open(binary)
			succeeds(t, err)
			defer file.Close()
			if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
				t.Error("the binary is not static")
			}
		}
		r.namesItself(t, binary, trialTag+" (commit "+commit)
		serves(t, binary)
	})

	t.Run("go install", func(t *testing.T) {
		bin := t.TempDir()
		r.run(t, bin, "env", "GOBIN="+bin, "go", "install", modulePath+"/cmd/patchouli@"+trialTag)
		r.namesItself(t, filepath.Join(bin, "patchouli"), trialTag+" (go")
		serves(t, filepath.Join(bin, "patchouli"))
	})

	t.Run("go get", func(t *testing.T) {
		project := t.TempDir()
		succeeds(t, os.CopyFS(project, os.DirFS("../../../examples/hello")))
		r.run(t, project, "go", "mod", "init", "example.com/hello")
		r.run(t, project, "go", "get", modulePath+"/node@"+trialTag, modulePath+"/sim@"+trialTag)
		r.run(t, project, "go", "build")
		for _, want := range []string{"visit 1", "visit 2"} {
			if got := r.run(t, project, "./hello"); got != want {
				t.Errorf("the program says %q, want %q", got, want)
			}
		}
		r.run(t, project, "go", "test")
	})

	t.Run("changed checkout", func(t *testing.T) {
		succeeds(t, os.WriteFile(filepath.Join(r.repository, "README.md"), nil, 0o600))
		r.run(t, r.repository, "make", "build")
		r.namesItself(t, filepath.Join(r.repository, "bin", "patchouli"), trialTag+"+dirty (commit "+commit)
	})
}
