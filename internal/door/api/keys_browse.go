package api

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/observe/hotkeys"
	"github.com/patchouli/patchouli/internal/pb"
)

const (
	// maxScanCount keeps each read short, since a shard does one thing at a time.
	maxScanCount = 1024
	// A search ends after so many reads, or when it has found so many bytes.
	maxSearchReads = 32
	maxBrowsedSize = 1 << 20

	atomExcerptSize    = 64 << 10
	elementExcerptSize = 256
)

func pageCount(page *pb.Page) int {
	return int(min(cmp.Or(page.GetCount(), defaultPageSize), maxScanCount))
}

// timeToStop returns when a walk should take no further step, to answer well within the timeout.
func (k keys) timeToStop() time.Time { return time.Now().Add(min(k.RequestTimeout/4, time.Second/2)) }

// search takes pages of a scan, each wider than the last, until it has about as many items as were asked for.
func (k keys) search(page *pb.Page, itemWidth int, take func(*pb.Page) (uint64, [][]byte, error)) (cursor uint64, items [][]byte, err error) {
	next, stop := &pb.Page{Cursor: page.GetCursor(), Match: page.GetMatch(), Count: uint32(pageCount(page))}, k.timeToStop()
	for reads, size := 1, 0; ; reads++ {
		cursor, more, err := take(next)
		items = append(items, more...)
		for _, item := range more {
			size += len(item)
		}
		enough := len(items)/itemWidth > pageCount(page)/2 || size >= maxBrowsedSize
		if err != nil || cursor == 0 || enough || reads == maxSearchReads || time.Now().After(stop) {
			return cursor, items, err
		}
		next.Cursor, next.Count = cursor, min(2*next.Count, maxScanCount)
	}
}

func (k keys) BrowseKeys(ctx context.Context, r *pb.BrowseKeysRequest) (*pb.BrowseKeysResponse, error) {
	var options []string
	if word, known := redisTypes[client.Type(r.Type)]; known {
		options = []string{"TYPE", word}
	} else if r.Type != "" {
		return nil, refuse(http.StatusBadRequest, "the type %.40q is none of atom, dict, set, list and sorted-set", r.Type)
	}
	cursor, names, err := k.search(r.Page, 1, func(page *pb.Page) (uint64, [][]byte, error) {
		return scanWith(ctx, r.Namespace, page, []string{"SCAN"}, options...)
	})
	if err != nil {
		return nil, err
	}
	summaries, err := summarize(ctx, cmp.Or(r.Namespace, request.DefaultNamespace), names)
	return &pb.BrowseKeysResponse{Cursor: cursor, Keys: summaries}, err
}

func (k keys) BrowseKey(ctx context.Context, r *pb.BrowseKeyRequest) (*pb.BrowseKeyResponse, error) {
	ctx, c := hotkeys.Unseen(ctx), clientOf(ctx, r.Namespace)
	version, err := c.Key(string(r.Key)).Version().Run(ctx)
	if err != nil {
		return nil, err
	}
	response := &pb.BrowseKeyResponse{Version: version}
	summaries, err := summarize(ctx, cmp.Or(r.Namespace, request.DefaultNamespace), [][]byte{r.Key})
	if err != nil || len(summaries) == 0 {
		return response, err
	}
	response.Summary = summaries[0]
	b := browser{k, c, string(r.Key), r, response}
	switch kind, matching := client.Type(response.Summary.Type), len(r.Page.GetMatch()) > 0; {
	case kind == client.TypeDict:
		err = b.fields(ctx)
	case kind == client.TypeSet:
		err = b.members(ctx)
	case kind == client.TypeSortedSet && matching:
		err = b.matchingScores(ctx)
	case matching:
		err = refuse(http.StatusBadRequest, "a key of the type %s takes no match", kind)
	case kind == client.TypeSortedSet:
		err = b.ranks(ctx)
	case kind == client.TypeList:
		err = b.values(ctx)
	default:
		err = b.atom(ctx)
	}
	return response, err
}

