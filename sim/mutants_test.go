package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A mutant is a bug, planted in the real code by replacing text at build time.
type mutant struct {
	name, file, old, new string
}

var mutants = []mutant{
	{
		"acknowledge before the sync", "internal/journal/journal.go",
		"		j.waiters = append(j.waiters, waiter{caller, done})\n",
		"		caller.Post(done)\n",
	},
	{
		"read without ReadIndex", "raftnode/reading.go",
		"	r.raft.ReadIndex(rd.context)\n",
		"	rd.confirmed = true\n",
	},
	{
		"skip the duplicate check", "raftnode/session.go",
		"if b.Seq <= s.highest {",
		"if false {",
	},
	{
		"read before applying", "raftnode/reading.go",
		" || r.state.applied.Index < rd.index",
		"",
	},
	{
		"report an unknown outcome as not applied", "internal/router/op.go",
		"Uncertain: op.stage == sent && op.Mode == Write, ",
		"",
	},
	{
		"leave the sessions out of snapshots", "raftnode/view.go",
		"sessions: s.sessions.clone(), ",
		"",
	},
	{
		"trust the node's own clock", "internal/clock/clock.go",
		"Agreed{Known: true, Offset: offset}",
		"Agreed{Known: true, Offset: own.offset + 0*offset}",
	},
	{
		"never agree on a time", "internal/clock/clock.go",
		"	if agreement {\n",
		"	if agreement = false; agreement {\n",
	},
	{
		"keep leading with a hung disk", "raftnode/election.go",
		"r.host.retiring || r.diskStalled()",
		"r.host.retiring",
	},
	{
		"remove the old snapshot before the log names the new", "raftnode/compacting.go",
		"r.write(wal.Update{Compacted: &v.applied}, func() { r.removeFile(previous.Index) })",
		"r.removeFile(previous.Index); r.write(wal.Update{Compacted: &v.applied}, nil)",
	},
	{
		"let a wiped node take its old place", "internal/founding/protocol.go",
		"return n.Store == p.Identity.Store",
		"return n.Name == p.Plan.Name",
	},
	{
		"delete a replica as soon as its removal is applied", "raftnode/members.go",
		"		return false\n	}\n	return true\n",
		"		return false\n	}\n	if m.reached() {\n		m.settled = m.epoch\n	}\n	return true\n",
	},
	{
		"send a write to a slot's new shard without the old one's answer", "internal/router/router.go",
		"			r.setOwner(owned, g.ID)\n		}\n	}\n	for _, l := range previous {\n		if m.Group(l.group.ID) == nil {",
		"			r.setOwner(owned, g.ID)\n		}\n		for _, f := range r.links[i].flights {\n			for _, op := range f.ops {\n				if op.stage == sent {\n					op.end(nil, &Failure{Reason: shardGone})\n				}\n			}\n		}\n	}\n	for _, l := range previous {\n		if m.Group(l.group.ID) == nil {",
	},
	{
		"accept a prepare after its abort", "internal/txn/participant.go",
		"		p.Store.RaiseFence(a.Anchor, a.Stamp)\n",
		"",
	},
	{
		"abort a commit whose outcome is unknown", "internal/txn/coordinator.go",
		"if a.doubtful != nil {",
		"if false {",
	},
	{
		"leave a dead coordinator's locks", "internal/txn/participant.go",
		"ok && p.Store.Now() < d.Until",
		"ok && !d.Committed || ok && p.Store.Now() < d.Until",
	},
	{
		"read past a prepared write", "sm/admit.go",
		"l.Held() && (!passesLocks || l.HalfDone()",
		"l.Held() && (r.logged || l.HalfDone()",
	},
	{
		"let a late decision hit the node's next transaction", "internal/txn/participant.go",
		"		l := p.Store.LockOn(e.Key)\n",
		"		l, o := p.Store.LockOn(e.Key), *o\n		if l.Holder.Origin == o.claim.Origin && l.Holder.Stamp > o.claim.Stamp && e.Writes() {\n			o.claim = l.Holder\n		}\n",
	},
}

func (m mutant) plant(t *testing.T) (path, source string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", m.file))
	if err != nil {
		t.Fatal(err)
	}
	original, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(string(original), m.old); n != 1 {
		t.Fatalf("%s: the text to replace stands %d times in %s", m.name, n, m.file)
	}
	return path, strings.Replace(string(original), m.old, m.new, 1)
}

func TestMutantsStillApply(t *testing.T) {
	for _, m := range mutants {
		m.plant(t)
	}
}

func TestMutantsAreCaught(t *testing.T) {
	if os.Getenv("PATCHOULI_MUTANTS") == "" {
		t.Skip("builds the program once for each planted bug; run make mutants")
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), m.build(t), "sim", "--seeds", "1000", "--for", "30s", "--json")
			output, err := cmd.StdoutPipe()
			if err == nil {
				err = cmd.Start()
			}
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it by then
			for reports := json.NewDecoder(output); reports.More(); {
				var report struct{ Error string }
				if err := reports.Decode(&report); err != nil {
					t.Fatal(err)
				}
				if verdict, _, _ := strings.Cut(report.Error, "\n"); verdict != "" {
					t.Log("caught by", verdict)
					return
				}
			}
			t.Error("the bug survived")
		})
	}
}

// build returns the path of the program with the bug in it.
func (m mutant) build(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	path, source := m.plant(t)
	replacement, overlayFile, program := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "patchouli")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {path: replacement}})
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{replacement: []byte(source), overlayFile: overlay} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if output, err := exec.Command("go", "build", "-overlay", overlayFile, "-o", program, "../cmd/patchouli").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}
