// Package peertest issues the certificates by which nodes know each other in tests.
package peertest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"testing"
	"time"
)

// An Authority is the certificate authority of one cluster.
type Authority struct {
	t    testing.TB
	root tls.Certificate
}

// NewAuthority returns one with a key of its own.
func NewAuthority(t testing.TB) *Authority {
	a := &Authority{t: t}
	a.root = a.sign(&x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true})
	return a
}

// Certificate returns the authority's own.
func (a *Authority) Certificate() *x509.Certificate { return a.root.Leaf }

// Pool returns a pool that trusts this authority alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.root.Leaf)
	return pool
}

// Issue returns a certificate for 127.0.0.1. With no usage given, it is good for any.
func (a *Authority) Issue(usage ...x509.ExtKeyUsage) tls.Certificate {
	return a.sign(&x509.Certificate{Subject: pkix.Name{CommonName: "node"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: usage})
}

// sign has the first certificate sign itself.
func (a *Authority) sign(template *x509.Certificate) tls.Certificate {
	public, key, err := ed25519.GenerateKey(nil)
	a.must(err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	signer := a.root
	if signer.Leaf == nil {
		signer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, public, signer.PrivateKey)
	a.must(err)
	leaf, err := x509.ParseCertificate(der)
	a.must(err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func (a *Authority) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}
