package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/node"
)

const (
	statusPath    = "/v1/status"
	maxStatusSize = 16 << 20
)

type statusCommand struct {
	Addr    statusURL     `required:"" placeholder:"HTTPADDR" help:"A node's --http address, as HOST:PORT or a URL."`
	JSON    bool          `help:"Print JSON."`
	Timeout time.Duration `default:"5s" help:"How long to wait for the node."`
}

// A statusURL is where a node serves its status.
type statusURL struct{ url *url.URL }

func (s *statusURL) UnmarshalText(text []byte) error {
	base := string(text)
	if !strings.Contains(base, "://") {
		var addr address
		if err := addr.UnmarshalText(text); err != nil {
			return err
		}
		base = "http://" + addr.String()
	}
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("%q is neither HOST:PORT nor an http or https URL", text)
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), statusPath) + statusPath
	s.url = u
	return nil
}

// AfterApply checks what the flags' types do not.
func (c *statusCommand) AfterApply() error {
	if c.Timeout <= 0 {
		return errors.New("--timeout must be positive")
	}
	return nil
}

func (c *statusCommand) Run() error { return c.print(os.Stdout) }

func (c *statusCommand) print(w io.Writer) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), c.Timeout, fmt.Errorf("no answer in %v", c.Timeout))
	defer cancel()
	body, err := fetch(ctx, c.Addr.url)
	if err != nil {
		return fmt.Errorf("no status from %s, which must be a node's --http address: %w", c.Addr.url.Redacted(), err)
	}
	var status node.Status
	if err := json.Unmarshal(body, &status); err != nil || status.Name == "" {
		return fmt.Errorf("%s did not answer with a node's status", c.Addr.url.Redacted())
	}
	var out bytes.Buffer
	if c.JSON {
		// The node's own JSON, with whatever a newer version has added.
		_ = json.Indent(&out, bytes.TrimSpace(body), "", "  ") // it has just been parsed
		out.WriteByte('\n')
	} else {
		describe(&out, status)
	}
	_, err = out.WriteTo(w)
	return err
}

func fetch(ctx context.Context, u *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which the caller names
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxStatusSize))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %.200s", response.Status, bytes.TrimSpace(body))
	}
	return body, err
}

func describe(w io.Writer, s node.Status) {
	state := "ready"
	if !s.Ready {
		state = "not ready: " + s.Waiting
	}
	fmt.Fprintln(w, printable("Node "+s.Name+" is "+state+"."))
	for _, alarm := range s.Alarms {
		fmt.Fprintln(w, printable("Alarm: "+alarm+"."))
	}

	var nodes, shards [][]string
	for _, peer := range s.Nodes {
		reachable, clock := "no", "-"
		if peer.Reachable {
			reachable, clock = "yes", peer.ClockAhead.Round(time.Millisecond).String()
		}
		nodes = append(nodes, []string{peer.Name, cmp.Or(peer.Addr, "-"), reachable, clock})
	}
	for _, shard := range s.Shards {
		shards = append(shards, []string{
			fmt.Sprint(shard.ID), cmp.Or(shard.Leader, "-"), strings.Join(shard.Replicas, ","), fmt.Sprint(shard.Slots),
			humanize.IBytes(uint64(shard.Bytes)), fmt.Sprint(shard.Term), fmt.Sprint(shard.Commit), fmt.Sprint(shard.Applied),
		})
	}
	printTable(w, "NODE\tPEER ADDRESS\tREACHABLE\tCLOCK AHEAD", nodes)
	printTable(w, "SHARD\tLEADER\tREPLICAS\tSLOTS\tDATA\tTERM\tCOMMITTED\tAPPLIED", shards)
}

// printTable prints a blank line and the table, unless it has no rows.
func printTable(w io.Writer, heading string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	const gap = 3
	table := tabwriter.NewWriter(w, 0, 0, gap, ' ', 0)
	defer table.Flush()
	fmt.Fprint(table, "\n", heading, "\n")
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
}
