package peercall

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const echo Topic[string, string] = "echo"

// connect returns an exchange for each of the peers that has an address. Frames for others are lost.
func connect(t *testing.T, all ...wire.Peer) map[string]*Exchange {
	byAddr := map[string]*Exchange{}
	for _, peer := range all {
		peers := &wire.Peers{Cluster: 7, Self: peer.ID, All: all, Remote: func(addr string, frame []byte) { go byAddr[addr].Deliver(frame, func() {}) }}
		x := NewExchange(t.Context(), peer.Name, func(use func(*wire.Peers)) { use(peers) })
		echo.Serve(x, func(_ context.Context, q string) (string, error) { return fmt.Sprint(q, peer.ID), nil })
		byAddr[peer.Addr] = x
	}
	return byAddr
}

func live(id wire.NodeID, name string) wire.Peer {
	return wire.Peer{ID: id, Name: name, Addr: name, Reachable: true}
}

func ask(ctx context.Context, x *Exchange, node, question string) string {
	answers, err := echo.Ask(ctx, x, node, question)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, a := range answers {
		if lines = append(lines, a.Node+": "+a.Value); a.Err != nil {
			lines[len(lines)-1] += a.Err.Error()
		}
	}
	return strings.Join(lines, "\n")
}

func TestEachNodeAnswersOrIsExcused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := connect(t, wire.Peer{ID: 1, Name: "b"}, live(2, "a"), live(3, "b"), wire.Peer{ID: 4, Name: "down"}, wire.Peer{ID: 5, Name: "mute", Reachable: true},
			live(6, "fails"), live(7, "large"), live(8, "old"), live(9, "panics"))
		echo.Serve(nodes["fails"], func(context.Context, string) (string, error) { return "", errors.New("no") })
		echo.Serve(nodes["large"], func(context.Context, string) (string, error) { return strings.Repeat("x", MaxSize), nil })
		echo.Serve(nodes["panics"], func(context.Context, string) (string, error) { panic("oh") })
		clear(nodes["old"].handlers)

		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		want := "a: \xff2\nb: \xff3\ndown: " + ErrUnreachable.Error() + "\nfails: no\nlarge: the answer has 4194314 bytes, and the limit is 4194304\n" +
			"mute: " + errSilent.Error() + "\nold: " + errNotServed.Error() + "\npanics: panic: oh"
		if got := ask(ctx, nodes["a"], "", "\xff"); got != want || ctx.Err() != nil {
			t.Errorf("with %v, got\n%s\nwant\n%s", ctx.Err(), got, want)
		}
		for node, want := range map[string]string{"b": "b: q3", "z": `the cluster has no such node: "z"`} {
			if got := ask(ctx, nodes["a"], node, "q"); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		if left := len(nodes["a"].waiting); left > 0 {
			t.Errorf("%d calls are still listed", left)
		}
	})
}

func TestANodeWithoutAClusterAnswersItself(t *testing.T) {
	x := NewExchange(t.Context(), "a", func(use func(*wire.Peers)) { use(nil) })
	echo.Serve(x, func(_ context.Context, q string) (string, error) { return q, nil })
	if got := ask(t.Context(), x, "", "q"); got != "a: q" {
		t.Error(got)
	}
	for _, frame := range [][]byte{{byte(wire.PeerQuestion)}, wire.Header{Kind: wire.PeerAnswer}.NewFrame(0)} {
		if handled := false; !x.Deliver(frame, func() { handled = true }) || !handled {
			t.Errorf("%q is not dealt with", frame)
		}
	}
}

func TestABusyNodeRefusesAtOnceAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := connect(t, live(1, "a"), live(2, "b"))
		echo.Serve(nodes["b"], func(ctx context.Context, q string) (string, error) {
			if q == "wait" {
				<-ctx.Done()
			}
			return q, nil
		})
		var calls sync.WaitGroup
		for range maxServing {
			calls.Go(func() { ask(t.Context(), nodes["a"], "b", "wait") })
		}
		synctest.Wait()
		if got := ask(t.Context(), nodes["a"], "b", "q"); got != "b: "+errBusy.Error() {
			t.Error(got)
		}
		calls.Wait()
		synctest.Wait()
		if got := ask(t.Context(), nodes["a"], "b", "q"); got != "b: q" {
			t.Error(got)
		}
	})
}
