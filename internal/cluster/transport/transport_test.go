package transport

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const greeting = magic + "\x01"

func impatient(l *limits) {
	l.connect, l.progress, l.pulse = 200*time.Millisecond, 200*time.Millisecond, 10*time.Millisecond
}

func TestFramesOfEachSenderArriveInOrder(t *testing.T) {
	const senders, count = 8, 2000
	from, to := newEndpoint(t, freePort), newEndpoint(t, freePort)
	var wg sync.WaitGroup
	for sender := range byte(senders) {
		wg.Go(func() {
			for i := range uint32(count) {
				from.Send(to.addr, binary.BigEndian.AppendUint32([]byte{sender}, i))
			}
		})
	}
	wg.Wait()
	var frames [][]byte // all are kept, to show that none shares memory
	for range senders * count {
		frames = append(frames, to.next())
	}
	var next [senders]uint32
	for _, frame := range frames {
		if got := binary.BigEndian.Uint32(frame[1:]); got != next[frame[0]] {
			t.Fatalf("sender %d: frame %d came in place of %d", frame[0], got, next[frame[0]])
		}
		next[frame[0]]++
	}
}

func TestFrameSizes(t *testing.T) {
	from, to := newEndpoint(t, freePort), newEndpoint(t, freePort)
	data := make([]byte, MaxFrameSize+1)
	for i := 0; i < len(data); i += len(data)/100 | 1 {
		data[i] = byte(i)
	}
	from.Send(to.addr, data)
	from.awaitLog(errFrameTooLarge.Error())
	sizes := []int{0, 1, readBufferSize, firstAllocation + 1, MaxFrameSize}
	for _, size := range sizes {
		from.Send(to.addr, data[:size])
	}
	for _, size := range sizes {
		if got := to.next(); !bytes.Equal(got, data[:size]) {
			t.Fatalf("a frame of %d bytes differs from the %d sent", len(got), size)
		}
	}
}

func TestPeerThatComesBackIsReached(t *testing.T) {
	from, to := newEndpoint(t, freePort), newEndpoint(t, freePort)
	must(t, to.Close())
	for range 30 {
		from.Send(to.addr, nil)
		time.Sleep(time.Millisecond)
	}
	from.awaitLog("unreachable")
	from.reach(newEndpoint(t, to.addr))
	from.awaitLog("reachable again")
	if n := from.timesLogged("unreachable"); n != 1 {
		t.Errorf("one outage was logged %d times", n)
	}
}

func TestBlockedReceiverFillsOnlyItsOwnQueue(t *testing.T) {
	from := newEndpoint(t, freePort, impatient, func(l *limits) { l.queueBytes = 1 << 20 })
	blocked, other := newEndpoint(t, freePort, impatient), newEndpoint(t, freePort, impatient)
	frame := make([]byte, 1<<20)
	eventually(t, "the sender gives up on the write", func() bool {
		for range 4 {
			from.Send(blocked.addr, frame)
		}
		return from.timesLogged("i/o timeout") > 0
	})
	from.awaitLog(errQueueFull.Error())
	from.reach(other)
}

func TestSlowReaderIsWaitedForAndAStalledOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		w := frameWriter{conn: near, progress: time.Second}
		frames := [][]byte{[]byte("first"), []byte("second")}
		var got []byte
		go func() {
			for len(got) < 2*frameHeaderSize+len("firstsecond") {
				time.Sleep(700 * time.Millisecond)
				piece := make([]byte, 2)
				n, _ := far.Read(piece)
				got = append(got, piece[:n]...)
			}
		}()
		must(t, w.write(frames))
		synctest.Wait()
		if !bytes.Contains(got, frames[0]) || !bytes.HasSuffix(got, frames[1]) {
			t.Errorf("read %q", got)
		}
		if err := w.write(frames); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("with no reader: %v", err)
		}
	})
}

func TestSenderHangsUpOnABadListener(t *testing.T) {
	for name, test := range map[string]struct{ answer, logged string }{
		"mute":          {"", "handshake"},
		"stranger":      {"-ERR unknown command\r\n", "does not speak"},
		"newer version": {magic + "\x02", "version 2"},
		"no pulse":      {answer: greeting},
	} {
		t.Run(name, func(t *testing.T) {
			from := newEndpoint(t, freePort, impatient)
			awaitHangUp(t, acceptBare(t, from, test.answer))
			if test.logged != "" {
				from.awaitLog(test.logged)
			}
		})
	}
}

func TestReceiverPulses(t *testing.T) {
	conn := newEndpoint(t, freePort, impatient).dial(greeting)
	must(t, conn.SetDeadline(time.Now().Add(forever)))
	want := greeting + "\x00\x00\x00"
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v", got, err)
	}
}

