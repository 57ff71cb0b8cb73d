package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/base/slots"
	"github.com/patchouli/patchouli/internal/tool/importer/record"
)

// A server is a running source: one node, or the primaries of a Redis Cluster. A node of
// Patchouli answers for every key, and so counts as one.
type server struct {
	*reader
	config               Server
	selection            Selection
	retrier              *retrier
	notice               func(string)
	patchouli, clustered bool

	nodes     map[string]*node                // all that were ever seen, by address
	primaries []*node                         // at the latest survey
	routers   map[string]*redis.ClusterClient // by database
	// functionsHidden says that the server has refused to list its functions.
	functionsHidden bool
}

type node struct {
	addr   string
	client *redis.Client
	store  store
	// run names the process, and keys is how many it had, at the latest survey.
	run  string
	keys int64
}

// openServer tries only once, so that a wrong address or password fails at once.
func openServer(ctx context.Context, options Options, p pacer, r *retrier) (*server, error) {
	s := &server{
		config: options.Server, selection: options.Selection, retrier: r, notice: options.Notice,
		nodes: map[string]*node{}, routers: map[string]*redis.ClusterClient{},
	}
	first := s.node(s.config.Addr)
	answers, err := first.store.must(ctx, anyDB, command{"INFO", "server"}, command{"INFO", "cluster"})
	if err != nil {
		if s.close(); strings.Contains(err.Error(), "HTTP/1.") {
			err = errors.New("it speaks HTTP, not the Redis protocol")
		} else if s.config.TLS != nil && errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("no TLS connection within %v; does that port use TLS?", dialTimeout)
		}
		return nil, fmt.Errorf("asking the source at %s: %w", s.config.Addr, err)
	}
	info := parseInfo(answers)
	s.patchouli = info["server_name"] == "patchouli"
	s.clustered = info["cluster_enabled"] == "1" && !s.patchouli
	s.primaries = []*node{first}
	keys := first.store
	if s.clustered {
		keys = s.route
	}
	s.reader = newReader(keys.patient(r), p)
	return s, nil
}

func parseInfo(sections []answer) map[string]string {
	fields := map[string]string{}
	for _, section := range sections {
		for line := range strings.Lines(section.Text) {
			if name, value, found := strings.Cut(strings.TrimSpace(line), ":"); found {
				fields[name] = value
			}
		}
	}
	return fields
}

