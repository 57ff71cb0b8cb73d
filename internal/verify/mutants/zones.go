package mutants

var zoneBugs = []Mutant{
	{
		Name: "copy given a vote",
		Does: "Raft is told that a non-voting copy is a voter.",
		Edits: []Edit{before("internal/cluster/consensus/reshaping.go", "	r.raft.ApplyConfChange(change)\n", `
			if change.GetType() == pb.ConfChangeAddLearnerNode && !r.state.members.wants(id) {
				change.Type = pb.ConfChangeAddNode.Enum()
			}`)},
	},
	{
		Name:  "leader never hands back",
		Does:  "A leader outside the preferred zone stays there when the zone has caught up again.",
		Edits: []Edit{remove("internal/cluster/consensus/replica.go", "	r.tickPreferring()\n")},
	},
	{
		Name:  "status counts dead voters",
		Quick: true,
		Does:  "The status says what the cluster survives from where its voters are, whether or not they answer.",
		Edits: []Edit{replace("internal/cluster/control/footing.go", "if f.voters++; o.current(g, member.Replica) {", "if f.voters++; o.Map.Node(member.Replica.Node()) != nil {")},
	},
	{
		Name:  "zone never gets its voters back",
		Does:  "Voters that repair crowded into one zone stay there when the lost zone returns.",
		Edits: []Edit{remove("internal/cluster/control/review.go", "	r.respread()\n")},
	},
}
