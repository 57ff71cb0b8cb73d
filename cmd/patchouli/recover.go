package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

type recoverCommand struct {
	DryRun  bool   `xor:"mode" help:"Print the preview, and change nothing."`
	Confirm string `xor:"mode" placeholder:"CODE" help:"Carry out the preview that gave this code, without asking."`
	remote
}

// Help says what the list of flags does not.
func (*recoverCommand) Help() string {
	return "Point it at any node that has kept its data folder. It first says what may be lost, and then asks for that preview's code. " +
		"A node that does not answer counts as lost, and is shut out for good."
}

func (c *recoverCommand) Run(ctx context.Context, out *console) error {
	return c.run(ctx, out, os.Stdin)
}

func (c *recoverCommand) run(ctx context.Context, out *console, typed io.Reader) error {
	service, code := pb.NewRecoveryClient(&c.remote, c.root().String()), c.Confirm
	if code == "" {
		preview, err := ask(ctx, &c.remote, service.PreviewRecovery, &pb.PreviewRecoveryRequest{})
		if outcomeOf(err) == refused {
			return fmt.Errorf("refused: %w", err)
		}
		if err != nil {
			return err
		}
		if err := c.printReport(out, preview.Report); err != nil {
			return err
		}
		if code = preview.Report.Confirmation; c.DryRun {
			out.note("Nothing has been changed. To go ahead: %s", c.command("recover --confirm "+code))
			return nil
		}
		out.note("This cannot be undone. To go ahead, type %s and press Enter.", code)
		if readLine(ctx, typed) != code {
			return errors.New("not confirmed; nothing has been changed")
		}
	}
	out.note("Recovering. This goes on if you interrupt it; to see what it waits for: %s", c.command("status"))
	// No timeout, since it takes as long as the survivors need to read and write their data.
	done, err := service.Recover(ctx, &pb.RecoverRequest{Confirmation: code})
	if err != nil {
		return c.explain(c.rpcFailure(err), "recover --confirm "+code)
	}
	if err := c.printReport(out, done.Report); err != nil {
		return err
	}
	out.note("Recovered. Each shard has one replica until it has been refilled: start the lost nodes again, with empty data folders.")
	return nil
}

// readLine returns nothing if ctx ends first.
func readLine(ctx context.Context, in io.Reader) string {
	const maxLine = 256
	read := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(in, maxLine)).ReadString('\n') // what came before an error counts
		read <- strings.TrimSpace(line)
	}()
	select {
	case line := <-read:
		return line
	case <-ctx.Done():
		return ""
	}
}

func (c *recoverCommand) printReport(out *console, message *pb.RecoveryReport) error {
	r := recoveryOf(message)
	if c.JSON {
		return printJSON(out, r)
	}
	list := func(names []string) string { return cmp.Or(strings.Join(names, ","), "-") }
	var rows [][]string
	for _, g := range r.Groups {
		name := fmt.Sprint(g.Shard)
		if g.Shard == 0 {
			name = "controller"
		}
		rows = append(rows, []string{name, fmt.Sprint(g.Voters), list(g.Copies), cmp.Or(g.Source, "-"), cmp.Or(g.Slots, "-"), g.Verdict})
	}
	var text bytes.Buffer
	fmt.Fprintf(&text, "Survivors: %s\nLost for good: %s\n", printable(list(r.Survivors)), printable(list(r.Lost)))
	printTable(&text, "SHARD\tVOTERS\tSURVIVING COPIES\tTAKEN FROM\tSLOTS\tOUTCOME", rows)
	if r.LostSlots != "" {
		fmt.Fprintf(&text, "\nThese slots may lose all their keys: %s\n", printable(r.LostSlots))
	}
	if shards := r.Groups[min(1, len(r.Groups)):]; len(shards) > 1 && slices.ContainsFunc(shards, losesWrites) {
		fmt.Fprintln(&text, "\nA transaction across shards whose writes one shard loses may be kept on the others, or lost there too.")
	}
	fmt.Fprintln(&text)
	_, err := text.WriteTo(out.results)
	return err
}

func losesWrites(g node.RecoveredGroup) bool { return g.Loss != node.NoLoss }

func recoveryOf(m *pb.RecoveryReport) node.Recovery {
	r := node.Recovery{Survivors: m.GetSurvivors(), Lost: m.GetLost(), LostSlots: m.GetLostSlots(), Confirmation: m.GetConfirmation()}
	for _, g := range m.GetGroups() {
		group := node.RecoveredGroup{
			Shard: int(g.Shard), Voters: int(g.Voters), Copies: g.Copies, Source: g.Source, Loss: node.Loss(g.Loss), Slots: g.Slots, Verdict: g.Verdict,
		}
		if g.KeptUntil != nil {
			group.KeptUntil = g.KeptUntil.AsTime()
		}
		r.Groups = append(r.Groups, group)
	}
	return r
}
