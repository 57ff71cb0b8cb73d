//go:build unix

package e2e_test

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/node"
)

// What a proxy must know of package transport's stream.
const greetingSize, frameHeaderSize = len("\x00patchouli") + 1, 8

// A network puts a TCP proxy in front of each founder's peer port.
//
// Nodes tell each other their addresses, so all who send to a node share its one
// proxy, which learns each connection's sender from the frames. A connection carries
// frames one way only, so a link can be cut in one direction.
type network struct {
	nodes servedCluster

	mu   sync.Mutex
	cuts map[link]*cut
}

type link struct{ from, to *servedNode }

// A cut holds for some links until it is healed.
type cut struct {
	// resets breaks connections in the middle of a frame. Otherwise the cut is a
	// black hole: nothing arrives, and as TCP never gives up, it all arrives late.
	resets bool
	healed chan struct{}
	met    atomic.Bool // by any traffic
}

// interpose must come before the nodes start.
func interpose(t *testing.T, c servedCluster) *network {
	t.Helper()
	w := &network{nodes: c, cuts: map[link]*cut{}}
	for _, n := range c {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		succeeds(t, err)
		t.Cleanup(func() { listener.Close() })
		n.proxy = listener.Addr().String()
		go func() {
			for {
				conn, err := listener.AcceptTCP()
				if err != nil {
					return
				}
				go w.relay(conn, n)
			}
		}()
	}
	c.listAsFounders()
	return w
}

// cut cuts links, over any earlier cut. Healing reports whether any traffic met it.
func (w *network) cut(links []link, resets bool) (heal func() bool) {
	c := &cut{resets: resets, healed: make(chan struct{})}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range links {
		w.cuts[l] = c
	}
	return func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, l := range links {
			delete(w.cuts, l)
		}
		close(c.healed)
		return c.met.Load()
	}
}

// passes waits out a black hole, and reports false if the connection is to be reset.
func (w *network) passes(l link) bool {
	w.mu.Lock()
	c := w.cuts[l]
	w.mu.Unlock()
	if c == nil {
		return true
	}
	c.met.Store(true)
	if !c.resets {
		<-c.healed
	}
	return !c.resets
}

// relay serves one connection to a node, until either side ends it.
func (w *network) relay(in *net.TCPConn, to *servedNode) {
	defer reset(in)
	conn, err := net.DialTimeout("tcp", to.peer, processPatience)
	if err != nil {
		return
	}
	out := conn.(*net.TCPConn)
	defer out.Close()

	var from atomic.Pointer[servedNode]
	go func() {
		defer reset(in)
		// The receiver's greeting and pulses share the fate of the frames.
		for piece := make([]byte, greetingSize); ; {
			n, err := out.Read(piece)
			if err != nil || !w.passes(link{from.Load(), to}) {
				return
			}
			_, _ = in.Write(piece[:n]) // a sender that has hung up may have left frames to deliver
		}
	}()

	if _, err := io.CopyN(out, in, int64(greetingSize)); err != nil {
		return
	}
	for frames := bufio.NewReader(in); ; {
		frame, err := readFrame(frames)
		if err != nil {
			return
		}
		// Founders are numbered from 1. Frames of the founding itself name no sender.
		if h, _ := wire.Split(frame[frameHeaderSize:]); h.From > 0 {
			from.Store(w.nodes[h.From-1])
		}
		if !w.passes(link{from.Load(), to}) {
			_, _ = out.Write(frame[:len(frame)/2])
			reset(out)
			return
		}
		if _, err := out.Write(frame); err != nil {
			return
		}
	}
}

// readFrame returns a frame with its header.
func readFrame(r *bufio.Reader) ([]byte, error) {
	header, err := r.Peek(frameHeaderSize)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, frameHeaderSize+binary.BigEndian.Uint32(header))
	_, err = io.ReadFull(r, frame)
	return frame, err
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // fails if it is already closed
	conn.Close()
}

func linksBetween(senders, receivers servedCluster) (links []link) {
	for _, from := range senders {
		for _, to := range receivers {
			links = append(links, link{from, to})
		}
	}
	return links
}

func TestProcessLinksAreCutByPair(t *testing.T) {
	slow(t)
	c := planCluster(t, "a", "b", "c")
	network := interpose(t, c)
	c.start(t)
	reaches := func(from, to *servedNode) bool {
		return slices.ContainsFunc(from.status().Nodes, func(p node.MemberStatus) bool { return p.Name == to.name && p.Reachable })
	}
	a, b, third := c[0], c[1], c[2]
	for _, resets := range []bool{false, true} {
		eventually(t, "a reaches b", func() bool { return reaches(a, b) })
		heal := sync.OnceValue(network.cut([]link{{a, b}}, resets))
		t.Cleanup(func() { heal() })
		eventually(t, "only a and b miss each other", func() bool {
			return !reaches(a, b) && reaches(a, third) && reaches(third, b)
		})
		if !heal() {
			t.Error("no traffic met the cut")
		}
	}
}
