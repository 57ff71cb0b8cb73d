package workload

import (
	"slices"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/linearizability"
)

// A scan is a SCAN that a client follows to its end, between its other requests.
// Only a whole one can be seen to miss a key.
type scan struct {
	family    *family
	namespace string
	args      []string // for the next page
}

// unfinishedScan returns nil unless op is a page of SCAN, and not the last.
func unfinishedScan(f *family, op *linearizability.Operation) *scan {
	if op.Request.Transaction {
		return nil
	}
	c, page := op.Request.Commands[0], op.Reply.Items
	if c.Args[0] != "SCAN" || len(page) == 0 || page[0].Text == "0" {
		return nil
	}
	args := slices.Clone(c.Args)
	args[1] = page[0].Text
	return &scan{f, c.Namespace, args}
}

func (s *scan) nextPage() request.Request {
	return request.Request{Commands: []request.Command{command(s.namespace, s.args...)}}
}
