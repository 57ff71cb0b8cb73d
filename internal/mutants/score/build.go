package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/patchouli/patchouli/internal/mutants"
)

const (
	module  = "github.com/patchouli/patchouli"
	product = module + "/cmd/patchouli"
	// player is this program, which links far less.
	player = module + "/internal/mutants/score"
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
	overlay, err := b.writeOverlay(m)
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

func (b builder) writeOverlay(m mutants.Mutant) (path string, err error) {
	sources, err := m.Plant(b.root)
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for original, source := range sources {
		edited := b.path(fmt.Sprint(len(overlay.Replace), ".go"))
		if err := os.WriteFile(edited, []byte(source), 0o600); err != nil {
			return "", err
		}
		overlay.Replace[original] = edited
	}
	data, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path = b.path("overlay.json")
	return path, os.WriteFile(path, data, 0o600)
}
