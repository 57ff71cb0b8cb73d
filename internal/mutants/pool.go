package mutants

var poolBugs = []Mutant{
	{
		Name: "idle node follows the latest invitation",
		Does: "An idle node takes any seat with its name, although another deployment holds it or has had it.",
		Edits: []Edit{
			replace("internal/pool/term.go", "p.busy || id.Enlistment != nil || e.Sealed", "p.busy || e.Sealed"),
			replace("internal/pool/term.go", "return s.From == id.Store", "return s.Name == id.Name && s.To != id.Store"),
		},
	},
	{
		Name:  "enlisted node waits for ever",
		Does:  "A node stays with a deployment whose coordinator died before it had invited the rest.",
		Edits: []Edit{replace("internal/pool/term.go", "case p.Loop.Now() >= t.ends:", "case t.Sealed && p.Loop.Now() >= t.ends:")},
	},
}
