package sim_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/patchouli/patchouli/sim"
)

func TestAScriptHasOnlyItsOwnFaults(t *testing.T) {
	var trace strings.Builder
	result := sim.Run(sim.Options{Duration: 3 * time.Second, Trace: &trace, Script: &sim.Script{
		Nodes:  3,
		Faults: []sim.Fault{{Kind: "crash", At: 2 * time.Second, For: time.Second, Node: 2}},
	}})
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	if text := trace.String(); strings.Count(text, " fault: ") != 1 || !strings.Contains(text, "2.000000  n2 crashes") {
		t.Errorf("the trace has %d faults, or no crash of n2 after 2 s", strings.Count(text, " fault: "))
	}
}

func TestGeneratedFaultsPass(t *testing.T) {
	const duration = 4 * time.Second
	faults := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) sim.Fault {
		return sim.Fault{
			Kind: rapid.SampledFrom(sim.FaultKinds()).Draw(t, "kind"),
			At:   time.Duration(rapid.Int64Range(0, duration.Milliseconds()).Draw(t, "at")) * time.Millisecond,
			For:  time.Duration(rapid.Int64Range(0, 5000).Draw(t, "for")) * time.Millisecond,
			Node: rapid.IntRange(0, 3).Draw(t, "node"),
			Seed: rapid.Uint64().Draw(t, "seed"),
		}
	}), 3, 12)
	for seed := range 20 {
		script := &sim.Script{Faults: faults.Example(seed)}
		if result := sim.Run(sim.Options{Seed: uint64(seed), Duration: duration, Script: script}); result.Err != nil {
			t.Fatalf("%v\n%+v", result.Err, script)
		}
	}
}

func load(t *testing.T, text string) (sim.Options, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return sim.Load(path)
}

func TestATypedFileMeansWhatACleanOneDoes(t *testing.T) {
	const clean = "{\"version\": 1, \"seed\": \"7\", \"duration\": \"2s\",\n\"faults\": [{\"kind\": \"crash\", \"at\": \"1s\"}]}\n"
	var digests []uint64
	for _, text := range []string{clean, strings.ToUpper(clean), strings.Replace(clean, `"7"`, "7", 1), "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n")} {
		opts, err := load(t, text)
		if err != nil {
			t.Fatal(err)
		}
		if digests = append(digests, sim.Run(opts).Digest); digests[len(digests)-1] != digests[0] {
			t.Errorf("%q gives another run", text)
		}
	}
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		``:                                  "not a run as JSON",
		`{}`:                                `"version" is 0`,
		`{"version": 1} {}`:                 "something follows",
		`{"version": 1, "falts": []}`:       `unknown field "falts"`,
		`{"version": 1, "duration": "2"}`:   "missing unit",
		`{"version": 1, "duration": "2h"}`:  "the duration is 2h0m0s",
		`{"version": 1, "nodes": 1000}`:     "the number of nodes is 1000",
		`{"version": 1, "clients": -1}`:     "the number of clients is -1",
		`{"version": 1, "faults": [{}]}`:    `fault 1: there is no kind ""; there are: crash, `,
		strings.Repeat(" ", 16<<20) + `{} `: "larger than 16 MiB",

		`{"version": 2, "future": true}`:             `"version" is 2`,
		`{"version": 1, "duration": 2}`:              `"duration" cannot be a JSON number`,
		`{"version": 1, "seed": "-1"}`:               `a seed is a whole number`,
		`{"version": 1, "faults": [], "faults": []}`: `"faults" appears twice`,
		"{\"version\": 1,\n\"faults\": [,]}":         "line 2",

		`{"version": 1, "faults": [{"kind": "crash", "at": "2m"}]}`:            "fault 1: its start is 2m0s",
		`{"version": 1, "nodes": 3, "faults": [{"kind": "crash", "node": 4}]}`: "fault 1: its node is 4",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestASavedRunReplays(t *testing.T) {
	opts, stem := sim.Options{Seed: 1<<64 - 1, Duration: 5 * time.Second}, filepath.Join(t.TempDir(), "new", "run")
	if err := sim.Save(stem, opts); err != nil {
		t.Fatal(err)
	}
	loaded, err := sim.Load(stem + ".json")
	if err != nil {
		t.Fatal(err)
	}
	if first, again := sim.Run(opts), sim.Run(loaded); len(first.Script.Faults) == 0 || !reflect.DeepEqual(first, again) {
		t.Errorf("it gave %+v, and from the file %+v", first, again)
	}
}

func TestAFaultDoesNotOutlastTheRecovery(t *testing.T) {
	for _, kind := range []string{"pause", "hand-over and restart"} {
		script := &sim.Script{Nodes: 3, Shards: 1, Clients: 1, Faults: []sim.Fault{{Kind: kind, At: time.Second, For: time.Hour}}}
		if err := sim.Run(sim.Options{Duration: 2 * time.Second, Script: script}).Err; err != nil {
			t.Errorf("%s: %v", kind, err)
		}
	}
}

func TestASavedRunNeedsItsWorkload(t *testing.T) {
	opts, stem := calm(sim.Program[struct{}]{Work: script(idle).run}), filepath.Join(t.TempDir(), "run")
	succeeds(t, sim.Save(stem, opts))
	loaded, err := sim.Load(stem + ".json")
	succeeds(t, err)
	if err := sim.Run(loaded).Err; err == nil || !strings.Contains(err.Error(), "set Options.Workload") {
		t.Errorf("without its workload it gave %v", err)
	}
	loaded.Workload = opts.Workload
	succeeds(t, sim.Run(loaded).Err)
}
