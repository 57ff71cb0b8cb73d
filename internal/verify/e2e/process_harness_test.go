//go:build unix

package e2e_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// processPatience bounds every wait. Only a failing test lasts that long.
const processPatience = time.Minute

var binaryDir string

func TestMain(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "patchouli-e2e-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binaryDir)
	// The tests mostly wait. The command line is read later, and so overrides this.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		log.Print(err)
	}
	m.Run()
}

var buildBinary = sync.OnceValues(func() (string, error) { return buildIn(binaryDir) })

// buildIn builds the command in a folder, and returns its path.
func buildIn(dir string, flags ...string) (string, error) {
	const command = "github.com/patchouli/patchouli/cmd/patchouli"
	binary := filepath.Join(dir, "patchouli")
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	args := slices.Concat([]string{"build", fmt.Sprint("-race=", race), "-o", binary}, flags, []string{command})
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the command: %w\n%s", err, output)
	}
	// go test would keep a cached result after a change to source that the test
	// neither imports nor opens.
	folders, err := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", command).Output()
	for folder := range strings.Lines(string(folders)) {
		_, _ = os.ReadDir(strings.TrimSpace(folder))
	}
	return binary, err
}

func patchouliCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := buildBinary()
	succeeds(t, err)
	return commandOf(binary, args...)
}

func commandOf(binary string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// A process is one run of the command. It is killed when the test ends.
type process struct {
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
	// quiet keeps its standard error out of a failed test's log.
	quiet bool
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	succeeds(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the outcome stays in cmd.ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		stderr := p.stderr.String()
		if strings.Contains(stderr, "DATA RACE") || strings.Contains(stderr, "\ngoroutine ") {
			t.Error("a process raced or crashed")
		}
		if t.Failed() && !p.quiet {
			t.Logf("%s (%v):\n%s", strings.Join(cmd.Args[1:], " "), cmd.ProcessState, stderr)
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails if it has already exited
	<-p.exited
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) signal(t *testing.T, signal syscall.Signal) {
	t.Helper()
	succeeds(t, p.cmd.Process.Signal(signal))
}

func (p *process) exitsWith(t *testing.T, code int) {
	t.Helper()
	eventually(t, "the process exits", func() bool { return !p.running() })
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		t.Fatalf("the exit code is %d, want %d", got, code)
	}
}

// terminate stops the process as a service manager does.
func (p *process) terminate(t *testing.T) {
	t.Helper()
	p.signal(t, syscall.SIGTERM)
	p.exitsWith(t, 0)
}

// failsWith checks that the process ends with a one-line error that has the words.
func (p *process) failsWith(t *testing.T, code int, words ...string) {
	t.Helper()
	p.exitsWith(t, code)
	lines := strings.Split(strings.TrimSuffix(p.stderr.String(), "\n"), "\n")
	last := lines[len(lines)-1]
	for _, word := range words {
		if !strings.HasPrefix(last, "patchouli: ") || !strings.Contains(last, word) {
			t.Fatalf("the last line is %q, want an error with %q", last, word)
		}
	}
}

// A transcript is output that can be read while it is being written.
type transcript struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *transcript) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(b)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

func (o *transcript) has(text string) bool { return strings.Contains(o.String(), text) }

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), processPatience)
	defer cancel()
	for !holds() {
		select {
		case <-ctx.Done():
			t.Fatalf("gave up waiting until %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// stays checks that something holds for a while.
func stays(t *testing.T, period time.Duration, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if !holds() {
			t.Fatalf("it is no longer so that %s", what)
		}
	}
}

// Ports come from below the range that systems pick from, so that no outgoing
// connection or other test takes that of a node while it is down.
var nextPort = struct {
	sync.Mutex
	number int
}{number: 20000 + rand.IntN(10000)}

func threeFreePorts(t *testing.T) []string {
	t.Helper()
	return freePorts(t, 3)
}

// freePorts returns loopback addresses with consecutive ports.
func freePorts(t *testing.T, count int) []string {
	t.Helper()
	nextPort.Lock()
	defer nextPort.Unlock()
	var addrs []string
	for ; len(addrs) < count; nextPort.number++ {
		if nextPort.number == 32768 {
			t.Fatal("no free port")
		}
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(nextPort.number))
		if err != nil {
			addrs = nil
			continue
		}
		addrs = append(addrs, listener.Addr().String())
		listener.Close()
	}
	return addrs
}
