package mutants

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"testing"
)

func TestEveryEditStillApplies(t *testing.T) {
	for _, m := range All() {
		sources, err := m.Plant("../../..")
		if err != nil {
			t.Error(err)
		}
		for path, source := range sources {
			if _, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution); err != nil {
				t.Errorf("%s: %v", m.Name, err)
			}
		}
	}
}

func TestEveryEntryIsPlantedOrExcused(t *testing.T) {
	names := map[string]bool{}
	for _, m := range All() {
		if planted := len(m.Edits) > 0 && m.Does != ""; planted == (m.Apart != "") {
			t.Errorf("%s needs either edits and what they do, or a reason to stand apart", m.Name)
		}
		if names[m.Name] {
			t.Errorf("two are named %q", m.Name)
		}
		names[m.Name] = true
	}
}

func TestAnEditMustMatchExactlyOnce(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, "file")
	if err := os.WriteFile(path, []byte("a b b"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, old := range []string{"b", "c"} {
		if _, err := (Mutant{Edits: []Edit{remove("file", old)}}).Plant(root); err == nil {
			t.Errorf("an edit of %q was made", old)
		}
	}
	sources, err := Mutant{Edits: []Edit{replace("file", "a", "c"), replace("file", "c b", "d")}}.Plant(root)
	if err != nil || sources[path] != "d b" {
		t.Errorf("two edits of one file gave %q, %v", sources[path], err)
	}
}
