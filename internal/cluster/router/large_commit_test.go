package router

import (
	"fmt"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/base/tuning"
)

// spreadLargeSet starts a commit that takes many entries to carry out.
func spreadLargeSet(t *testing.T) (s *store, call *Call, requests []request.Request, ended *bool) {
	limits := tuning.Default()
	limits.MoveChunkSize = 128
	s = newStore(t, limits)
	for i := range 500 {
		s.expect("1", fmt.Sprint("SADD a ", i))
	}
	requests, ended = []request.Request{command("SPREAD a SET 4")}, new(bool)
	call = NewCall(requests, func() { *ended = true })
	s.Start(call)
	return s, call, requests, ended
}

func (s *store) hasTraces() bool {
	return len(s.machines[1].Participant().Traces())+len(s.machines[2].Participant().Traces()) > 0
}

func TestALargeCommitIsAnsweredOnceItsKeysAreFree(t *testing.T) {
	s, _, requests, ended := spreadLargeSet(t)
	if got := s.finish(requests, ended); got != "OK" || s.hasTraces() {
		t.Fatalf("got %q, with locks left: %v", got, s.hasTraces())
	}
}

func TestALargeCommitThatOutlastsItsCallerStillSucceeds(t *testing.T) {
	s, call, requests, ended := spreadLargeSet(t)
	for call.coordinator == nil || !call.coordinator.finishing {
		if s.step(); *ended {
			t.Fatal("the call has ended too soon")
		}
	}
	s.Cancel(call, "timed out")
	if got := s.finish(requests, ended); got != "OK" {
		t.Fatalf("got %q", got)
	}
	s.expect("500, 4", "SCARD a", "BUCKETS a")
}
