package node

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"unicode/utf8"
)

const (
	minPeerSecret = 32 // characters
	// peerKeyPurpose is part of the protocol: nodes that differ in it refuse each other.
	peerKeyPurpose = "patchouli peer key 1"
)

var errOtherSecret = errors.New("it does not have this node's peer secret")

// peerSecurity returns the settings for both ends of a connection between nodes, or nil
// if those are plain.
func (c Config) peerSecurity() (config *tls.Config, err error) {
	switch {
	case c.PeerSecret != "" && c.PeerTLS != nil:
		return nil, errors.New("nodes know each other by a peer secret or by certificates, not both")
	case c.PeerSecret != "":
		config, err = tlsFromSecret(c.PeerSecret)
	case c.PeerTLS != nil:
		config, err = mutualTLS(c.PeerTLS)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	config.MinVersion = tls.VersionTLS13
	config.SessionTicketsDisabled = true      // so that every connection proves its key
	config.DynamicRecordSizingDisabled = true // a frame is of no use until it is whole
	return config, nil
}

// tlsFromSecret gives every holder of the secret the same key. TLS has each end prove
// that it holds the key of its certificate, so all that is left is to compare that key
// with our own. The certificate's names and dates mean nothing, and no clock is asked.
func tlsFromSecret(secret string) (*tls.Config, error) {
	if utf8.RuneCountInString(secret) < minPeerSecret {
		return nil, fmt.Errorf("the peer secret must have at least %d characters", minPeerSecret)
	}
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, peerKeyPurpose, ed25519.SeedSize)
	if err != nil {
		return nil, fmt.Errorf("deriving the peer key: %w", err)
	}
	key := ed25519.NewKeyFromSeed(seed)
	public := key.Public().(ed25519.PublicKey)
	blank := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, public, key)
	if err != nil {
		return nil, fmt.Errorf("making the peer certificate: %w", err)
	}
	return &tls.Config{
		Certificates:       []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // there is no chain to verify
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errOtherSecret
			}
			return nil
		},
	}, nil
}

// mutualTLS returns a copy that admits only what the given authorities have signed.
func mutualTLS(given *tls.Config) (*tls.Config, error) {
	switch {
	case len(given.Certificates) == 0 && (given.GetCertificate == nil || given.GetClientCertificate == nil):
		return nil, errors.New("PeerTLS needs a certificate, both to dial and to listen with")
	case given.RootCAs == nil && given.ClientCAs == nil:
		return nil, errors.New("PeerTLS needs RootCAs or ClientCAs, or any public authority could admit a node")
	case given.InsecureSkipVerify || given.GetConfigForClient != nil:
		return nil, errors.New("PeerTLS cannot have InsecureSkipVerify or GetConfigForClient, which could let a node in unverified")
	case given.MaxVersion != 0 && given.MaxVersion < tls.VersionTLS13:
		return nil, errors.New("PeerTLS must allow TLS 1.3")
	}
	config := given.Clone()
	config.RootCAs, config.ClientCAs = cmp.Or(given.RootCAs, given.ClientCAs), cmp.Or(given.ClientCAs, given.RootCAs)
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config, nil
}