// firstCount returns the 3 of a field such as keys=3,expires=0.
func firstCount(field string) int64 {
	field, _, _ = strings.Cut(field, ",")
	_, digits, _ := strings.Cut(field, "=")
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

func (s *server) node(addr string) *node {
	if s.nodes[addr] == nil {
		c := redis.NewClient(s.config.options(addr))
		s.nodes[addr] = &node{addr: addr, client: c, store: nodeStore(c)}
	}
	return s.nodes[addr]
}

// route is the store of a cluster.
func (s *server) route(ctx context.Context, db string, commands []command) ([]answer, error) {
	if s.routers[db] == nil {
		var seeds []string
		for _, n := range s.primaries {
			seeds = append(seeds, n.addr)
		}
		s.routers[db] = s.config.dialCluster(seeds, db)
	}
	answers, err := exchange(ctx, s.routers[db].Pipeline(), commands)
	if err != nil {
		s.routers[db].ReloadState(ctx)
	}
	return answers, err
}

func (s *server) close() {
	for _, n := range s.nodes {
		n.client.Close()
	}
	for _, router := range s.routers {
		router.Close()
	}
}

func (s *server) survey(ctx context.Context) (found survey, err error) {
	err = s.retrier.persist(ctx, func() error {
		found = survey{keys: map[string]int64{}}
		if s.clustered {
			if found.epoch, err = s.findPrimaries(ctx); err != nil {
				return err
			}
		}
		for _, n := range s.primaries {
			if err := s.surveyNode(ctx, n, &found); err != nil {
				return err
			}
		}
		return nil
	})
	return found, err
}

// findPrimaries asks the first node that answers, and returns who has which slots.
func (s *server) findPrimaries(ctx context.Context) (layout string, err error) {
	var ranges []redis.ClusterSlot
	var asked *node
	for _, asked = range append(slices.Clone(s.primaries), s.node(s.config.Addr)) {
		//nolint:staticcheck // CLUSTER SHARDS needs Redis 7
		if ranges, err = asked.client.ClusterSlots(ctx).Result(); err == nil {
			break
		}
	}
	if err != nil {
		return "", sourceError(err)
	}
	slices.SortFunc(ranges, func(a, b redis.ClusterSlot) int { return cmp.Compare(a.Start, b.Start) })
	var primaries []*node
	served := 0
	for _, r := range slices.DeleteFunc(ranges, func(r redis.ClusterSlot) bool { return len(r.Nodes) == 0 }) {
		// A node that does not know its own host leaves it out.
		host, port, _ := net.SplitHostPort(r.Nodes[0].Addr)
		askedHost, _, _ := net.SplitHostPort(asked.addr)
		n := s.node(net.JoinHostPort(cmp.Or(host, askedHost), port))
		if !slices.Contains(primaries, n) {
			primaries = append(primaries, n)
		}
		served += r.End - r.Start + 1
		layout += fmt.Sprintln(r.Start, r.End, n.addr)
	}
	if served != slots.Count {
		return "", outage{sourceSide, fmt.Errorf("only %d of its %d slots have a node", served, slots.Count)}
	}
	s.primaries = primaries
	return layout, nil
}

// surveyNode adds what one node has.
func (s *server) surveyNode(ctx context.Context, n *node, found *survey) error {
	commands := []command{{"INFO", "server"}, {"INFO", "persistence"}, {"INFO", "keyspace"}, {"INFO", "commandstats"}}
	switch {
	case s.patchouli: // whose INFO leaves out the keys while it lacks a quorum
		commands = []command{{"INFO", "server"}, {"NAMESPACES"}}
	case s.clustered:
		commands = append(commands, command{"CLUSTER", "NODES"})
	}
	answers, err := n.store.must(ctx, anyDB, commands...)
	if err != nil {
		return err
	}
	info, last := parseInfo(answers), answers[len(answers)-1]
	switch {
	case info["loading"] == "1":
		return outage{sourceSide, fmt.Errorf("%s is loading its data", n.addr)}
	case s.clustered && strings.Contains(last.Text, "->-"): // some of a slot's keys are on a node that does not have it yet
		return outage{sourceSide, fmt.Errorf("%s is handing over a slot", n.addr)}
	}

	var keys int64
	count := func(db string, n int64) { keys, found.keys[db] = keys+n, found.keys[db]+n }
	for name, field := range info {
		if db, isDB := strings.CutPrefix(name, "db"); isDB && strings.HasPrefix(field, "keys=") {
			count(db, firstCount(field))
		}
	}
	for pair := last.Items; len(pair) >= 2; pair = pair[2:] {
		count(pair[0].Text, pair[1].Int)
	}
	run := cmp.Or(info["run_id"], info["process_id"])
	if run != n.run && 2*keys < n.keys {
		return fmt.Errorf("%w: %s has restarted with %d keys, and had %d", ErrSourceLost, n.addr, keys, n.keys)
	}
	n.run, n.keys = run, keys
	found.epoch += fmt.Sprintln(run, firstCount(info["cmdstat_swapdb"]))
	return nil
}

// ErrSourceLost stops an import that would otherwise delete what may be the only copy.
var ErrSourceLost = errors.New("the source seems to have lost its data")

func (s *server) walk(ctx context.Context, dbs []string, visit visitor, pause func() error) error {
	count, _ := s.pacer.round()
	for _, db := range dbs {
		for _, n := range slices.Clone(s.primaries) {
			err := scan(ctx, s.whilePrimary(n), db, s.selection, count, func(names []string) error {
				if err := s.read(ctx, db, names, func(keys []*record.Key) error { return visit(ctx, db, keys) }); err != nil {
					return err
				}
				if len(names) == 0 { // such pages must not come without a limit either
					if err := s.pacer.charge(ctx, 1, 0); err != nil {
						return err
					}
				}
				return pause()
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// whilePrimary returns a store that waits for a node, but not after another has taken its place.
func (s *server) whilePrimary(n *node) store {
	return store(func(ctx context.Context, db string, commands []command) ([]answer, error) {
		answers, err := n.store(ctx, db, commands)
		if err != nil && s.clustered {
			if _, failed := s.findPrimaries(ctx); failed == nil && !slices.Contains(s.primaries, n) {
				return nil, errReshaped
			}
		}
		return answers, err
	}).patient(s.retrier)
}

func (s *server) lacking(ctx context.Context, db string, names []string) (lacking []string, err error) {
	count, _ := s.pacer.round()
	for names := range slices.Chunk(names, count) {
		types, err := s.types(ctx, db, names)
		if err != nil {
			return nil, err
		}
		for i, t := range types {
			if t == record.None {
				lacking = append(lacking, names[i])
			}
		}
	}
	return lacking, nil
}

func (s *server) others(ctx context.Context) (libraries []string, err error) {
	if s.patchouli || s.functionsHidden {
		return nil, nil
	}
	for _, n := range slices.Clone(s.primaries) {
		answers, err := s.whilePrimary(n)(ctx, anyDB, []command{{"FUNCTION", "LIST"}})
		if err != nil {
			return nil, err
		}
		if a := answers[0]; a.refusal != "" && !a.unknownCommand() {
			s.functionsHidden = true
			s.notice(fmt.Sprintf("If the source has functions, they are not carried. It would not list them: %s.", a.refusal))
			break
		}
		for _, library := range answers[0].Items {
			if len(library.Items) >= 2 { // the first field is its name
				libraries = append(libraries, "the library of functions "+library.Items[1].Text)
			}
		}
	}
	return libraries, nil
}
