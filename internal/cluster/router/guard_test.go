package router

import (
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/tuning"
)

// pipeline passes requests until all have a reply, as a Backend's caller does.
func (s *store) pipeline(requests ...request.Request) (replies string) {
	for {
		ended := new(bool)
		call := NewCall(requests, func() { *ended = true })
		if call == nil {
			return replies
		}
		s.Start(call)
		replies = s.finish(requests, ended)
	}
}

func guarded(words string, until int64) request.Request {
	r := command(words)
	r.Once = &request.Once{Key: words, Until: until}
	return r
}

func TestAWriteThatLeavesNoReceiptEndsItsPipeline(t *testing.T) {
	stopped := request.FailureText(false, "an earlier request of the pipeline has failed")
	for _, size := range []int{1, maxCallSize} {
		s := newStore(t, tuning.Default())
		got := s.pipeline(guarded("SET a first", -1), command("SET a "+strings.Repeat("v", size)), command("SET a last"))
		if want := request.UntimelyAt(0) + ", " + stopped + ", " + stopped; got != want {
			t.Errorf("with a value of %d bytes it gave %s", size, got)
		}
		s.expect("0", "EXISTS a")
	}
}

func TestOnlyACallersOwnKeyGuardsAnElementOfASpreadKey(t *testing.T) {
	s := newStore(t, tuning.Default())
	s.expect("OK, 0", "SPREAD d HASH 2", "HLEN d")
	if got := s.pipeline(guarded("HINCRBY d f 1", 1000)); got != string(errUnguardable) {
		t.Errorf("with a window it gave %s", got)
	}
	for _, buckets := range []string{"2", "3", "0"} {
		s.expect("OK", "SPREAD d HASH "+buckets)
		if got := s.pipeline(guarded("HINCRBY d f 1", 0), guarded("HINCRBY d g 1", 0)); got != "1, 1" {
			t.Errorf("over %s buckets it gave %s", buckets, got)
		}
	}
}
