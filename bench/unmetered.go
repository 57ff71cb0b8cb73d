package main

import "github.com/patchouli/patchouli/internal/verify/mutants"

// withoutMetrics takes out, at build time, the counting and timing of commands, the slow
// log and the sampling of keys. The product has no switch for them.
var withoutMetrics = mutants.Mutant{Name: "no metrics", Edits: []mutants.Edit{{
	File: "internal/observe/instrument/commands.go",
	Old:  "who func() figures.Caller) {\n",
	New:  "who func() figures.Caller) {\n	if true {\n		execute()\n		return\n	}\n",
}, {
	File: "node/backend.go", Old: "	sample := n.hotKeys.Choose(requests)\n",
}, {
	File: "node/backend.go", Old: "	n.hotKeys.Count(ctx, sample)\n",
}}}

// An unmetered is the peer against which metrics show their cost.
type unmetered struct{ patchouli }

func unmeteredServers() system { return &unmetered{patchouli{shards: 1, edits: withoutMetrics}} }

func (*unmetered) name() string { return "Patchouli, no metrics" }
