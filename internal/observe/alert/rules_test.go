package alert

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/observe/history"
	"github.com/patchouli/patchouli/internal/tool/schedule"
	"github.com/patchouli/patchouli/node"
)

const beat = 2 * time.Second

var epoch = time.Date(2031, 5, 17, 3, 0, 0, 0, time.UTC)

// healthy is a busy cluster in which all is well.
func healthy(now time.Time) *Facts {
	names := []string{"a", "b", "c"}
	f := &Facts{
		Now: now, Vitals: map[string]Vitals{}, Quota: 2000, Namespaces: map[string]Usage{"shop": {true, 50, 100}},
		Schedules: []schedule.Status{{Schedule: schedule.Schedule{Name: "nightly"}, Next: now.Add(-time.Minute), Run: schedule.Run{State: schedule.Done}}},
		Status: node.Status{Name: "a", Settings: node.Settings{Replicas: 3}, Controller: node.ShardStatus{Leader: "a", Replicas: names}, Shards: []node.ShardStatus{
			{ID: 1, Leader: "a", Replicas: names, Slots: 4096, Bytes: 400, Lag: 3},
			{ID: 2, Leader: "c", Replicas: names, Slots: 12288, Bytes: 400},
			{ID: 3, Replicas: names}, // one that is being made
		}},
	}
	for _, name := range names {
		f.Status.Nodes = append(f.Status.Nodes, node.MemberStatus{Name: name, Reachable: true, ClockAhead: time.Millisecond, Room: node.Room{Capacity: 2000, Used: 800}})
		v := Vitals{Connections: 10, Sample: history.NewSample(now)}
		for figure, value := range map[history.Figure]float64{history.Disk: 40, history.Requests: 9000, history.TrafficIn: 1e6, history.TrafficOut: 1e6} {
			v.Sample.Set(figure, value)
		}
		f.Vitals[name] = v
	}
	return f
}

func ofB(change func(*Vitals)) func(*Facts) {
	return func(f *Facts) {
		v := f.Vitals["b"]
		change(&v)
		f.Vitals["b"] = v
	}
}

func figureOfB(figure history.Figure, value float64) func(*Facts) {
	return ofB(func(v *Vitals) { v.Sample.Set(figure, value) })
}

func stop(index int) func(*Facts) {
	return func(f *Facts) {
		f.Status.Nodes[index].Reachable = false
		delete(f.Vitals, f.Status.Nodes[index].Name)
	}
}

// A watch is a judge at work.
type watch struct {
	Judge
	Config
	Ledger
	now time.Time
}

// over judges a healthy cluster with some troubles, at each beat from now until d later.
func (w *watch) over(d time.Duration, troubles ...func(*Facts)) {
	for end := w.now.Add(d); !w.now.After(end); w.now = w.now.Add(beat) {
		facts := healthy(w.now)
		for _, trouble := range troubles {
			trouble(facts)
		}
		w.Evaluate(facts, w.Config, &w.Ledger)
	}
}

func (w *watch) firing(rule string) (all []string) {
	for _, incident := range w.Firing() {
		if incident.Rule == rule {
			all = append(all, incident.Subject+": "+incident.Summary)
		}
	}
	return all
}

func TestEachRuleFiresAndClears(t *testing.T) {
	cases := []struct {
		rule    string
		trouble func(*Facts)
		want    string
	}{
		{"no-leader", func(f *Facts) { f.Status.Shards[0].Leader, f.Status.Shards[1].Leader = "", "" }, "shards: shards 1, 2 have no leader"},
		{"no-leader", func(f *Facts) { f.Status.Controller.Leader = "" }, "controller: the controller has no leader"},
		{"no-leader", func(f *Facts) { stop(2)(f); f.Status.Shards[1].Replicas = []string{"b", "c"} }, "shards: shard 2 has no leader"},
		{"node-down", stop(1), "node b: node b does not answer node a"},
		{"too-few-replicas", func(f *Facts) { stop(1)(f); f.Status.Controller.Replicas = []string{"a"} }, "shards: shards 1, 2 have too few live replicas"},
		{"too-few-replicas", func(f *Facts) { f.Recovered = true; f.Status.Shards[1].Replicas = []string{"c"} }, "shards: shard 2 has too few live replicas"},
		{"replicas-differ", ofB(func(v *Vitals) { v.Diverged = []int{2} }), "node b: node b differed from the leader in shard 2"},
		{"lag", func(f *Facts) { f.Status.Shards[1].Lag = 5001 }, "shards: a replica of shard 2 is 5001 entries behind its leader"},
		{"quota", func(f *Facts) { f.Status.Shards[0].Bytes = 460 }, "shards: shard 1 has used 92% of its share of the cluster's quota"},
		{"quota", func(f *Facts) { f.Namespaces["shop"] = Usage{true, 91, 100} }, `namespace "shop": namespace "shop" has used 91% of a shard's share of its quota of 100 B`},
		{"capacity", func(f *Facts) { f.Status.Nodes[1].Used = 1900 }, "node b: node b holds 95% of its capacity of 2.0 KiB"},
		{"disk", figureOfB(history.Disk, 86), "node b: node b has a disk that is 86% full"},
		{"disk-stalled", ofB(func(v *Vitals) { v.DiskStalled = true }), "node b: node b has a disk that has not finished a write in seconds"},
		{"request-rate", figureOfB(history.Requests, 250_000), "node b: node b takes 250000 requests a second"},
		{"traffic", figureOfB(history.TrafficOut, 200<<20), "node b: node b takes 977 KiB a second from its clients, and sends them 200 MiB"},
		{"connections", ofB(func(v *Vitals) { v.Connections = 81 }), "node b: node b has a door with 81% of the connections that it may have"},
		{"clock", func(f *Facts) { f.Status.Nodes[1].ClockAhead = -time.Second }, "node b: the clock of node b is off by 1s"},
		{"clock", func(f *Facts) { f.Vitals["a"] = Vitals{ClockAlarm: true} }, "clocks: no majority of clocks agrees, so deadlines may come early or late"},
		{
			"dump-failed", func(f *Facts) {
				f.Schedules[0].Run = schedule.Run{State: schedule.Failed, Node: "b", Error: "no space"}
			},
			"schedule nightly: the dump of schedule nightly failed on node b: no space",
		},
		{
			"dump-failed", func(f *Facts) { f.Schedules[0].Next = epoch.Add(-time.Hour) },
			"schedule nightly: no node has begun the dump of schedule nightly that was due at 2031-05-17T02:00:00Z",
		},
	}
	untested := slices.Clone(Rules)
	for _, c := range cases {
		rule, _ := RuleNamed(c.rule)
		untested = slices.DeleteFunc(untested, func(r Rule) bool { return r.Name == c.rule })
		w := &watch{now: epoch}
		if w.over(rule.Defaults.For); len(w.Incidents) > 0 {
			t.Fatalf("a healthy cluster has %v", w.Incidents)
		}
		if w.over(rule.Defaults.For-beat, c.trouble); len(w.firing(c.rule)) > 0 {
			t.Errorf("%s fires early", c.rule)
		}
		if w.over(0, c.trouble); !slices.Equal(w.firing(c.rule), []string{c.want}) {
			t.Errorf("%s: got %q, want %q", c.rule, w.firing(c.rule), c.want)
		}
		if w.over(calm - beat); len(w.firing(c.rule)) != 1 {
			t.Errorf("%s clears early", c.rule)
		}
		if w.over(0); len(w.Firing()) > 0 {
			t.Errorf("%v does not clear", w.Firing())
		}
	}
	for _, rule := range untested {
		t.Errorf("%s has no case", rule.Name)
	}
}

