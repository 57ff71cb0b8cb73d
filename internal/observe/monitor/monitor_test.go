package monitor

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/observe/alert"
	"github.com/patchouli/patchouli/internal/observe/history"
	"github.com/patchouli/patchouli/node"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = slog.New(slog.DiscardHandler)

// A cluster is three real nodes with their monitors, and the webhook that they call.
type cluster struct {
	*testing.T
	founders []node.Member
	dirs     map[string]string
	running  map[string]*Monitor

	refusing atomic.Bool
	mu       sync.Mutex
	heard    []alert.Message
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCluster leaves only the given rules on, since the machine's disk and load are not ours.
func startCluster(t *testing.T, rules ...string) *cluster {
	t.Parallel()
	c := &cluster{T: t, dirs: map[string]string{}, running: map[string]*Monitor{}}
	webhook := httptest.NewServer(http.HandlerFunc(c.receive))
	t.Cleanup(webhook.Close)
	for _, name := range []string{"a", "b", "c"} {
		c.founders, c.dirs[name] = append(c.founders, node.Member{Name: name}), t.TempDir()
	}
	t.Cleanup(func() { c.stop("a", "b", "c") })
	c.start("a", "b", "c")
	must(t, c.running["a"].node.WaitReady(t.Context()))
	must(t, alert.Document.Update(t.Context(), c.running["a"].backend, func(cfg *alert.Config) error {
		cfg.Webhook.URL = webhook.URL
		for _, rule := range alert.Rules {
			cfg.Apply(rule, alert.Edit{Enabled: new(slices.Contains(rules, rule.Name))})
		}
		return nil
	}))
	c.await("one evaluator", func() bool {
		first := c.running["a"].Evaluator()
		return first != "" && c.running["b"].Evaluator() == first && c.running["c"].Evaluator() == first
	})
	return c
}

// start gives the nodes new ports, as their old ones may have been taken.
func (c *cluster) start(names ...string) {
	listeners := map[string]net.Listener{}
	for i, founder := range c.founders {
		if slices.Contains(names, founder.Name) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			must(c.T, err)
			listeners[founder.Name], c.founders[i].Addr = listener, listener.Addr().String()
		}
	}
	for name, listener := range listeners {
		n, err := node.Start(node.Config{Name: name, Dir: c.dirs[name], Cluster: slices.Clone(c.founders), Listener: listener, Shards: 2, Logger: quiet})
		must(c.T, err)
		c.running[name] = Start(n, quiet)
	}
}

// stop gives the monitors no chance of a last word.
func (c *cluster) stop(names ...string) {
	for _, name := range names {
		if m := c.running[name]; m != nil {
			m.Close()
			m.node.Close()
			delete(c.running, name)
		}
	}
}

// roles returns the evaluator, and the other two in rank.
func (c *cluster) roles() (evaluator, second, third string) {
	evaluator = c.running["a"].Evaluator()
	others := slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return name == evaluator })
	return evaluator, others[0], others[1]
}

func (c *cluster) receive(w http.ResponseWriter, r *http.Request) {
	var m alert.Message
	if err := json.NewDecoder(r.Body).Decode(&m); err != nil || c.refusing.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = append(c.heard, m)
}

func (c *cluster) messages() (all []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.heard {
		all = append(all, fmt.Sprint(m.Status, " ", m.Rule, " ", m.Subject))
	}
	return all
}

func (c *cluster) await(what string, happened func() bool) {
	c.Helper()
	began := time.Now()
	for ; !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			c.Fatalf("waited in vain for %s; the webhook has heard %q", what, c.messages())
		}
	}
	c.Logf("%s after %v", what, time.Since(began).Round(100*time.Millisecond))
}

func (c *cluster) awaitMessages(wanted ...string) {
	c.Helper()
	c.await(fmt.Sprintf("%q", wanted), func() bool {
		return !slices.ContainsFunc(wanted, func(m string) bool { return !slices.Contains(c.messages(), m) })
	})
}

func TestTheEvaluatorsOwnDeathReachesTheWebhookOnce(t *testing.T) {
	c := startCluster(t, "node-down")
	evaluator, second, third := c.roles()
	want := []string{"firing node-down node " + evaluator, "cleared node-down node " + evaluator}
	c.stop(evaluator)
	c.awaitMessages(want[0])
	if firing := c.running[third].Ledger().Firing(); len(firing) != 1 {
		t.Errorf("the webhook has heard before node %s, which has %v", third, firing)
	}
	c.start(evaluator)
	c.awaitMessages(want[1])
	back := c.running[evaluator]
	c.await("the record on the node that was away", func() bool { return len(back.Ledger().Cleared()) == 1 && back.Ledger().Pending() == 0 })
	if !slices.Equal(c.messages(), want) || back.Evaluator() != second {
		t.Errorf("the webhook has heard %q, and the evaluator is %s", c.messages(), back.Evaluator())
	}
}

