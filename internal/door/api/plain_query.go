package api

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/patchouli/patchouli/internal/pb"
)

// parameter reads a parameter of the query, or returns nil if it is absent. One that is
// malformed keeps the exchange from being performed.
func parameter[T any](x *exchange, name, kind string, parse func(string) (T, bool)) *T {
	if !x.query.Has(name) {
		return nil
	}
	parsed, ok := parse(x.query.Get(name))
	if !ok {
		x.reject("the %s %.40q is not %s", name, x.query.Get(name), kind)
	}
	return &parsed
}

func (x *exchange) reject(format string, args ...any) {
	x.malformed = cmp.Or(x.malformed, refuse(http.StatusBadRequest, format, args...))
}

// allowOnly rejects the other parameters of the route, which the request's choice would ignore.
func (x *exchange) allowOnly(names ...string) {
	for name := range x.query {
		if !slices.Contains(names, name) {
			x.reject("the parameter %s does not go with %q", name, names)
		}
	}
}

func orZero[T any](p *T) T { return *cmp.Or(p, new(T)) }

func parsePosition(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

func parseScore(text string) (float64, bool) {
	score, err := strconv.ParseFloat(text, 64)
	return score, err == nil && !math.IsNaN(score)
}

func (x *exchange) positions() *pb.Positions {
	return &pb.Positions{Start: orZero(parameter(x, "start", "an integer", parsePosition)), Stop: parameter(x, "stop", "an integer", parsePosition)}
}

func (x *exchange) score(name string) *float64 { return parameter(x, name, "a number", parseScore) }

// end reads a parameter that is one of two words.
func (x *exchange) end(name, front, back string) pb.End {
	return orZero(parameter(x, name, front+" or "+back, func(text string) (pb.End, bool) {
		end, ok := map[string]pb.End{front: pb.End_END_FRONT, back: pb.End_END_BACK}[text]
		return end, ok
	}))
}

func (x *exchange) wait() *durationpb.Duration {
	return durationpb.New(orZero(parameter(x, "wait", "a duration such as 500ms or 10s", parseDuration)))
}

// parseDuration also takes a number of seconds.
func parseDuration(text string) (time.Duration, bool) {
	if _, notNumber := strconv.Atoi(text); notNumber == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	return d, err == nil
}
