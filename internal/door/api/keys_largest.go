package api

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/observe/hotkeys"
	"github.com/patchouli/patchouli/internal/pb"
)

const (
	defaultRankingSize = 20
	maxRankingSize     = hotkeys.MaxResults

	// A stretch of the walk ends after so many keys, or so many bytes of their names.
	maxStretchKeys = 1 << 14
	maxStretchSize = 8 << 20
	// measuredAtOnce is how many reads the walk puts before other callers' on a shard.
	measuredAtOnce = 256
)

func rankingSize(limit uint32) (int, error) {
	if limit > maxRankingSize {
		return 0, refuse(http.StatusBadRequest, "the limit is %d, and may be at most %d", limit, maxRankingSize)
	}
	return int(cmp.Or(limit, defaultRankingSize)), nil
}

// A bookmark is a cursor of SCAN in a namespace. The walk takes namespaces in byte order.
type bookmark struct {
	namespace string
	cursor    uint64
}

func (b bookmark) encode() []byte { return append(binary.AppendUvarint(nil, b.cursor), b.namespace...) }

func decodeBookmark(data []byte) (bookmark, error) {
	cursor, n := binary.Uvarint(data)
	if n <= 0 && len(data) > 0 {
		return bookmark{}, refuse(http.StatusBadRequest, "the cursor is not from a response")
	}
	return bookmark{string(data[n:]), cursor}, nil
}

func (k keys) FindLargestKeys(ctx context.Context, r *pb.FindLargestKeysRequest) (*pb.FindLargestKeysResponse, error) {
	limit, err := rankingSize(r.Limit)
	if err != nil {
		return nil, err
	}
	from, err := decodeBookmark(r.Cursor)
	if err != nil {
		return nil, err
	}
	counts, err := k.countKeys(ctx, r.Namespace)
	if err != nil {
		return nil, err
	}
	s := stretch{limit: limit, stop: k.timeToStop()}
	response := new(pb.FindLargestKeysResponse)
	if response.Cursor, err = s.walk(hotkeys.Unseen(ctx), slices.Sorted(maps.Keys(counts)), from); err != nil {
		return nil, err
	}
	for _, n := range counts {
		response.Total += int64(n)
	}
	response.Measured = int64(s.measured)
	response.Keys, err = s.summaries(ctx)
	return response, err
}

// countKeys counts those of a namespace, or of each that the caller may read.
func (k keys) countKeys(ctx context.Context, namespace string) (map[string]int, error) {
	if namespace == "" {
		return k.countReadable(ctx)
	}
	n, err := clientOf(ctx, namespace).Len().Run(ctx)
	return map[string]int{namespace: n}, err
}

// A stretch is the part of the walk that one call makes.
type stretch struct {
	limit          int
	stop           time.Time
	measured, size int
	largest        []sizedKey
}

type sizedKey struct {
	namespace string
	name      []byte
	size      int64
}

// walk returns the cursor of the next stretch.
func (s *stretch) walk(ctx context.Context, namespaces []string, from bookmark) (next []byte, err error) {
	i, stillThere := slices.BinarySearch(namespaces, from.namespace)
	if !stillThere {
		from.cursor = 0
	}
	for cursor, begun := from.cursor, false; i < len(namespaces); begun = true {
		if begun && (s.measured >= maxStretchKeys || s.size >= maxStretchSize || time.Now().After(s.stop)) {
			return bookmark{namespaces[i], cursor}.encode(), nil
		}
		if cursor, err = s.measurePage(ctx, bookmark{namespaces[i], cursor}); err != nil {
			return nil, err
		}
		if cursor == 0 {
			i++
		}
	}
	return nil, nil
}

func (s *stretch) measurePage(ctx context.Context, at bookmark) (cursor uint64, err error) {
	cursor, names, err := scan(ctx, at.namespace, &pb.Page{Cursor: at.cursor, Count: measuredAtOnce}, "SCAN")
	if err != nil {
		return 0, err
	}
	c := clientOf(ctx, at.namespace)
	sizes := convert(names, func(name []byte) *client.Op[client.Reply] { return c.Do("MEMORY", "USAGE", string(name)) })
	if err := readAll(ctx, c, sizes); err != nil {
		return 0, err
	}
	for i, name := range names {
		s.largest = append(s.largest, sizedKey{at.namespace, name, value(sizes[i]).Int})
		s.measured, s.size = s.measured+1, s.size+len(name)
	}
	slices.SortStableFunc(s.largest, func(a, b sizedKey) int { return cmp.Compare(b.size, a.size) })
	s.largest = s.largest[:min(len(s.largest), s.limit)]
	return cursor, nil
}

func (s *stretch) summaries(ctx context.Context) (all []*pb.KeySummary, err error) {
	names := map[string][][]byte{}
	for _, k := range s.largest {
		names[k.namespace] = append(names[k.namespace], k.name)
	}
	for _, namespace := range slices.Sorted(maps.Keys(names)) {
		some, err := summarize(ctx, namespace, names[namespace])
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	slices.SortStableFunc(all, func(a, b *pb.KeySummary) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return all, nil
}