func TestANodeThatWasShutDownIsNotMissedAtOnce(t *testing.T) {
	c := startCluster(t, "node-down")
	evaluator, second, third := c.roles()
	c.running[evaluator].Shutdown(t.Context())
	c.stop(evaluator, third)
	c.awaitMessages("firing node-down node " + third)
	if firing := c.running[second].Ledger().Firing(); len(firing) != 1 {
		t.Errorf("these fire: %v", firing)
	}
}

func TestALostMajorityReachesTheWebhookAndTheHistory(t *testing.T) {
	c := startCluster(t, "node-down", "no-leader")
	evaluator, second, third := c.roles()
	survivor, lostAt := c.running[third], time.Now()
	c.stop(evaluator, second)
	alerts := []string{"node-down node " + evaluator, "node-down node " + second, "no-leader shards", "no-leader controller"}
	for _, a := range alerts {
		c.awaitMessages("firing " + a)
	}
	survivor.storeSamples(t.Context(), time.Now()) // in vain, and it must lose nothing
	if _, err := survivor.History(t.Context(), history.Cluster, history.Hour); err != nil {
		t.Errorf("reading the history without a quorum: %v", err)
	}
	c.start(evaluator, second)
	backAt := time.Now()
	for _, a := range alerts {
		c.awaitMessages("cleared " + a)
	}

	survivor.Shutdown(t.Context())
	for _, series := range []history.Series{history.Cluster, history.Series(third)} {
		taken := survivor.window(series, 0)
		if !slices.ContainsFunc(taken, func(s history.Sample) bool { return s.Time > lostAt.Unix()+2 && s.Time < backAt.Unix()-2 }) {
			t.Errorf("%q has no sample from the outage", series)
		}
		c.await("each sample stored once", func() bool {
			survivor.storeSamples(t.Context(), time.Now())
			// The first evaluator may have stored its last sample, and died before passing it on.
			extra := storedSamples(t, survivor, series) - len(taken)
			return extra == 0 || extra == 1 && series == history.Cluster
		})
	}
}

func TestARecoveredClusterIsShortOfReplicasUntilItIsRefilled(t *testing.T) {
	c := startCluster(t, "too-few-replicas")
	name, second, third := c.roles()
	survivor := c.running[name]
	c.stop(second, third)
	preview, err := survivor.node.Admin().PreviewRecovery(t.Context())
	must(t, err)
	_, err = survivor.node.Admin().Recover(t.Context(), preview.Confirmation)
	must(t, err)
	must(t, survivor.node.WaitReady(t.Context()))
	rule, _ := alert.RuleNamed("too-few-replicas")
	must(t, alert.Document.Update(t.Context(), survivor.backend, func(cfg *alert.Config) error {
		cfg.Apply(rule, alert.Edit{For: new(time.Duration(0))})
		return nil
	}))
	c.awaitMessages("firing too-few-replicas shards", "firing too-few-replicas controller")

	c.dirs[second], c.dirs[third] = t.TempDir(), t.TempDir()
	defer c.stop(second, third) // before those folders go
	c.start(second, third)
	c.awaitMessages("cleared too-few-replicas shards", "cleared too-few-replicas controller")
}

func storedSamples(t *testing.T, m *Monitor, series history.Series) (count int) {
	points, err := m.History(t.Context(), series, history.Day)
	must(t, err)
	for _, p := range points {
		summary, _ := p.Of(history.Memory)
		count += summary.Samples
	}
	return count
}

func TestUndeliveredAlertsAndHistoryOutlastAStopOfAllNodes(t *testing.T) {
	c := startCluster(t, "quota")
	c.refusing.Store(true)
	evaluator, second, _ := c.roles()
	m := c.running[evaluator]
	rule, _ := alert.RuleNamed("quota")
	must(t, alert.Document.Update(t.Context(), m.backend, func(cfg *alert.Config) error {
		cfg.Apply(rule, alert.Edit{For: new(time.Duration(0)), Threshold: new(15.0)})
		return nil
	}))
	// The key takes a tenth of the quota, and so a fifth of its shard's share.
	must(t, m.node.Client().Namespace("shop").Atom("key").Set(make([]byte, 1000), client.Never).Run(t.Context()))
	must(t, m.node.Admin().SetNamespaceQuota(t.Context(), "shop", node.NamespaceQuota{Bytes: 10_000}))
	c.await("the failure on another node", func() bool { return c.running[second].Ledger().Attempt.Error != "" })
	m.Close()
	c.await("the ledger in the store", func() bool { // which another node may be writing too
		_, err := m.storeLedger(t.Context())
		return err == nil
	})
	m.storeSamples(t.Context(), time.Now())
	before, taken := m.Ledger().Firing(), len(m.window(history.Series(evaluator), 0))

	c.stop("a", "b", "c")
	c.refusing.Store(false)
	c.start("a", "b", "c")
	c.awaitMessages(`firing quota namespace "shop"`)
	if after := c.running[second].Ledger().Firing(); len(before) != 1 || len(after) != 1 || after[0].Fired != before[0].Fired {
		t.Errorf("%v has become %v", before, after)
	}
	if stored := storedSamples(t, c.running[second], history.Series(evaluator)); stored < taken || taken == 0 {
		t.Errorf("%d samples of %d are left", stored, taken)
	}
}
