package workload

import (
	"slices"

	"github.com/patchouli/patchouli/internal/base/request"
)

// readOf returns a read of the first key that a write names, or nothing if it names none.
func (f *family) readOf(write *request.Request) []request.Command {
	for _, c := range write.Commands {
		if len(c.Args) > 1 && slices.Contains(f.keys, string(c.Args[1])) {
			return []request.Command{command(c.Namespace, onKey(f.pattern.readWhole, string(c.Args[1]))...)}
		}
	}
	return nil
}

// ReadBack returns, once, a read that must show a client's last acknowledged write. Any
// client with nothing outstanding may send it, and Record it.
func (w *Workload) ReadBack(client int) (read request.Request, ok bool) {
	c := w.client(client)
	read.Commands, c.readBack = c.readBack, nil
	return read, read.Commands != nil
}
