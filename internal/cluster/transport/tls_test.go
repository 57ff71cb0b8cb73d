package transport

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchouli/patchouli/internal/verify/peertest"
)

func trusting(ca *peertest.Authority, own ...tls.Certificate) *tls.Config {
	return &tls.Config{Certificates: own, RootCAs: ca.Pool(), ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert}
}

func TestFramesOverTLS(t *testing.T) {
	ca := peertest.NewAuthority(t)
	from, to := newEndpointWith(t, trusting(ca, ca.Issue()), freePort), newEndpointWith(t, trusting(ca, ca.Issue()), freePort)
	data := bytes.Repeat([]byte("0123456789a"), firstAllocation/10)
	sizes := []int{0, 1, recordSize - frameHeaderSize, recordSize, 7, len(data), 0}
	for _, size := range sizes {
		from.Send(to.addr, data[:size])
	}
	for _, size := range sizes {
		if got := to.next(); !bytes.Equal(got, data[:size]) {
			t.Fatalf("a frame of %d bytes differs from the %d sent", len(got), size)
		}
	}
}

func TestBothEndsLogAMismatch(t *testing.T) {
	ca, other := peertest.NewAuthority(t), peertest.NewAuthority(t)
	member, rejected := trusting(ca, ca.Issue()), errRejected.Error()
	for name, test := range map[string]struct {
		dialler, listener       *tls.Config
		diallerLog, listenerLog string
		host                    string
	}{
		"plain dialler":             {nil, member, errSecured.Error(), errPlain.Error(), "127.0.0.1"},
		"plain listener":            {member, nil, errPlain.Error(), errSecured.Error(), "127.0.0.1"},
		"dialler of another CA":     {trusting(ca, other.Issue()), member, rejected, "unknown authority", "127.0.0.1"},
		"listener of another CA":    {member, trusting(ca, other.Issue()), "unknown authority", rejected, "127.0.0.1"},
		"no certificate":            {trusting(ca), member, rejected, "didn't provide a certificate", "127.0.0.1"},
		"certificate for a server":  {trusting(ca, ca.Issue(x509.ExtKeyUsageServerAuth)), member, rejected, "key usage", "127.0.0.1"},
		"certificate for elsewhere": {member, member, "match localhost", rejected, "localhost"},
	} {
		t.Run(name, func(t *testing.T) {
			from, to := newEndpointWith(t, test.dialler, freePort), newEndpointWith(t, test.listener, freePort)
			from.Send(strings.Replace(to.addr, "127.0.0.1", test.host, 1), []byte("frame"))
			from.awaitLog(test.diallerLog)
			to.awaitLog(test.listenerLog)
		})
	}
}

func TestAMismatchIsLoggedOnceThoughThePeerWasDownBefore(t *testing.T) {
	ca := peertest.NewAuthority(t)
	from, down := newEndpoint(t, freePort), newEndpoint(t, freePort)
	must(t, down.Close())
	from.Send(down.addr, nil)
	from.awaitLog("unreachable")

	secured := newEndpointWith(t, trusting(ca, ca.Issue()), down.addr)
	eventually(t, "it has been refused several times", func() bool {
		from.Send(secured.addr, nil)
		secured.refusals.mu.Lock()
		defer secured.refusals.mu.Unlock()
		return secured.refusals.skipped >= 3
	})
	if n := from.timesLogged(errSecured.Error()); n != 1 {
		t.Errorf("the mismatch was logged %d times", n)
	}
}

func TestAHandshakeThatStallsIsCutOff(t *testing.T) {
	ca := peertest.NewAuthority(t)
	const securedGreeting = magic + "\x81"
	from, to := newEndpointWith(t, trusting(ca, ca.Issue()), freePort, impatient), newEndpointWith(t, trusting(ca, ca.Issue()), freePort, impatient)
	awaitHangUp(t, to.dial(securedGreeting))
	to.awaitLog("timeout")
	awaitHangUp(t, acceptBare(t, from, securedGreeting))
	from.awaitLog("timeout")
}

func TestAHangUpIsNoticedThroughTLS(t *testing.T) {
	ca := peertest.NewAuthority(t)
	events, listener := make(chan string, 2), listen(t, freePort)
	defer Start(Config{
		Listener: listener,
		TLS:      trusting(ca, ca.Issue()),
		Deliver:  func(frame []byte) { events <- string(frame) },
		HungUp:   func(last []byte) { events <- ", hung up after " + string(last) },
	}).Close()
	from := Start(Config{TLS: trusting(ca, ca.Issue())})
	from.Send(listener.Addr().String(), []byte("a"))
	got := <-events
	must(t, from.Close())
	if got += <-events; got != "a, hung up after a" {
		t.Errorf("got %q", got)
	}
}

// A slowLink takes its time over each write, and counts them.
type slowLink struct {
	net.Conn
	delay  time.Duration
	writes int
}

func (l *slowLink) Write(p []byte) (int, error) {
	l.writes++
	time.Sleep(l.delay)
	return l.Conn.Write(p)
}

func TestRecordsAreFilledAndEachHasItsOwnDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := peertest.NewAuthority(t)
		config := trusting(ca, ca.Issue())
		config.ServerName, config.DynamicRecordSizingDisabled, config.SessionTicketsDisabled = "127.0.0.1", true, true
		near, far := net.Pipe()
		link := &slowLink{Conn: near}
		conn := tls.Client(link, config)

		const records = 10
		frames := append(slices.Repeat([][]byte{[]byte("8 bytes.")}, recordSize/16), make([]byte, (records-1)*recordSize-frameHeaderSize))
		go func() { _, _ = io.CopyN(io.Discard, tls.Server(far, config), records*recordSize) }()
		must(t, conn.Handshake())
		link.delay, link.writes = 700*time.Millisecond, 0
		w := newRecordWriter(conn, time.Second)
		if must(t, w.write(frames)); link.writes != records {
			t.Errorf("%d records were written, want %d", link.writes, records)
		}
		if err := w.write(frames); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("with no reader: %v", err)
		}
	})
}
