package mutants

var poolBugs = []Mutant{
	{
		Name:  "deployment goes ahead with most machines",
		Does:  "Machines found or join a cluster once most of them have enlisted, although a rival may have the rest.",
		Edits: []Edit{replace("internal/cluster/pool/term.go", "!t.seats.any(unheard, left, forfeited)", "2*len(t.seats.names(taken)) > len(t.seats)")},
	},
	{
		Name:  "enlisted node waits for ever",
		Does:  "A node stays with a deployment whose coordinator died before it had invited the rest.",
		Edits: []Edit{replace("internal/cluster/pool/term.go", "case p.Loop.Now() >= t.ends:", "case t.Sealed && p.Loop.Now() >= t.ends:")},
	},
}
