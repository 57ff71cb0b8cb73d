package node

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
	"time"
)

func securedBy(t *testing.T, secret string) *tls.Config {
	t.Helper()
	config, err := Config{PeerSecret: secret}.peerSecurity()
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// shakeHands returns what each end makes of the other.
func shakeHands(t *testing.T, dialler, listener *tls.Config) (dialled, accepted error) {
	t.Helper()
	port, err := tls.Listen("tcp", "127.0.0.1:0", listener)
	if err != nil {
		t.Fatal(err)
	}
	defer port.Close()
	near, err := net.Dial("tcp", port.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer near.Close()
	far, err := port.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer far.Close()
	verdict := make(chan error)
	go func() { verdict <- far.(*tls.Conn).Handshake() }()
	return tls.Client(near, dialler).Handshake(), <-verdict
}

const someSecret = "0123456789abcdefghijklmnopqrstuv"

func TestASecretHoldsUnderAnyClocks(t *testing.T) {
	early, late := securedBy(t, someSecret), securedBy(t, someSecret)
	early.Time = func() time.Time { return time.Unix(0, 0) }
	late.Time = func() time.Time { return time.Unix(1<<35, 0) }
	if err := errors.Join(shakeHands(t, early, late)); err != nil {
		t.Fatal(err)
	}
}

// The other end checks nothing itself, so that only the member can be the one to refuse.
func TestEachEndRequiresProofOfTheSecret(t *testing.T) {
	member := securedBy(t, someSecret)
	otherSecret := securedBy(t, someSecret+"w").Certificates[0]
	for name, own := range map[string]tls.Certificate{
		"another secret":                  otherSecret,
		"the certificate without its key": {Certificate: member.Certificates[0].Certificate, PrivateKey: otherSecret.PrivateKey},
	} {
		stranger := &tls.Config{Certificates: []tls.Certificate{own}, InsecureSkipVerify: true}
		if _, err := shakeHands(t, stranger, member); err == nil {
			t.Errorf("a dialler with %s was accepted", name)
		}
		if err, _ := shakeHands(t, member, stranger); err == nil {
			t.Errorf("a listener with %s was accepted", name)
		}
	}
	if _, err := shakeHands(t, &tls.Config{InsecureSkipVerify: true}, member); err == nil {
		t.Error("a dialler with no certificate was accepted")
	}
}