func TestReceiverHangsUpOnABadSender(t *testing.T) {
	for name, test := range map[string]struct{ text, logged string }{
		"HTTP":          {"GET / HTTP/1.1\r\nHost: x\r\n\r\n", "does not speak"},
		"RESP":          {"PING\r\n", "does not speak"},
		"mute":          {"", "handshake"},
		"newer version": {magic + "\x02", "version 2"},
		"huge length":   {greeting + "\xff\xff\xff\xffcrc!", errFrameTooLarge.Error()},
		"stalled frame": {greeting + "\x10\x00\x00\x00crc!x", "timeout"},
		"wrong sum":     {greeting + "\x00\x00\x00\x01crc!x", "checksum"},
		"zeros":         {greeting + string(make([]byte, frameHeaderSize)), "checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			to := newEndpoint(t, freePort, impatient)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for _, conn := range []net.Conn{to.dial(test.text), to.dial(test.text), to.dial(test.text)} {
				awaitHangUp(t, conn)
			}
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 8*firstAllocation {
				t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
			}
			if to.timesLogged(test.logged) != 1 || to.timesLogged("\n") != 1 {
				t.Errorf("the log is %q", to.log.String())
			}
			newEndpoint(t, freePort).reach(to)
		})
	}
}

func TestIncomingConnectionsAreBounded(t *testing.T) {
	to := newEndpoint(t, freePort, func(l *limits) { l.incoming = 2 })
	first := to.dial(greeting)
	to.dial(greeting)
	awaitHangUp(t, to.dial(""))
	to.awaitLog(errTooManyConnections.Error())
	must(t, first.Close())
	newEndpoint(t, freePort).reach(to)
}

func TestIdlePeerIsForgottenAndMakesRoom(t *testing.T) {
	from := newEndpoint(t, freePort, func(l *limits) { l.peers, l.idle, l.progress = 1, 200*time.Millisecond, 2*forever })
	to := newEndpoint(t, freePort)
	conn := acceptBare(t, from, "")
	from.Send(to.addr, nil)
	from.awaitLog(errTooManyPeers.Error())
	_, err := io.WriteString(conn, greeting)
	must(t, err)
	awaitHangUp(t, conn)
	from.reach(to)
}

func TestCloseInterruptsEverything(t *testing.T) {
	e := newEndpoint(t, freePort, func(l *limits) { l.connect, l.progress, l.closeGrace = 2*forever, 2*forever, forever })
	handshaking, writing := acceptBare(t, e, ""), acceptBare(t, e, greeting)
	e.Send(writing.LocalAddr().String(), make([]byte, 32<<20))
	conns := []net.Conn{handshaking, writing, e.dial(""), e.dial(greeting + "\x00\x00")}
	must(t, e.Close())
	e.Send(e.addr, nil)
	for _, conn := range conns {
		awaitHangUp(t, conn)
	}
}

func TestNoDeliveryAfterClose(t *testing.T) {
	from := Start(Config{})
	defer from.Close()
	for range 20 {
		var delivered, closed atomic.Bool
		listener := listen(t, freePort)
		to := Start(Config{Listener: listener, Deliver: func([]byte) {
			delivered.Store(true)
			if runtime.Gosched(); closed.Load() {
				t.Error("Deliver ran after Close")
			}
		}})
		eventually(t, "frames flow", func() bool {
			for range 1000 {
				from.Send(listener.Addr().String(), nil)
			}
			return delivered.Load()
		})
		must(t, to.Close())
		closed.Store(true)
	}
}

func TestCloseReturnsDespiteABlockedDeliver(t *testing.T) {
	limits, listener := defaultLimits, listen(t, freePort)
	limits.closeGrace = 10 * time.Millisecond
	var calls atomic.Int32
	release := make(chan struct{})
	e := start(Config{Listener: listener, Deliver: func([]byte) { calls.Add(1); <-release }}, limits)
	e.Send(listener.Addr().String(), nil)
	e.Send(listener.Addr().String(), nil)
	eventually(t, "Deliver is called", func() bool { return calls.Load() > 0 })
	if e.Close() == nil {
		t.Error("Close did not report the blocked call")
	}
	close(release)
	if e.goroutines.Wait(); calls.Load() != 1 {
		t.Error("Deliver was called after Close")
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	near, far := listen(b, freePort), listen(b, freePort)
	nearAddr, farAddr, back := near.Addr().String(), far.Addr().String(), make(chan []byte, 1)
	sender := Start(Config{Listener: near, Deliver: func(frame []byte) { back <- frame }})
	defer sender.Close()
	replies := Start(Config{})
	defer replies.Close()
	defer Start(Config{Listener: far, Deliver: func(frame []byte) { replies.Send(nearAddr, frame) }}).Close()
	frame := make([]byte, 128)
	b.ReportAllocs()
	for b.Loop() {
		sender.Send(farAddr, frame)
		frame = <-back
	}
}

func TestAHangUpFollowsItsLastFrame(t *testing.T) {
	events, listener := make(chan string, 3), listen(t, freePort)
	to := Start(Config{
		Listener: listener,
		Deliver:  func(frame []byte) { events <- string(frame) },
		HungUp:   func(last []byte) { events <- "hung up after " + string(last) },
	})
	defer to.Close()
	from := Start(Config{})
	from.Send(listener.Addr().String(), []byte("a"))
	from.Send(listener.Addr().String(), []byte("b"))
	got := <-events + <-events
	must(t, from.Close())
	if got += <-events; got != "abhung up after b" {
		t.Errorf("got %q", got)
	}
}
