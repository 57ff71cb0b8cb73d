package mutants

var receiptBugs = []Mutant{
	{
		Name:  "receipt not looked for",
		Quick: true,
		Does:  "A write that is sent again under its idempotency key runs again.",
		Edits: []Edit{replace("internal/data/sm/receipt.go", "len(r.Value) >= fingerprintSize {", "len(r.Value) >= fingerprintSize && false {")},
	},
	{
		Name:  "copy outlives its receipt",
		Does:  "A copy that arrives after its window is not refused.",
		Edits: []Edit{replace("internal/data/sm/receipt.go", "	case g.until == 0:\n", "	case g.until <= c.view.At:\n")},
	},
	{
		Name:  "failure leaves no receipt",
		Does:  "A write that fails is not recorded, so a late copy of it may succeed.",
		Edits: []Edit{replace("internal/data/sm/receipt.go", "case errors.Is(err, errScattered), errors.Is(err, request.ErrGivenUp):", "case errors.Is(err, errScattered) || err != nil:")},
	},
	{
		Name: "move leaves the receipts behind",
		Does: "The receiver of slots drops their receipts.",
		Edits: []Edit{
			before("internal/data/keyspace/export.go", "		slot, table := slotOf(c.Key), tableOf(c.Key)\n", `
				if k, _ := parseKeyRow(c.Key); tableOf(c.Key) == tableKey && IsReserved(k.Namespace) {
					continue
				}`),
		},
	},
	{
		Name: "lost try forgotten",
		Does: "A remote caller gives a write a new window although an earlier try may have run.",
		Edits: []Edit{
			replace("internal/caller/resend/resend.go", "case e.doubt && code != request.Uncertain:", "case e.doubt && code != request.Uncertain && code != request.Untimely:"),
			replace("internal/caller/resend/resend.go", "e.once != e.Once && !e.doubt", "e.once != e.Once"),
		},
	},
}
