package valkeytest

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Contents describes each key of a database, by its name.
type Contents map[string]string

// Read returns the keys of those servers together. They must be at rest.
func Read(t testing.TB, servers ...*redis.Client) Contents {
	t.Helper()
	all := Contents{}
	for _, c := range servers {
		names, err := c.Keys(t.Context(), "*").Result()
		Must(t, err)
		for names := range slices.Chunk(names, 1000) {
			all.read(t, c, names)
		}
	}
	return all
}

func (all Contents) read(t testing.TB, c *redis.Client, names []string) {
	t.Helper()
	ctx := t.Context()
	each := func(queue func(p redis.Pipeliner, i int, name string)) []redis.Cmder {
		p := c.Pipeline()
		for i, name := range names {
			queue(p, i, name)
		}
		commands, err := p.Exec(ctx)
		if !redis.HasErrorPrefix(err, "unknown command") { // an old server has fewer ways to tell deadlines
			Must(t, err)
		}
		return commands
	}
	types := each(func(p redis.Pipeliner, _ int, name string) { p.Type(ctx, name) })
	values := each(func(p redis.Pipeliner, i int, name string) {
		switch types[i].(*redis.StatusCmd).Val() {
		case "string":
			p.Get(ctx, name)
		case "hash":
			p.HGetAll(ctx, name)
		case "set":
			p.SMembersMap(ctx, name)
		case "list":
			p.LRange(ctx, name, 0, -1)
		case "zset":
			p.ZRangeWithScores(ctx, name, 0, -1)
		default:
			p.Type(ctx, name)
		}
	})
	deadlines := each(func(p redis.Pipeliner, _ int, name string) { p.Do(ctx, "PEXPIRETIME", name) })
	fieldDeadlines := each(func(p redis.Pipeliner, i int, name string) {
		if fields, isDict := values[i].(*redis.MapStringStringCmd); isDict {
			p.HPExpireTime(ctx, name, slices.Sorted(maps.Keys(fields.Val()))...)
		} else {
			p.Echo(ctx, "")
		}
	})
	for i, name := range names {
		all[name] = describe(types[i]) + describe(deadlines[i]) + describe(values[i]) + describe(fieldDeadlines[i])
	}
}

func describe(c redis.Cmder) string {
	switch c := c.(type) {
	case *redis.StatusCmd:
		return c.Val() + " "
	case *redis.StringCmd:
		return fmt.Sprintf("%q", c.Val())
	case *redis.MapStringStringCmd:
		return fmt.Sprintf("%q", c.Val())
	case *redis.StringStructMapCmd:
		return fmt.Sprintf("%q", c.Val())
	case *redis.StringSliceCmd:
		return fmt.Sprintf("%q", c.Val())
	case *redis.ZSliceCmd:
		return fmt.Sprintf("%#v", c.Val())
	case *redis.IntSliceCmd:
		return fmt.Sprint(c.Val())
	default:
		return fmt.Sprint(c.(*redis.Cmd).Val(), " ")
	}
}

// RequireEqual ends the test unless got is want.
func RequireEqual(t testing.TB, want, got Contents) {
	t.Helper()
	const shown = 5
	both, differences := Contents{}, 0
	maps.Copy(both, want)
	maps.Copy(both, got)
	for name := range both {
		if want[name] == got[name] {
			continue
		}
		if differences++; differences <= shown {
			t.Errorf("key %.80q:\nwant %.300s\n got %.300s", name, want[name], got[name])
		}
	}
	if differences > 0 {
		t.Fatalf("%d of %d keys differ", differences, len(both))
	}
}
