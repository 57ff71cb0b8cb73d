package mutants

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// WriteOverlay puts the edited files of the checkout at root into dir, and returns the
// path to give to go build -overlay.
func (m Mutant) WriteOverlay(root, dir string) (path string, err error) {
	sources, err := m.Plant(root)
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for original, source := range sources {
		edited := filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		if err := os.WriteFile(edited, []byte(source), 0o600); err != nil {
			return "", err
		}
		overlay.Replace[original] = edited
	}
	data, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, data, 0o600)
}
