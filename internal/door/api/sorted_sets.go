package api

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/pb"
)

func (store) GetSortedSet(ctx context.Context, r *pb.GetSortedSetRequest) (*pb.GetSortedSetResponse, error) {
	return run(ctx, getSortedSet, r)
}

func (store) GetScore(ctx context.Context, r *pb.GetScoreRequest) (*pb.GetScoreResponse, error) {
	return run(ctx, getScore, r)
}

func (store) SetScores(ctx context.Context, r *pb.SetScoresRequest) (*pb.SetScoresResponse, error) {
	return run(ctx, setScores, r)
}

func (store) IncrementScore(ctx context.Context, r *pb.IncrementScoreRequest) (*pb.IncrementScoreResponse, error) {
	return run(ctx, incrementScore, r)
}

func (store) RemoveScores(ctx context.Context, r *pb.RemoveScoresRequest) (*pb.RemoveScoresResponse, error) {
	return run(ctx, removeScores, r)
}

func (store) RemoveSortedRange(ctx context.Context, r *pb.RemoveSortedRangeRequest) (*pb.RemoveSortedRangeResponse, error) {
	return run(ctx, removeSortedRange, r)
}

func (store) PopSortedSet(ctx context.Context, r *pb.PopSortedSetRequest) (*pb.PopSortedSetResponse, error) {
	return run(ctx, popSortedSet, r)
}

func (store) ScanScores(ctx context.Context, r *pb.ScanScoresRequest) (*pb.ScanScoresResponse, error) {
	cursor, items, err := scan(ctx, r.Namespace, r.Page, "ZSCAN", string(r.Key))
	response := &pb.ScanScoresResponse{Cursor: cursor}
	for pair := range slices.Chunk(items, 2) {
		response.Members = append(response.Members, parsedMember(pair))
	}
	return response, err
}

// parsedMember reads a member and its score as a command gives them.
func parsedMember(pair [][]byte) *pb.ScoredMember {
	score, _ := strconv.ParseFloat(string(pair[1]), 64)
	return &pb.ScoredMember{Member: pair[0], Score: score}
}

func scoredMembers(op *client.Op[[]client.Member]) []*pb.ScoredMember {
	return convert(value(op), func(m client.Member) *pb.ScoredMember {
		return &pb.ScoredMember{Member: []byte(m.Name), Score: m.Score}
	})
}

func scoresOf(s *pb.Scores) (low, high float64) {
	s = cmp.Or(s, new(pb.Scores))
	return *cmp.Or(s.Low, new(math.Inf(-1))), *cmp.Or(s.High, new(math.Inf(1)))
}

func getSortedSet(c *client.Client, r *pb.GetSortedSetRequest) operation[pb.GetSortedSetResponse] {
	set, from := c.SortedSet(string(r.Key)), endOf(r.End, client.Lowest)
	low, high := scoresOf(r.GetScores())
	members, length := set.RangeByScore(from, low, high, cmp.Or(int(r.Limit), -1)), set.Len()
	if ranks := r.GetRanks(); ranks != nil {
		if r.Limit != 0 {
			return invalid[pb.GetSortedSetResponse]("a range of ranks takes no limit")
		}
		start, stop := boundsOf(ranks)
		members = set.Range(from, start, stop)
	}
	return plan(func() *pb.GetSortedSetResponse {
		return &pb.GetSortedSetResponse{Members: scoredMembers(members), Length: int64(value(length))}
	}, members, length)
}

func getScore(c *client.Client, r *pb.GetScoreRequest) operation[pb.GetScoreResponse] {
	set, member := c.SortedSet(string(r.Key)), string(r.Member)
	score, rank := set.Score(member), set.Rank(endOf(r.End, client.Lowest), member)
	return plan(func() *pb.GetScoreResponse {
		return &pb.GetScoreResponse{Found: found(score), Score: value(score), Rank: int64(value(rank))}
	}, score, rank)
}

func setScores(c *client.Client, r *pb.SetScoresRequest) operation[pb.SetScoresResponse] {
	scores := make(map[string]float64, len(r.Members))
	for _, m := range r.Members {
		scores[string(m.Member)] = m.Score
	}
	count := c.SortedSet(string(r.Key)).AddMany(scores)
	return plan(func() *pb.SetScoresResponse { return &pb.SetScoresResponse{Added: int64(value(count))} }, count)
}

func incrementScore(c *client.Client, r *pb.IncrementScoreRequest) operation[pb.IncrementScoreResponse] {
	sum := c.SortedSet(string(r.Key)).Increment(string(r.Member), r.By)
	return plan(func() *pb.IncrementScoreResponse { return &pb.IncrementScoreResponse{Score: value(sum)} }, sum)
}

func removeScores(c *client.Client, r *pb.RemoveScoresRequest) operation[pb.RemoveScoresResponse] {
	count := c.SortedSet(string(r.Key)).Remove(texts(r.Members)...)
	return plan(func() *pb.RemoveScoresResponse { return &pb.RemoveScoresResponse{Removed: int64(value(count))} }, count)
}

func removeSortedRange(c *client.Client, r *pb.RemoveSortedRangeRequest) operation[pb.RemoveSortedRangeResponse] {
	var count *client.Op[int]
	switch set := c.SortedSet(string(r.Key)); within := r.Range.(type) {
	case *pb.RemoveSortedRangeRequest_Ranks:
		start, stop := boundsOf(within.Ranks)
		count = set.RemoveRange(endOf(r.End, client.Lowest), start, stop)
	case *pb.RemoveSortedRangeRequest_Scores:
		count = set.RemoveByScore(scoresOf(within.Scores))
	default:
		return invalid[pb.RemoveSortedRangeResponse]("the request has neither ranks nor scores")
	}
	return plan(func() *pb.RemoveSortedRangeResponse {
		return &pb.RemoveSortedRangeResponse{Removed: int64(value(count))}
	}, count)
}

// extremes is to sorted sets what sides is to lists.
var extremes = map[client.End]string{client.Lowest: "MIN", client.Highest: "MAX"}

func popSortedSet(c *client.Client, r *pb.PopSortedSetRequest) operation[pb.PopSortedSetResponse] {
	end, count := endOf(r.End, client.Lowest), int(cmp.Or(r.Count, 1))
	if r.Wait.AsDuration() != 0 {
		return waiting(r.Wait, func(timeout string) operation[pb.PopSortedSetResponse] {
			pop := c.Do("BZMPOP", timeout, "1", string(r.Key), extremes[end], "COUNT", strconv.Itoa(count))
			member := func(pair client.Reply) *pb.ScoredMember { return parsedMember(convert(pair.Items, bytesOf)) }
			return plan(func() *pb.PopSortedSetResponse { return &pb.PopSortedSetResponse{Members: convert(taken(pop), member)} }, pop)
		})
	}
	pop := c.SortedSet(string(r.Key)).PopMany(end, count)
	return plan(func() *pb.PopSortedSetResponse { return &pb.PopSortedSetResponse{Members: scoredMembers(pop)} }, pop)
}
