package api

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/pb"
)

// A dataPath is the unescaped parts of /v1/{namespace}/{kind}/{key}/{element}. ServeMux is
// no use for it: that redirects for some keys, and cannot match others.
type dataPath struct {
	namespace, kind string
	names           []string // none, the key, or the key and an element
}

// A dataRoute is one method on one shape of path.
type dataRoute struct {
	method, kind string
	names        int
	query        []string // the parameters that it takes
	serve        func(*exchange) error
}

func parseDataPath(escaped string) (path dataPath, ok bool) {
	rest, ok := strings.CutPrefix(escaped, "/v1/")
	parts := strings.Split(rest, "/")
	if !ok || len(parts) < 2 || !slices.ContainsFunc(dataRoutes, func(r dataRoute) bool { return r.kind == parts[1] }) {
		return path, false
	}
	for i := range parts {
		parts[i], _ = url.PathUnescape(parts[i]) // net/http has refused what would fail
	}
	return dataPath{parts[0], parts[1], parts[2:]}, true
}

func (p dataPath) serve(w http.ResponseWriter, r *http.Request) error {
	if p.namespace == "" { // as from an unset shell variable
		return refuse(http.StatusBadRequest, "the namespace is empty")
	}
	var allowed []string
	for _, route := range dataRoutes {
		if route.kind != p.kind || route.names != len(p.names) {
			continue
		}
		if route.method == r.Method || route.method == http.MethodGet && r.Method == http.MethodHead {
			x := &exchange{dataPath: p, w: w, r: r}
			if err := x.parse(route); err != nil {
				return err
			}
			return route.serve(x)
		}
		allowed = append(allowed, route.method)
	}
	if len(allowed) == 0 {
		return refuse(http.StatusNotFound, "there is no such route; write a slash in a name as %%2F")
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return refuse(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, ", "))
}

// An exchange is one request for a dataRoute, and its response.
type exchange struct {
	dataPath
	w http.ResponseWriter
	r *http.Request

	key, element []byte
	query        url.Values
	ttl          *durationpb.Duration
	page         *pb.Page // nil unless the query asks for one
	conditions   []client.Condition
	// malformed is the first fault that the route has found in the request.
	malformed error
}

func (x *exchange) parse(route dataRoute) (err error) {
	if len(x.names) > 0 {
		x.key = []byte(x.names[0])
	}
	if len(x.names) > 1 {
		x.element = []byte(x.names[1])
	}
	if x.query, err = url.ParseQuery(x.r.URL.RawQuery); err != nil {
		return refuse(http.StatusBadRequest, "the query: %v", err)
	}
	for name, values := range x.query {
		switch {
		case !slices.Contains(route.query, name):
			return refuse(http.StatusBadRequest, "this route has no parameter %.40q; it takes %q", name, route.query)
		case len(values) > 1:
			return refuse(http.StatusBadRequest, "the parameter %s is given twice", name)
		}
	}
	if ttl := parameter(x, "ttl", "a duration such as 30s, 1h30m or, for never, -1", parseDuration); ttl != nil {
		x.ttl = durationpb.New(*ttl)
	}
	if slices.ContainsFunc(paging, x.query.Has) {
		if x.page, err = parsePage(x.query); err != nil {
			return err
		}
	}
	if route.method == http.MethodGet {
		return nil
	}
	return x.parseConditions()
}

var paging = []string{"cursor", "match", "count"}

func parsePage(query url.Values) (*pb.Page, error) {
	number := func(name string, bits int) (n uint64, err error) {
		if n, err = strconv.ParseUint(query.Get(name), 10, bits); err != nil && query.Has(name) {
			return 0, refuse(http.StatusBadRequest, "the %s %.40q is not a number of up to %d bits", name, query.Get(name), bits)
		}
		return n, nil
	}
	cursor, err := number("cursor", 64)
	if err != nil {
		return nil, err
	}
	count, err := number("count", 32)
	return &pb.Page{Cursor: cursor, Match: []byte(query.Get("match")), Count: uint32(count)}, err
}

// parseConditions reads If-Match and If-None-Match. A tag is the key's version, and a star
// speaks of the element if the path has one.
func (x *exchange) parseConditions() error {
	for _, header := range []string{"If-Match", "If-None-Match"} {
		values := x.r.Header.Values(header)
		if len(values) == 0 {
			continue
		}
		c := &pb.Condition{Namespace: x.namespace, Key: x.key, Negated: header == "If-None-Match"}
		// Shells eat the quotes.
		version, err := strconv.ParseUint(strings.Trim(values[0], `"`), 10, 63)
		switch {
		case len(x.names) == 0:
			return refuse(http.StatusBadRequest, "this route takes no %s", header)
		case len(values) > 1 || err != nil && values[0] != "*":
			return refuse(http.StatusBadRequest, "%s must be one ETag of this store, or *", header)
		case err == nil:
			c.Test = &pb.Condition_Version{Version: version}
		case len(x.names) == 1:
			c.Test = &pb.Condition_Exists{Exists: true}
		case x.kind == "dicts":
			c.Test = &pb.Condition_HasField{HasField: x.element}
		case x.kind == "lists":
			c.Test = x.hasPosition()
		case x.kind == "sorted-sets":
			c.Test = &pb.Condition_HasScore{HasScore: x.element}
		default:
			c.Test = &pb.Condition_HasMember{HasMember: x.element}
		}
		condition, _ := conditionOf(x.r.Context(), c)
		x.conditions = append(x.conditions, condition)
	}
	return nil
}
