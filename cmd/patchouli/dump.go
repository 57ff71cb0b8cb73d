package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"connectrpc.com/connect"

	"github.com/patchouli/patchouli/internal/door/api"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/internal/tool/dumpdir"
)

// maxDumpAnswer is several times a chunk of a dump, or a list of all schedules.
const maxDumpAnswer = 4 << 20

type dumpCommands struct {
	Dump    dumpCommand    `cmd:"" help:"Take, inspect and schedule dumps."`
	Restore restoreCommand `cmd:"" help:"Write the keys of a dump into a cluster."`
}

type dumpCommand struct {
	Take     takeDumpCommand    `cmd:"" default:"withargs" help:"Dump keys to a new file, as they are at one instant. The word take may be left out."`
	Inspect  dumpInspectCommand `cmd:"" help:"Verify a dump, list its keys or print them."`
	Schedule scheduleCommand    `cmd:"" help:"Set, list and remove the schedules of dumps."`
}

func (r *remote) dumps() pb.DumpsClient {
	return pb.NewDumpsClient(r, r.root().String(), connect.WithReadMaxBytes(maxDumpAnswer))
}

type takeDumpCommand struct {
	selectionFlags
	Dir  localPath `placeholder:"DIR" help:"The folder for the file, on this machine. Default: the working directory."`
	Keep keepCount `placeholder:"N" help:"Then remove all but the newest N dumps of the same selection from the folder."`
	remote
}

type takenDump struct {
	File     string `json:"file"`
	Instant  string `json:"instant"`
	Keys     int64  `json:"keys"`
	Elements int64  `json:"elements"`
	Bytes    int64  `json:"bytes"`
}

func (c *takeDumpCommand) Run(ctx context.Context, out *console) error {
	series, line := dumpdir.Series{Dir: string(c.Dir), Selection: c.selection(), Keep: int(c.Keep)}, newProgressLine(out)
	draft, err := series.Draft(func(file io.Writer) error { return c.download(ctx, file, line) })
	if line.erase(); err != nil {
		return fmt.Errorf("no dump was taken: %w", err)
	}
	if err := draft.Publish(); err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, takenDump{draft.Path, instantOf(draft.At), draft.Keys, draft.Elements, draft.Size})
	}
	out.note("Dumped %s (%s) as of %s.", many(draft.Keys, "key"), sizeOf(draft.Size), instantOf(draft.At))
	return out.print(draft.Path)
}

func (c *takeDumpCommand) download(ctx context.Context, file io.Writer, line *progressLine) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	patience := time.Duration(c.Timeout)
	silence := time.AfterFunc(patience, func() { giveUp(c.noAnswer(notApplied, fmt.Errorf("no answer in %v", patience))) })
	defer silence.Stop()

	stream, err := c.dumps().Take(ctx, &pb.TakeRequest{Selection: api.SelectionMessage(c.selection())})
	if err == nil {
		defer stream.Close()
		for received := int64(0); stream.Receive(); silence.Reset(patience) {
			silence.Stop() // a slow disk is not the node's silence
			n, err := file.Write(stream.Msg().Data)
			if err != nil {
				giveUp(err) // or else Close would read the rest
				return err
			}
			received += int64(n)
			line.show("Dumped " + sizeOf(received))
		}
		err = stream.Err()
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return c.rpcFailure(err)
	}
}
