package shardctl

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Digest stands for what a plan does: its change and its steps, however far they have got.
func (p Plan) Digest() string {
	tasks := []string{p.Change.String()}
	for _, step := range p.Steps {
		tasks = append(tasks, step.task())
	}
	sum := sha256.Sum256([]byte(strings.Join(tasks, "\n")))
	return hex.EncodeToString(sum[:16])
}
