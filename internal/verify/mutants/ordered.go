package mutants

var orderedBugs = []Mutant{
	{
		Name:  "old score stays in the order",
		Does:  "A member that gets a new score keeps its row at the old one too.",
		Edits: []Edit{replace("internal/data/keyspace/collection.go", "c.unscore(old)\n		c.view.rows.Put(", "c.view.rows.Put(")},
	},
	{
		Name:  "list's ends not committed",
		Quick: true,
		Does:  "A transaction across shards stores the items that it has pushed, but not where the list now ends.",
		Edits: []Edit{before("internal/data/keyspace/draft_edits.go", "	places := map[int]int{}\n", "r.extent = c.loaded.extent")},
	},
	{
		Name:  "draft forgets a hole",
		Does:  "A rank in a draft counts only the nearest run of elements that were not fetched.",
		Edits: []Edit{replace("internal/data/keyspace/draft_order.go", "next.hidden = last.hidden + hole", "next.hidden = hole")},
	},
	{
		Name: "draft's ranks do not shift",
		Does: "A draft decides what it has fetched by the ranks from before its own pushes and pops.",
		Edits: []Edit{
			replace("internal/data/keyspace/draft_order.go", "collection.rowsBelow(s.stretches[i].from) + s.stretches[i].hidden", "s.stretches[i].ranks.From"),
			replace("internal/data/keyspace/draft_order.go", "collection.rowsBelow(s.stretches[i].to) + s.stretches[i].hidden", "s.stretches[i].ranks.To"),
		},
	},
	{
		Name: "large trim leaves its rows",
		Does: "A trim that keeps the smaller part writes it again among the old rows, which it was to abandon.",
		Edits: []Edit{replace("internal/data/keyspace/order.go",
			"c.record.id, c.record.count, c.record.bytes, c.changed = 0, 0, 0, true", "c.record.count, c.record.bytes, c.changed = 0, 0, true")},
	},
}
