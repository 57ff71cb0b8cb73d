package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/patchouli/patchouli/internal/pb"
)

type metricsCommands struct {
	Slowlog slowlogCommand `cmd:"" help:"Show, clear and set the log of slow commands."`
	Clients clientsCommand `cmd:"" help:"Show the latencies that remote Go clients report."`
}

type slowlogCommand struct {
	Show  showSlowlogCommand  `cmd:"" default:"withargs" help:"List the newest entries of all nodes."`
	Reset resetSlowlogCommand `cmd:"" help:"Drop the entries."`
	Set   setSlowlogCommand   `cmd:"" help:"Change what all nodes log."`
}

func (r *remote) metrics() pb.MetricsClient { return pb.NewMetricsClient(r, r.root().String()) }

func noteSilent(out *console, silent []*pb.SilentNode) {
	for _, s := range silent {
		out.note("Node %s is left out: %s.", s.Node, s.Reason)
	}
}

func micros(ns int64) string { return time.Duration(ns).Round(time.Microsecond).String() }

type showSlowlogCommand struct {
	Node  string `placeholder:"NAME" help:"Only this node's."`
	Limit int32  `default:"20" help:"How many entries, up to 1024."`
	remote
}

func (c *showSlowlogCommand) Run(ctx context.Context, out *console) error {
	response, err := ask(ctx, &c.remote, c.metrics().GetSlowLog, &pb.GetSlowLogRequest{Node: c.Node, Limit: c.Limit})
	if err != nil {
		return err
	}
	if noteSilent(out, response.Silent); c.JSON {
		return printMessage(out, response)
	}
	if len(response.Entries) == 0 {
		return out.print("The slow log is empty. " + describeSlowlog(response.Settings))
	}
	var rows [][]string
	for _, e := range response.Entries {
		words := make([]string, len(e.Args))
		for i, arg := range e.Args {
			words[i] = shownName(arg)
		}
		if e.Commands > 1 {
			words = append(words, fmt.Sprintf("(and %d more)", e.Commands-1))
		}
		rows = append(rows, []string{e.At.AsTime().Format(time.RFC3339), micros(e.DurationNs), e.Node, e.Door, e.Addr, e.User, shownName(e.Namespace), strings.Join(words, " ")})
	}
	printTable(out.results, "TIME\tTOOK\tNODE\tDOOR\tFROM\tUSER\tNAMESPACE\tCOMMAND", rows)
	return nil
}

func describeSlowlog(s *pb.SlowLogSettings) string {
	if s.GetSlowerThanUs() < 0 {
		return "Nothing is logged."
	}
	return fmt.Sprintf("Each node keeps the last %d commands that took %v or more.", s.GetMaxEntries(), time.Duration(s.GetSlowerThanUs())*time.Microsecond)
}

type resetSlowlogCommand struct {
	Node string `placeholder:"NAME" help:"Only this node's."`
	remote
}

func (c *resetSlowlogCommand) Run(ctx context.Context, out *console) error {
	response, err := ask(ctx, &c.remote, c.metrics().ResetSlowLog, &pb.ResetSlowLogRequest{Node: c.Node})
	if err != nil {
		return err
	}
	if noteSilent(out, response.Silent); len(response.Silent) > 0 {
		return errors.New("not every node is known to have dropped its entries")
	}
	return c.confirm(out, "The entries are dropped.")
}

type setSlowlogCommand struct {
	SlowerThan *time.Duration `xor:"threshold" placeholder:"DURATION" help:"Log what takes this long, such as 20ms."`
	Off        bool           `xor:"threshold" help:"Log nothing."`
	MaxEntries *int32         `placeholder:"N" help:"How many entries a node keeps, up to 1024."`
	remote
}

func (c *setSlowlogCommand) Validate() error {
	switch {
	case c.SlowerThan == nil && !c.Off && c.MaxEntries == nil:
		return errors.New("give --slower-than, --off or --max-entries")
	case c.SlowerThan != nil && *c.SlowerThan < 0:
		return errors.New("--slower-than is negative")
	default:
		return nil
	}
}

func (c *setSlowlogCommand) Run(ctx context.Context, out *console) error {
	request := &pb.UpdateSlowLogRequest{MaxEntries: c.MaxEntries}
	if c.Off {
		request.SlowerThanUs = new(int64(-1))
	} else if c.SlowerThan != nil {
		request.SlowerThanUs = new(c.SlowerThan.Microseconds())
	}
	response, err := ask(ctx, &c.remote, c.metrics().UpdateSlowLog, request)
	if err != nil {
		return c.explain(err, "slowlog --json")
	}
	return c.confirm(out, describeSlowlog(response.Settings))
}

type clientsCommand struct{ remote }

func (c *clientsCommand) Run(ctx context.Context, out *console) error {
	response, err := ask(ctx, &c.remote, c.metrics().ListClients, &pb.ListClientsRequest{})
	if err != nil {
		return err
	}
	if noteSilent(out, response.Silent); c.JSON {
		return printMessage(out, response)
	}
	if len(response.Clients) == 0 {
		return out.print("No remote Go client has reported lately.")
	}
	var rows [][]string
	for _, client := range response.Clients {
		r := client.Report
		rate := func(n uint64) string {
			return fmt.Sprintf("%.1f", float64(n)/time.Duration(r.GetIntervalNs()).Seconds())
		}
		rows = append(rows, []string{
			shownName([]byte(r.GetName())), client.User, client.Addr, rate(r.GetCalls()), rate(r.GetErrors()),
			micros(r.GetP50Ns()), micros(r.GetP90Ns()), micros(r.GetP99Ns()), micros(r.GetP999Ns()),
		})
	}
	printTable(out.results, "CLIENT\tUSER\tFROM\tCALLS/S\tERRORS/S\tP50\tP90\tP99\tP99.9", rows)
	return nil
}
