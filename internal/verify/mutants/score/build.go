package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/patchouli/patchouli/internal/verify/mutants"
)

const (
	module  = "github.com/patchouli/patchouli"
	product = module + "/cmd/patchouli"
	// player is this program, which links far less.
	player = module + "/internal/verify/mutants/score"
)

// A builder makes programs with bugs in them, and leaves the checkout alone.
type builder struct{ root, scratch string }

func newBuilder(ctx context.Context) (builder, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return builder{}, fmt.Errorf("finding the checkout: %w", err)
	}
	scratch, err := os.MkdirTemp("", "patchouli-mutants")
	return builder{strings.TrimSpace(string(root)), scratch}, err
}

func (b builder) close() { _ = os.RemoveAll(b.scratch) } // it is only a temporary folder

func (b builder) path(name string) string { return filepath.Join(b.scratch, name) }

func (b builder) build(ctx context.Context, m mutants.Mutant, pkg, program string) error {
	overlay, err := m.WriteOverlay(b.root, b.scratch)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-overlay", overlay, "-o", program,
		"-buildvcs=false", "-gcflags="+module+"/...=-dwarf=false", "-ldflags=-s -w", pkg)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w\n%s", err, output)
	}
	return nil
}
