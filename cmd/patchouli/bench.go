package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

const (
	maxBenchClients  = 10_000
	maxBenchPipeline = 1024
	maxBenchKeys     = 1_000_000_000
	maxBenchValue    = 1 << 20
	// maxBenchTime bounds the memory of a run, which keeps every wait.
	maxBenchTime = 10 * time.Minute

	benchFillers = 16
	benchTimeout = 15 * time.Second
)

type benchCommand struct {
	Command   string        `arg:"" optional:"" default:"set" enum:"set,get" help:"What to measure: set (the default) or get."`
	RESP      []address     `required:"" placeholder:"HOST:PORT" help:"The --resp addresses of the nodes to spread the clients over."`
	Clients   int           `default:"64" help:"Clients, each with its own connection."`
	Pipeline  int           `default:"1" help:"Commands that a client sends before it waits."`
	Keys      int           `default:"100000" help:"Number of keys, which are all written first."`
	ValueSize int           `default:"100" help:"Bytes in a value."`
	WarmUp    time.Duration `default:"1s" help:"Unmeasured load before the measurement."`
	For       time.Duration `default:"10s" help:"Length of the measurement."`
	JSON      bool          `help:"Print JSON."`
	credentials
}

func (c *benchCommand) Help() string {
	return "The keys are in a new namespace, which is emptied at the end."
}

func (c *benchCommand) Validate() error {
	for _, err := range []error{
		within("--clients", c.Clients, 1, maxBenchClients),
		within("--pipeline", c.Pipeline, 1, maxBenchPipeline),
		within("--keys", c.Keys, 1, maxBenchKeys),
		within("--value-size", c.ValueSize, 0, maxBenchValue),
		within("--warm-up", c.WarmUp, 0, maxBenchTime),
		within("--for", c.For, time.Millisecond, maxBenchTime),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

func within[T int | time.Duration](flag string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s must be from %v to %v", flag, least, most)
	}
	return nil
}

type benchReport struct {
	PerSecond float64 `json:"commands_per_second"`
	Median    float64 `json:"median_ms"`
	P99       float64 `json:"p99_ms"`
	Longest   float64 `json:"longest_ms"`
}

func (c *benchCommand) Run(ctx context.Context, out *console) error {
	if len(c.RESP) == 0 {
		return exitError{errors.New("--resp is empty"), exitUsage}
	}
	target := benchTarget{c.RESP, "bench-" + rand.Text(), c.credentials}
	for node := range c.RESP { // so that a wrong address is found before anything is written
		if err := target.ask(ctx, node, "DBSIZE"); err != nil {
			return err
		}
	}
	m, err := c.measure(ctx, out, target)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err == nil {
		err = c.print(out, m)
	}
	for node := range c.RESP { // any may have died, or be of another cluster
		if left := target.ask(context.WithoutCancel(ctx), node, "FLUSHDB"); left != nil {
			out.note("patchouli: emptying the namespace %s: %v", target.namespace, left)
			err = cmp.Or(err, errors.New("keys may be left; SELECT that namespace and FLUSHDB"))
		}
	}
	return err
}

func (c *benchCommand) measure(ctx context.Context, out *console, target benchTarget) (loadgen.Measurement, error) {
	data := loadgen.NewData(c.Keys, c.ValueSize)
	out.note("writing %v to the namespace %s", data, target.namespace)
	if err := data.Fill(ctx, min(c.Clients, benchFillers), target.store); err != nil {
		return loadgen.Measurement{}, err
	}
	out.note("measuring %s from %d clients, in pipelines of %d, for %v", c.Command, c.Clients, c.Pipeline, c.For)
	client := data.Sets
	if c.Command == "get" {
		client = data.Gets
	}
	return loadgen.Load{
		Clients: c.Clients, WarmUp: c.WarmUp, Duration: c.For,
		Connect: func(ctx context.Context, i int) (loadgen.Client, error) {
			store, err := target.store(ctx, i)
			return client(store, c.Pipeline), err
		},
	}.Measure(ctx)
}

func (c *benchCommand) print(out *console, m loadgen.Measurement) error {
	ms := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
	r := benchReport{m.PerSecond, ms(m.Median), ms(m.P99), ms(m.Longest)}
	if c.JSON {
		return printJSON(out, r)
	}
	return out.print(fmt.Sprintf("%.0f commands a second; waits: median %.2f ms, 99th percentile %.2f ms, longest %.2f ms",
		r.PerSecond, r.Median, r.P99, r.Longest))
}

// A benchTarget is a namespace of the run's own, which only Patchouli lets a client
// name. So the run overwrites nothing, even at a wrong address.
type benchTarget struct {
	nodes     []address
	namespace string
	credentials
}

func (t benchTarget) dial(ctx context.Context, client int) (*loadgen.RESP, error) {
	conn, err := loadgen.DialTLS(ctx, t.nodes[client%len(t.nodes)].String(), t.CA.tls)
	if err == nil {
		if conn.Timeout = benchTimeout; t.secret() != "" {
			err = conn.Do("AUTH", cmp.Or(t.User, access.DefaultUser), t.secret())
		}
	}
	if err == nil {
		err = conn.Do("SELECT", t.namespace)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to a node's --resp address: %w", err)
	}
	return conn, nil
}

func (t benchTarget) store(ctx context.Context, client int) (loadgen.Store, error) {
	return t.dial(ctx, client)
}

func (t benchTarget) ask(ctx context.Context, node int, command string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := t.dial(ctx, node)
	if err != nil {
		return err
	}
	return conn.Do(command)
}
