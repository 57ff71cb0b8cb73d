package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/internal/pb"
)

type keysCommand struct {
	Largest largestKeysCommand `cmd:"" help:"Measure every key, and list the largest."`
	Hottest hottestKeysCommand `cmd:"" help:"List the keys that the last minute's commands have named most often."`
}

type keyRanking struct {
	Namespace string `help:"Look only here. By default, in all that you may read."`
	Limit     uint32 `default:"20" placeholder:"N" help:"How many keys to list, from 1 to 256."`
	remote
}

func (r *keyRanking) Validate() error {
	if r.Limit == 0 {
		return errors.New("--limit must be at least 1")
	}
	return nil
}

func (r *keyRanking) keys() pb.KeysClient { return pb.NewKeysClient(&r.remote, r.root().String()) }

type rankedKey struct {
	Namespace string   `json:"namespace"`
	Key       jsonText `json:"key"`
}

// shownName quotes a name that could be misread.
func shownName(name []byte) string {
	quoted := strconv.Quote(string(name))
	if len(name) == 0 || len(quoted) != len(name)+len(`""`) || slices.Contains(name, ' ') {
		return quoted
	}
	return string(name)
}

type largestKeysCommand struct{ keyRanking }

type largeKey struct {
	rankedKey
	Type   string `json:"type"`
	Bytes  int64  `json:"bytes"`
	Length int64  `json:"length"`
}

func (c *largestKeysCommand) Run(ctx context.Context, out *console) error {
	largest, measured, err := c.walk(ctx, out)
	if err != nil {
		return err
	}
	listed, rows := []largeKey{}, [][]string{}
	for _, k := range largest {
		listed = append(listed, largeKey{rankedKey{k.Namespace, jsonText(k.Key)}, k.Type, k.Bytes, k.Length})
		rows = append(rows, []string{humanize.IBytes(uint64(k.Bytes)), k.Type, humanize.Comma(k.Length), shownName([]byte(k.Namespace)), shownName(k.Key)})
	}
	if c.JSON {
		return printJSON(out, struct {
			Keys     []largeKey `json:"keys"`
			Measured int64      `json:"measured"`
		}{listed, measured})
	}
	err = out.print(fmt.Sprintf("Keys measured: %s.", humanize.Comma(measured)))
	printTable(out.results, "SIZE\tTYPE\tLENGTH\tNAMESPACE\tKEY", rows)
	return err
}

func (c *largestKeysCommand) walk(ctx context.Context, out *console) (largest []*pb.KeySummary, measured int64, err error) {
	const betweenNotes = 5 * time.Second
	request, noted := &pb.FindLargestKeysRequest{Namespace: c.Namespace, Limit: c.Limit}, time.Now()
	for {
		stretch, err := ask(ctx, &c.remote, c.keys().FindLargestKeys, request)
		if err != nil {
			return nil, 0, err
		}
		largest, measured = append(largest, stretch.Keys...), measured+stretch.Measured
		slices.SortStableFunc(largest, func(a, b *pb.KeySummary) int { return cmp.Compare(b.Bytes, a.Bytes) })
		largest = largest[:min(len(largest), int(c.Limit))]
		if request.Cursor = stretch.Cursor; len(request.Cursor) == 0 {
			return largest, measured, nil
		}
		if time.Since(noted) > betweenNotes {
			out.note("Measured %s of %s keys.", humanize.Comma(measured), humanize.Comma(stretch.Total))
			noted = time.Now()
		}
	}
}

type hottestKeysCommand struct{ keyRanking }

type hotKey struct {
	rankedKey
	Truncated bool  `json:"truncated,omitempty"`
	Reads     int64 `json:"reads"`
	Writes    int64 `json:"writes"`
}

func (c *hottestKeysCommand) Run(ctx context.Context, out *console) error {
	hottest, err := ask(ctx, &c.remote, c.keys().FindHottestKeys, &pb.FindHottestKeysRequest{Namespace: c.Namespace, Limit: c.Limit})
	if err != nil {
		return err
	}
	if hottest.SilentNodes > 0 {
		out.note("Nodes that did not answer, and whose callers' commands are missing: %d.", hottest.SilentNodes)
	}
	listed, rows := []hotKey{}, [][]string{}
	for _, k := range hottest.Keys {
		name := shownName(k.Key)
		if k.Truncated {
			name += " (and more)"
		}
		listed = append(listed, hotKey{rankedKey{k.Namespace, jsonText(k.Key)}, k.Truncated, k.Reads, k.Writes})
		rows = append(rows, []string{humanize.Comma(k.Reads), humanize.Comma(k.Writes), shownName([]byte(k.Namespace)), name})
	}
	switch {
	case c.JSON:
		return printJSON(out, struct {
			Keys        []hotKey `json:"keys"`
			SilentNodes int32    `json:"silent_nodes"`
		}{listed, hottest.SilentNodes})
	case len(rows) == 0:
		return out.print("No command has named a key in the last minute.")
	default:
		err = out.print("Commands in the last minute, estimated from samples.")
		printTable(out.results, "READS\tWRITES\tNAMESPACE\tKEY", rows)
		return err
	}
}
