package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/pb"
)

// maxRestoreSize is that of a dump, which is held in memory since it is read more than once.
const maxRestoreSize = 32 << 20

func (d dumps) Restore(ctx context.Context, r *pb.RestoreRequest, stream *connect.ServerStream[pb.RestoreResponse]) error {
	if len(r.Dump) > maxRestoreSize {
		return refuse(http.StatusBadRequest, "the dump has %d bytes, and this call takes %d: use `patchouli restore`", len(r.Dump), maxRestoreSize)
	}
	summary, err := dump.Verify(bytes.NewReader(r.Dump))
	if err != nil {
		return refuse(http.StatusBadRequest, "nothing was restored: %v", err)
	}
	c := callerOf(ctx)
	report := func(p dump.Progress) {
		_ = c.control.SetWriteDeadline(time.Now().Add(dumpStall))
		_ = stream.Send(&pb.RestoreResponse{ // a broken stream ends ctx
			Instant: timestamppb.New(summary.At), Total: p.Total, Restored: p.Restored, Existing: p.Existing, Expired: p.Expired,
		})
	}
	// The caller's own client would charge the request for every reply, and never give back.
	_, err = dump.Restore(ctx, attach.Client(c.session), bytes.NewReader(r.Dump), dump.RestoreOptions{
		Selection: SelectionOf(r.Selection), Into: r.Into, Replace: r.Replace, DryRun: r.DryRun, Progress: report,
	})
	switch incomplete, failedMidway := errors.AsType[*dump.IncompleteError](err); {
	case failedMidway:
		reason := incomplete.Error()
		if keys := incomplete.Unfinished; len(keys) > 0 {
			reason += fmt.Sprintf("; these may be half written: %v", keys)
		}
		return failure{status: http.StatusGatewayTimeout, Outcome: unknown, Reason: reason}
	case err != nil:
		return refuse(http.StatusBadRequest, "nothing was restored: %v", err)
	default:
		return nil
	}
}
