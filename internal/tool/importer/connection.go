package importer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/request"
)

const (
	dialTimeout = 5 * time.Second
	// replyTimeout allows for a round of the largest values on a slow link.
	replyTimeout = 30 * time.Second
)

// A Server is a running source. For Redis Cluster it is any one node.
type Server struct {
	Addr           string
	User, Password string
	// TLS, if set, encrypts the connections.
	TLS *tls.Config
}

// options are those of a connection to one node. The library tries nothing twice, so that each break is seen.
func (s Server) options(addr string) *redis.Options {
	return &redis.Options{
		Addr: addr, Username: s.User, Password: s.Password, TLSConfig: s.TLS,
		Protocol: 2, DisableIdentity: true, PoolSize: 1, MaxRetries: -1, DialerRetries: 1,
		DialTimeout: dialTimeout, ReadTimeout: replyTimeout, WriteTimeout: replyTimeout,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}

// dialCluster returns a client that sends each command to its key's node, in one database.
func (s Server) dialCluster(seeds []string, db string) *redis.ClusterClient {
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: seeds,
		NewClient: func(given *redis.Options) *redis.Client {
			options := s.options(given.Addr)
			options.PoolSize = 2 // the library asks for the slots on the side
			options.OnConnect = func(ctx context.Context, conn *redis.Conn) error { return conn.Do(ctx, "SELECT", db).Err() }
			return redis.NewClient(options)
		},
		MaintNotificationsConfig: s.options("").MaintNotificationsConfig,
	})
}

// nodeStore reads any database of one node.
func nodeStore(c *redis.Client) store {
	return func(ctx context.Context, db string, commands []command) ([]answer, error) {
		if db == anyDB {
			return exchange(ctx, c.Pipeline(), commands)
		}
		answers, err := exchange(ctx, c.Pipeline(), append([]command{{"SELECT", db}}, commands...))
		if err != nil {
			return nil, err
		}
		if answers[0].refusal != "" {
			return nil, fmt.Errorf("the source refused database %q: %s", db, answers[0].refusal)
		}
		return answers[1:], nil
	}
}

// anyDB is for the commands that concern a whole node.
const anyDB = ""

func exchange(ctx context.Context, pipeline redis.Pipeliner, commands []command) ([]answer, error) {
	sent := make([]*redis.Cmd, len(commands))
	for i, c := range commands {
		args := make([]any, len(c))
		for j, arg := range c {
			args[j] = arg
		}
		sent[i] = redis.NewCmd(ctx, args...)
		if sent[i].SetFirstKeyPos(1); c[0] == "MEMORY" {
			sent[i].SetFirstKeyPos(2)
		}
		_ = pipeline.Process(ctx, sent[i]) // only queues it
	}
	_, failure := pipeline.Exec(ctx)
	answers := make([]answer, len(sent))
	for i, cmd := range sent {
		value, err := cmd.Result()
		if err == nil && value == nil {
			err = failure // it was never sent
		}
		switch err := sourceError(err); {
		case err == nil || errors.Is(err, redis.Nil):
			answers[i].Reply = replyOf(value)
		case isRefusal(err):
			answers[i].refusal = err.Error()
		default:
			return nil, err
		}
	}
	return answers, nil
}

func replyOf(value any) client.Reply {
	switch value := value.(type) {
	case string:
		return client.Reply{Kind: client.KindText, Text: value}
	case int64:
		return client.Reply{Kind: client.KindInt, Int: value}
	case []any:
		items := make([]client.Reply, len(value))
		for i, item := range value {
			items[i] = replyOf(item)
		}
		return client.Reply{Kind: client.KindList, Items: items}
	default:
		return client.Reply{Kind: client.KindNull}
	}
}

// passingCodes begin the errors of a server that will soon serve again.
var passingCodes = []string{
	"LOADING", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK", "ERR max number of clients",
	request.Unavailable, request.Uncertain,
}

// sourceError marks the errors that may pass.
func sourceError(err error) error {
	if err == nil {
		return nil
	}
	passing := func(code string) bool { return strings.HasPrefix(err.Error(), code) }
	if _, replied := errors.AsType[redis.Error](err); replied && !slices.ContainsFunc(passingCodes, passing) {
		return err
	}
	return outage{sourceSide, err}
}

// isRefusal reports whether the server has refused one command, and would serve others.
func isRefusal(err error) bool {
	_, passing := errors.AsType[outage](err)
	return !passing && !redis.IsAuthError(err)
}