func TestWhatIsUnknownNeitherFiresNorClears(t *testing.T) {
	w, full := &watch{now: epoch}, figureOfB(history.Disk, 99)
	w.over(20*time.Second, full)
	if w.over(time.Minute, stop(1)); len(w.firing("disk")) > 0 {
		t.Error("it fires without a report")
	}
	if w.over(0, full); len(w.firing("disk")) == 0 {
		t.Error("lost reports have started the wait again")
	}
	if w.over(time.Minute, stop(1)); len(w.firing("disk")) == 0 {
		t.Error("it has cleared because the node is down")
	}
	if w.over(calm, stop(1), func(f *Facts) { f.Status.Nodes = slices.Delete(f.Status.Nodes, 1, 2) }); len(w.firing("disk")) > 0 {
		t.Error("it outlasts the node's removal")
	}
}

func TestEditsTakeEffect(t *testing.T) {
	w := &watch{now: epoch}
	rule, _ := RuleNamed("disk")
	w.Apply(rule, Edit{Threshold: new(39.0)})
	w.Apply(rule, Edit{For: new(time.Duration(0))})
	if w.over(0); len(w.firing("disk")) != 3 {
		t.Errorf("with a lower threshold: %v", w.Firing())
	}
	w.Apply(rule, Edit{Enabled: new(false)})
	if w.over(0); len(w.Firing()) > 0 || len(w.Cleared()) != 3 {
		t.Errorf("switched off: %v", w.Incidents)
	}
}

func TestBadEditsAreRefused(t *testing.T) {
	for _, c := range []struct {
		rule string
		edit Edit
		want string
	}{
		{"node-down", Edit{Threshold: new(1.0)}, "has no threshold"},
		{"lag", Edit{Threshold: new(-1.0)}, "from 0 up"},
		{"lag", Edit{Threshold: &unknown}, "from 0 up"},
		{"lag", Edit{Threshold: &wrong}, "from 0 up"},
		{"disk", Edit{Threshold: new(100.0)}, "below 100"},
		{"disk", Edit{For: new(-time.Second)}, "from 0s to 24h"},
		{"disk", Edit{For: new(25 * time.Hour)}, "from 0s to 24h"},
	} {
		rule, _ := RuleNamed(c.rule)
		if err := c.edit.Validate(rule); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.rule, err, c.want)
		}
	}
}

func TestEachRuleIsDocumented(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile("../../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	for _, rule := range Rules {
		path, anchor, _ := strings.Cut(rule.Runbook(), "#")
		_, section, found := strings.Cut(read(path), "\n## "+anchor+"\n")
		if section, _, _ = strings.Cut(section, "\n## "); !found || !strings.Contains(section, "```sh\n") {
			t.Errorf("%s has no section with commands in the runbook", rule.Name)
		}
		if row := fmt.Sprintf("| [%s](runbook.md#%[1]s) | %s | %s |", rule.Name, rule.Severity, rule.Description); !strings.Contains(read("docs/alerts.md"), row) {
			t.Errorf("docs/alerts.md lacks %s", row)
		}
		if !strings.HasSuffix(rule.Remedy, ".") || strings.Contains(rule.Remedy, ". ") {
			t.Errorf("the remedy of %s is not one sentence", rule.Name)
		}
	}
}
