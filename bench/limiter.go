package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

// generous allows every call, so that each is a write.
var generous = redis_rate.Limit{Rate: 1, Period: time.Second, Burst: 1 << 30}

// A stockServer is a system that go-redis can use.
type stockServer interface {
	dial(member int) *redis.Client
}

// limiting has 64 clients call redis_rate, which is one Lua script, on so many keys.
func (c *comparison) limiting(keys int, p placement) func(context.Context, system) (reading, error) {
	return func(ctx context.Context, s system) (reading, error) {
		l := load{clients: 64, placement: p, warmUp: c.WarmUp, duration: c.Duration}
		if _, ok := s.(*valkey); ok {
			l.placement = onLeader // its replicas take no writes
		}
		l.workload = func(ctx context.Context, member int) (loadgen.Client, error) {
			client := s.(stockServer).dial(member)
			context.AfterFunc(ctx, func() { client.Close() })
			limiter := redis_rate.NewLimiter(client)
			return func(ctx context.Context) (int, error) {
				result, err := limiter.Allow(ctx, strconv.Itoa(rand.IntN(keys)), generous)
				if err == nil && result.Allowed != 1 {
					err = fmt.Errorf("a call was not allowed: %+v", result)
				}
				return 1, err
			}, nil
		}
		m, err := l.measure(ctx, s)
		return reading{Measurement: m}, err
	}
}

func (v *valkey) dial(member int) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: v.addrs[member], PoolSize: 1, MaxRetries: -1})
	if v.durable {
		client.AddHook(barrier{client})
	}
	return client
}

// A barrier sends each script in one pipeline with a wait for its syncs.
type barrier struct{ client *redis.Client }

func (barrier) DialHook(next redis.DialHook) redis.DialHook { return next }

func (barrier) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (b barrier) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if name := cmd.Name(); name != "eval" && name != "evalsha" {
			return next(ctx, cmd)
		}
		p := b.client.Pipeline()
		err := p.Process(ctx, cmd)
		p.Do(ctx, "WAITAOF", 1, 1, 0)
		_, failure := p.Exec(ctx)
		return cmp.Or(err, failure)
	}
}
