package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/patchouli/patchouli/internal/tool/config"
)

func loadFile(flag string, path localPath) ([]byte, error) {
	text, err := config.ReadText(string(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return text, nil
}

// loadSecret returns "" only for a flag that is not set.
func loadSecret(flag string, path localPath) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := loadFile(flag, path)
	secret := strings.TrimRight(string(text), "\r\n")
	if err == nil && secret == "" {
		err = fmt.Errorf("%s: the file is empty", flag)
	}
	return secret, err
}

// loadKeyPair reads the files of the flags that begin with the prefix.
func loadKeyPair(prefix string, certificate, key localPath) (tls.Certificate, error) {
	certificatePEM, err := loadFile(prefix+"-cert", certificate)
	if err != nil {
		return tls.Certificate{}, err
	}
	keyPEM, err := loadFile(prefix+"-key", key)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(certificatePEM, keyPEM)
	if err != nil {
		return pair, fmt.Errorf("%s-cert and %[1]s-key: %w", prefix, err)
	}
	return pair, nil
}

func (f *serveFlags) loadDoorTLS() (*tls.Config, error) {
	if f.TLSCert == "" {
		return nil, nil
	}
	pair, err := loadKeyPair("--tls", f.TLSCert, f.TLSKey)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}}, nil
}

func (f *serveFlags) loadPeerTLS() (*tls.Config, error) {
	if f.PeerCert == "" {
		return nil, nil
	}
	pair, err := loadKeyPair("--peer", f.PeerCert, f.PeerKey)
	if err != nil {
		return nil, err
	}
	authoritiesPEM, err := loadFile("--peer-ca", f.PeerCA)
	if err != nil {
		return nil, err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(authoritiesPEM) {
		return nil, errors.New("--peer-ca: the file holds no certificate in PEM")
	}
	if err := verifyAsPeer(pair, authorities); err != nil {
		return nil, fmt.Errorf("--peer-cert must be valid under --peer-ca, for both a server and a client: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: authorities}, nil
}

// verifyAsPeer does now what the other nodes would, but for checking the host.
func verifyAsPeer(pair tls.Certificate, authorities *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: authorities, Intermediates: x509.NewCertPool()}
	for _, der := range pair.Certificate[1:] {
		intermediate, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		options.Intermediates.AddCert(intermediate)
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		if _, err := pair.Leaf.Verify(options); err != nil {
			return err
		}
	}
	return nil
}
