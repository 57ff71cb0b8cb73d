package linearizability

import "math"

// A version is what is known of a key's version: the number last seen, and what
// has happened to it since.
type version struct {
	seen  bool
	last  int64
	drift drift
}

type drift uint8

const (
	unchanged    drift = iota
	mayHaveGrown       // a write named the key and left it as it was
	hasGrown
)

func (v version) after(d drift) version {
	if v.seen {
		v.drift = max(v.drift, d)
	}
	return v
}

func keyVersion(x *execution) Reply {
	i := x.keyspace.index[x.key(0)]
	s := x.world.slots[i]
	least, most := s.version.last, int64(math.MaxInt64)
	switch {
	case !s.version.seen:
		least = math.MinInt64
	case s.version.drift == hasGrown:
		least = add(least, 1)
	case s.version.drift == unchanged && s.exists():
		most = least
	}
	reply := x.between(x.observed, least, most)
	if now := (version{seen: true, last: reply.Int}); reply.Kind == Int && now != s.version {
		x.replace(i, s.value, now, s.remnant)
	}
	return reply
}
