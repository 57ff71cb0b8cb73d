package api

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/patchouli/patchouli/internal/observe/figures"
	"github.com/patchouli/patchouli/internal/pb"
)

func figuresMessage(r *figures.Reading) *pb.NodeFigures {
	return &pb.NodeFigures{
		Node: r.Node, At: timestamppb.New(r.At), Started: timestamppb.New(r.Started), Ready: r.Ready,
		Commands: convert(r.Commands, func(c figures.Command) *pb.CommandFigures {
			return &pb.CommandFigures{Door: string(c.Door), Name: c.Name, Kind: string(c.Kind), Latency: latencyMessage(&c.Latency), Errors: c.Errors.Total()}
		}),
		Hits: r.Hits, Misses: r.Misses, Resp: portMessage(r.RESP), Http: portMessage(r.HTTP), Peer: portMessage(r.Peer),
		Replicas: convert(r.Replicas, func(r figures.Replica) *pb.ReplicaFigures {
			return &pb.ReplicaFigures{
				Shard: int32(r.Shard), Leading: r.Leading, Term: r.Term, Commit: r.Commit, Applied: r.Applied, Lag: r.Lag,
				Keys: r.Keys, Bytes: r.Bytes, QuotaBytes: r.Quota, Diverged: r.Diverged, DiskStalled: r.DiskStalled,
			}
		}),
		Namespaces: convert(r.Namespaces, func(n figures.Namespace) *pb.NamespaceFigures {
			return &pb.NamespaceFigures{Name: []byte(n.Name), Keys: n.Keys, Bytes: n.Bytes, QuotaBytes: n.Quota}
		}),
		ExpiredKeys: r.Expired, EvictedKeys: r.Evicted,
		Elections: r.Elections, SnapshotsWritten: r.SnapshotsWritten, SnapshotsInstalled: r.SnapshotsInstalled,
		MovesDone: r.MovesDone, MovesCancelled: r.MovesCancelled, Commits: r.Commits, Conflicts: r.Conflicts, Aborted: r.Aborted,
		Syncs: latencyMessage(&r.Syncs), QuotaBytes: r.Quota, ClockAheadNs: int64(r.ClockAhead), HeapBytes: r.Process.Heap, Host: hostMessage(r.Host),
	}
}

func latencyMessage(h *figures.Histogram) *pb.Latency {
	return &pb.Latency{
		Count: h.Count, SumSeconds: h.Seconds,
		P50Ns: int64(h.Quantile(0.5)), P90Ns: int64(h.Quantile(0.9)), P99Ns: int64(h.Quantile(0.99)), P999Ns: int64(h.Quantile(0.999)),
	}
}

func portMessage(p figures.Port) *pb.PortFigures {
	return &pb.PortFigures{Open: p.Open, Limit: p.Limit, Accepted: p.Accepted, Refused: p.Refused, ReceivedBytes: p.Received, SentBytes: p.Sent}
}

func hostMessage(h *figures.Host) *pb.HostFigures {
	if h == nil {
		return nil
	}
	return &pb.HostFigures{
		Cpus: int32(h.CPUs), CpuBusySeconds: h.CPUBusy, CpuTotalSeconds: h.CPUTotal,
		ResidentBytes: h.Resident, MemoryBytes: h.Memory, MemoryAvailableBytes: h.MemoryAvailable,
		DiskSizeBytes: h.DiskSize, DiskFreeBytes: h.DiskFree, DiskReadBytes: h.DiskRead, DiskWrittenBytes: h.DiskWritten, DiskBusySeconds: h.DiskBusy.Seconds(),
		NetworkReceivedBytes: h.NetworkReceived, NetworkSentBytes: h.NetworkSent,
	}
}
