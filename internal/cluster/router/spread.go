package router

import "github.com/patchouli/patchouli/internal/base/codec"

// maxSpreadKeys bounds what a router remembers. To forget costs a round trip for each key.
const maxSpreadKeys = 4096

// spreadKeys says over how many buckets some keys were last seen spread. A shard
// refuses a request that was sent on a wrong belief.
type spreadKeys map[string]int

func appendKey(dst []byte, namespace string, name []byte) []byte {
	return append(codec.AppendBytes(dst, namespace), name...)
}

func (s spreadKeys) bucketsOf(namespace string, name []byte) int {
	if len(s) == 0 {
		return 0
	}
	var buf [128]byte
	return s[string(appendKey(buf[:0], namespace, name))]
}

func (s spreadKeys) note(namespace string, name []byte, buckets int) {
	if buckets == s.bucketsOf(namespace, name) {
		return
	}
	key := string(appendKey(nil, namespace, name))
	if delete(s, key); buckets > 0 {
		if len(s) == maxSpreadKeys {
			clear(s)
		}
		s[key] = buckets
	}
}