// A browser fills in the elements and the cursor of a response that has a summary.
type browser struct {
	keys
	client   *client.Client
	key      string
	request  *pb.BrowseKeyRequest
	response *pb.BrowseKeyResponse
}

func (b browser) add(e *pb.Element) { b.response.Elements = append(b.response.Elements, e) }

func excerpt(value []byte) *pb.Element {
	return &pb.Element{Value: value[:min(len(value), elementExcerptSize)], ValueBytes: int64(len(value))}
}

func (b browser) atom(ctx context.Context) error {
	head, err := b.client.Do("GETRANGE", b.key, "0", strconv.Itoa(atomExcerptSize-1)).Run(ctx)
	b.add(&pb.Element{Value: []byte(head.Text), ValueBytes: b.response.Summary.Length})
	return err
}

func (b browser) scan(ctx context.Context, command string, itemWidth int) (items [][]byte, err error) {
	b.response.Cursor, items, err = b.search(b.request.Page, itemWidth, func(page *pb.Page) (uint64, [][]byte, error) {
		return scan(ctx, b.request.Namespace, page, command, b.key)
	})
	return items, err
}

func (b browser) fields(ctx context.Context) error {
	items, err := b.scan(ctx, "HSCAN", 2)
	if err != nil {
		return err
	}
	for pair := range slices.Chunk(items, 2) {
		e := excerpt(pair[1])
		e.Name = pair[0]
		b.add(e)
	}
	return b.addTTLs(ctx, b.client.Dict(b.key).FieldTTL)
}

func (b browser) members(ctx context.Context) error {
	names, err := b.scan(ctx, "SSCAN", 1)
	if err != nil {
		return err
	}
	b.response.Elements = convert(names, func(name []byte) *pb.Element { return &pb.Element{Name: name} })
	return b.addTTLs(ctx, b.client.Set(b.key).MemberTTL)
}

// addTTLs asks for each by itself, since one command for all would span a spread key's shards.
func (b browser) addTTLs(ctx context.Context, ttl func(name string) *client.Op[time.Duration]) error {
	reads := convert(b.response.Elements, func(e *pb.Element) *client.Op[time.Duration] { return ttl(string(e.Name)) })
	err := readAll(ctx, b.client, reads)
	for i, e := range b.response.Elements {
		e.Ttl = ttlOf(reads[i])
	}
	return err
}

func (b browser) matchingScores(ctx context.Context) error {
	items, err := b.scan(ctx, "ZSCAN", 2)
	for pair := range slices.Chunk(items, 2) {
		score, unreadable := strconv.ParseFloat(string(pair[1]), 64)
		err = cmp.Or(err, unreadable)
		b.add(&pb.Element{Name: pair[0], Score: score})
	}
	return err
}

// positions returns the first and last of a page that is likely to be of a moderate size.
func (b browser) positions() (first, last int) {
	s := b.response.Summary
	first = int(min(b.request.Page.GetCursor(), math.MaxInt/2))
	return first, first + max(1, min(pageCount(b.request.Page), int(maxBrowsedSize*s.Length/s.Bytes))) - 1
}

// number gives the elements their positions, and points the cursor past them.
func (b browser) number(first int) {
	next := int64(first)
	for _, e := range b.response.Elements {
		e.Position = new(next)
		next++
	}
	if next > int64(first) && next < b.response.Summary.Length {
		b.response.Cursor = uint64(next)
	}
}

func (b browser) ranks(ctx context.Context) error {
	first, last := b.positions()
	members, err := b.client.SortedSet(b.key).Range(client.Lowest, first, last).Run(ctx)
	b.response.Elements = convert(members, func(m client.Member) *pb.Element { return &pb.Element{Name: []byte(m.Name), Score: m.Score} })
	b.number(first)
	return err
}

func (b browser) values(ctx context.Context) error {
	first, last := b.positions()
	values, err := b.client.List(b.key).Range(first, last).Run(ctx)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == "ERR" { // too much for one reply
		values, err = b.client.List(b.key).Range(first, first).Run(ctx)
	}
	b.response.Elements = convert(values, excerpt)
	b.number(first)
	return err
}
