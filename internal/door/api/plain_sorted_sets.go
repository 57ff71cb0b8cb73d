package api

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/internal/pb"
)

var sortedSetRoutes = []dataRoute{
	{http.MethodGet, "sorted-sets", 1, slices.Concat([]string{"from", "start", "stop", "low", "high", "limit"}, paging), (*exchange).getSortedSet},
	{http.MethodPost, "sorted-sets", 1, []string{"pop", "wait"}, (*exchange).popSortedSet},
	{http.MethodDelete, "sorted-sets", 1, nil, (*exchange).deleteKey},
	{http.MethodGet, "sorted-sets", 2, []string{"from"}, (*exchange).getScore},
	{http.MethodPut, "sorted-sets", 2, nil, (*exchange).putScore},
	{http.MethodPost, "sorted-sets", 2, []string{"increment"}, (*exchange).incrementScore},
	{http.MethodDelete, "sorted-sets", 2, nil, (*exchange).deleteScore},
}

// A jsonScore is a number, or for an infinity the string that the schema's JSON has too.
type jsonScore float64

func (s jsonScore) MarshalJSON() ([]byte, error) {
	switch score := float64(s); {
	case math.IsInf(score, 1):
		return []byte(`"Infinity"`), nil
	case math.IsInf(score, -1):
		return []byte(`"-Infinity"`), nil
	default:
		return json.Marshal(score)
	}
}

type jsonMember struct {
	Member text      `json:"member"`
	Score  jsonScore `json:"score"`
}

func jsonMemberOf(m *pb.ScoredMember) jsonMember { return jsonMember{m.Member, jsonScore(m.Score)} }

// A ranking is a range of a sorted set, with its length, or a page, with a cursor.
type ranking struct {
	Cursor  string       `json:"cursor,omitempty"`
	Members []jsonMember `json:"members"`
	Length  *int64       `json:"length,omitempty"`
}

func (x *exchange) extreme(name string) pb.End { return x.end(name, "lowest", "highest") }

func (x *exchange) getSortedSet() error {
	if x.page != nil {
		if x.allowOnly(paging...); x.malformed != nil {
			return x.malformed
		}
		page, err := store{}.ScanScores(x.r.Context(), &pb.ScanScoresRequest{Namespace: x.namespace, Key: x.key, Page: x.page})
		return respond(x, ranking{Cursor: cursorText(page.Cursor), Members: convert(page.Members, jsonMemberOf)}, err)
	}
	r := &pb.GetSortedSetRequest{Namespace: x.namespace, Key: x.key, End: x.extreme("from")}
	if x.query.Has("start") || x.query.Has("stop") {
		x.allowOnly("from", "start", "stop")
		r.Range = &pb.GetSortedSetRequest_Ranks{Ranks: x.positions()}
	} else {
		r.Range = &pb.GetSortedSetRequest_Scores{Scores: &pb.Scores{Low: x.score("low"), High: x.score("high")}}
		r.Limit = orZero(parameter(x, "limit", "a positive number of up to 32 bits", func(text string) (uint32, bool) {
			n, err := strconv.ParseUint(text, 10, 32)
			return uint32(n), err == nil && n > 0
		}))
	}
	set, err := perform(x, getSortedSet, r)
	return respond(x, ranking{Members: convert(set.GetMembers(), jsonMemberOf), Length: new(set.GetLength())}, err)
}

func (x *exchange) popSortedSet() error {
	if !x.query.Has("pop") {
		return refuse(http.StatusBadRequest, "POST to a sorted set needs ?pop=lowest or ?pop=highest")
	}
	popped, err := perform(x, popSortedSet, &pb.PopSortedSetRequest{Namespace: x.namespace, Key: x.key, End: x.extreme("pop"), Wait: x.wait()})
	if len(popped.GetMembers()) == 0 {
		return x.done(false, err)
	}
	return respond(x, jsonMemberOf(popped.Members[0]), nil)
}

func (x *exchange) getScore() error {
	got, err := perform(x, getScore, &pb.GetScoreRequest{Namespace: x.namespace, Key: x.key, Member: x.element, End: x.extreme("from")})
	if !got.GetFound() {
		return x.done(false, err)
	}
	return respond(x, struct {
		Score jsonScore `json:"score"`
		Rank  int64     `json:"rank"`
	}{jsonScore(got.Score), got.Rank}, nil)
}

func (x *exchange) putScore() error {
	body, err := readBody(x.w, x.r, maxBodySize)
	score, ok := parseScore(strings.TrimSpace(string(body)))
	if !ok || err != nil {
		return cmp.Or(err, refuse(http.StatusBadRequest, "the body must be a score, such as 1.5, and is %.40q", body))
	}
	_, err = perform(x, setScores, &pb.SetScoresRequest{Namespace: x.namespace, Key: x.key, Members: []*pb.ScoredMember{{Member: x.element, Score: score}}})
	return x.done(true, err)
}

func (x *exchange) incrementScore() error {
	by := x.score("increment")
	if by == nil {
		return refuse(http.StatusBadRequest, "POST adds to a score, and needs ?increment=N; to write one, use PUT")
	}
	sum, err := perform(x, incrementScore, &pb.IncrementScoreRequest{Namespace: x.namespace, Key: x.key, Member: x.element, By: *by})
	return respond(x, map[string]jsonScore{"score": jsonScore(sum.GetScore())}, err)
}

func (x *exchange) deleteScore() error {
	gone, err := perform(x, removeScores, &pb.RemoveScoresRequest{Namespace: x.namespace, Key: x.key, Members: [][]byte{x.element}})
	return x.done(gone.GetRemoved() > 0, err)
}
