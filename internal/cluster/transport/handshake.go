package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// The dialler sends a greeting, the magic and one byte, and the listener answers with
// its own. The byte holds the version, and tlsFollows if the sender uses TLS. Nothing is
// negotiated: greetings that differ end the connection, and are in the clear only so
// that both ends can say why.
//
// After a TLS handshake the listener sends a first pulse at once. In TLS 1.3 a dialler
// has no other way to learn that its certificate was accepted.
const (
	magic           = "\x00patchouli"
	protocolVersion = 1
	tlsFollows      = 0x80
)

// A mismatch is a failure that will recur until one of the two ends is set up otherwise.
type mismatch struct{ error }

func (m mismatch) Unwrap() error { return m.error }

var (
	errStranger = errors.New("it does not speak Patchouli's peer protocol")
	errPlain    = errors.New("it has no peer secret or certificate, and this node requires one")
	errSecured  = errors.New("it requires a peer secret or certificate, and this node has none")
	errRejected = errors.New("it does not accept this node's peer secret or certificate")
)

// greet is the dialler's half of the handshake. It returns the connection for frames.
func (t *Transport) greet(raw net.Conn, addr string) (net.Conn, error) {
	if err := raw.SetDeadline(time.Now().Add(t.limits.connect)); err != nil {
		return nil, err
	}
	if err := t.writeGreeting(raw); err != nil {
		return nil, err
	}
	terms, err := readGreeting(raw)
	if err != nil {
		return nil, err
	}
	if err := t.checkTerms(terms); err != nil || t.config.TLS == nil {
		return raw, err
	}
	config := t.config.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr) // it has been dialled, so it splits
	}
	conn := tls.Client(raw, config)
	var pulse [1]byte
	_, err = io.ReadFull(conn, pulse[:]) // the first read shakes hands
	return conn, explainTLS(err)
}

// admit is the listener's half.
func (t *Transport) admit(raw net.Conn) (net.Conn, error) {
	if err := raw.SetDeadline(time.Now().Add(t.limits.connect)); err != nil {
		return nil, err
	}
	terms, err := readGreeting(raw)
	if err != nil {
		return nil, err
	}
	if err := t.writeGreeting(raw); err != nil {
		return nil, err
	}
	if err := t.checkTerms(terms); err != nil {
		return nil, err
	}
	conn := raw
	if t.config.TLS != nil {
		conn = tls.Server(raw, t.config.TLS)
		if err := writePulse(conn); err != nil { // the first write shakes hands
			return nil, explainTLS(err)
		}
	}
	return conn, raw.SetDeadline(time.Time{})
}

func (t *Transport) writeGreeting(conn net.Conn) error {
	terms := byte(protocolVersion)
	if t.config.TLS != nil {
		terms |= tlsFollows
	}
	_, err := conn.Write(append([]byte(magic), terms))
	return err
}

// readGreeting gives up at the first wrong byte, since a stranger may send less
// than a greeting and then wait for an answer.
func readGreeting(conn net.Conn) (terms byte, err error) {
	var greeting [len(magic) + 1]byte
	for have := 0; have < len(greeting); {
		n, err := conn.Read(greeting[have:])
		have += n
		if !strings.HasPrefix(magic, string(greeting[:min(have, len(magic))])) {
			return 0, mismatch{errStranger}
		}
		if err != nil {
			return 0, fmt.Errorf("handshake: %w", err)
		}
	}
	return greeting[len(magic)], nil
}

func (t *Transport) checkTerms(terms byte) error {
	switch version, secured := terms&^tlsFollows, terms&tlsFollows != 0; {
	case version != protocolVersion:
		return mismatch{fmt.Errorf("it speaks version %d of the peer protocol, and this build only %d", version, protocolVersion)}
	case !secured && t.config.TLS != nil:
		return mismatch{errPlain}
	case secured && t.config.TLS == nil:
		return mismatch{errSecured}
	default:
		return nil
	}
}

// explainTLS tells a refusal by either end from a failure of the network.
func explainTLS(err error) error {
	network, ofNetwork := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return nil
	case ofNetwork && network.Op == "remote error": // how crypto/tls reports an alert
		return mismatch{fmt.Errorf("%w: %w", errRejected, err)}
	case ofNetwork || isHangUp(err):
		return fmt.Errorf("TLS handshake: %w", err)
	default:
		return mismatch{fmt.Errorf("TLS handshake: %w", err)}
	}
}
