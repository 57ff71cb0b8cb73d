package client_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/caller/attach"
)

// These tests run on a fake clock, so their times are exact.

const (
	leaseTTL = 10 * time.Second
	// leaseTerm is the TTL less the allowed skew and a hundredth.
	leaseTerm = 8900 * time.Millisecond
)

// scriptedLease takes a free lock from a store that then answers as told. A nil
// answer is success.
func scriptedLease(t *testing.T, renewal func() []byte) *client.Lease {
	lease, err := attach.Client(backendFunc(func(requests []request.Request) {
		r := &requests[0]
		if len(r.Commands) > 0 && string(r.Commands[0].Args[0]) == "PEXPIRE" {
			if r.Reply = renewal(); r.Reply != nil {
				return
			}
		}
		r.Reply = reply.AppendHeader(nil, reply.Array, len(r.Commands))
		for _, c := range r.Commands {
			if string(c.Args[0]) == "GET" {
				r.Reply = reply.AppendNull(r.Reply)
			} else {
				r.Reply = reply.AppendInt(r.Reply, 0)
			}
		}
	})).Lock(t.Context(), "a", leaseTTL)
	must(t, err)
	return lease
}

func TestLeaseRenewsThroughFailuresUntilItsLockIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gone atomic.Bool
		renewals := 0
		lease := scriptedLease(t, func() []byte {
			switch renewals++; {
			case gone.Load():
				return reply.AppendNullArray(nil)
			case renewals%4 != 1:
				return uncertain
			default:
				return nil
			}
		})
		time.Sleep(100 * leaseTTL)
		must(t, lease.Err())
		gone.Store(true)
		time.Sleep(leaseTTL / 3)
		isLost(t, context.Cause(lease.Context()))
	})
}

func TestLeaseEndsEarlyCountingFromWhenItAsked(t *testing.T) {
	for name, later := range map[string]func() []byte{
		"unknown outcomes": func() []byte { return uncertain },
		"a late success":   func() []byte { time.Sleep(leaseTTL * 7 / 10); return nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			start, renewals := time.Now(), 0
			lease := scriptedLease(t, func() []byte {
				if renewals++; renewals > 1 {
					return later()
				}
				time.Sleep(time.Second)
				return nil
			})
			<-lease.Context().Done()
			if lasted := time.Since(start); lasted != leaseTerm {
				t.Errorf("%s: the lease lasted %v", name, lasted)
			}
			time.Sleep(leaseTTL / 5)
			isLost(t, lease.Err())
		})
	}
}

func TestSlowAcquisitionGivesNoSpentLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delay := leaseTerm
		lease := scriptedLease(t, func() []byte {
			time.Sleep(delay)
			delay = 0
			return nil
		})
		must(t, lease.Err())
		_ = lease.Unlock(t.Context()) // the script has no answer to that
	})
}
