// Package fleet is the register of other clusters, and asks them how they are.
package fleet

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"

	"github.com/patchouli/patchouli/internal/cluster/registry"
)

// These keep the document within its limit.
const (
	maxClusters  = 50
	maxAddrSize  = 260
	maxTokenSize = 1024
	maxCASize    = 8 << 10
)

// Document holds the Register in the registry.
const Document = registry.Document[Register]("clusters")

// A Register is the other clusters, by name.
type Register map[string]Cluster

// A Cluster is how to reach one.
type Cluster struct {
	// Addr is the host and port of an HTTP door.
	Addr string `json:"addr"`
	// Token is a secret. It goes to Addr, and nowhere else.
	Token string `json:"token,omitempty"`
	TLS   bool   `json:"tls,omitempty"`
	// CA is the authorities in PEM, or empty for the system's.
	CA string `json:"ca,omitempty"`
}

var (
	validName  = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)
	validToken = regexp.MustCompile(`^[!-~]*$`)
)

// Validate says why a cluster cannot be registered under a name.
func (c Cluster) Validate(name string) error {
	switch {
	case !validName.MatchString(name):
		return fmt.Errorf("the name %.80q is not 1 to 63 lower-case letters, digits, dashes and underscores, with a letter or digit first", name)
	case !isHostAndPort(c.Addr): // not quoted, as it may be a URL with a password
		return errors.New("the address is not a host and a port from 1 to 65535, as in 10.0.0.1:7379")
	case len(c.Token) > maxTokenSize || !validToken.MatchString(c.Token):
		return fmt.Errorf("the token is not up to %d printable ASCII characters without spaces", maxTokenSize)
	case c.CA != "" && !c.TLS:
		return errors.New("there are authorities to trust, but TLS is off")
	case len(c.CA) > maxCASize:
		return fmt.Errorf("the authorities take more than %d bytes", maxCASize)
	case c.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(c.CA)):
		return errors.New("the authorities hold no certificate in PEM")
	default:
		return nil
	}
}

func isHostAndPort(addr string) bool {
	host, port, _ := net.SplitHostPort(addr)
	number, _ := strconv.Atoi(port)
	u, err := url.Parse("http://" + addr)
	return len(addr) <= maxAddrSize && host != "" && 0 < number && number < 1<<16 && err == nil && u.Host == addr
}

// Put replaces all that is known of a cluster, so a token never follows a name to a new address.
func (r *Register) Put(name string, c Cluster) error {
	if _, exists := (*r)[name]; !exists && len(*r) >= maxClusters {
		return fmt.Errorf("at most %d clusters can be registered", maxClusters)
	}
	if *r == nil {
		*r = Register{}
	}
	(*r)[name] = c
	return nil
}

// Delete forgets a cluster.
func (r *Register) Delete(name string) error {
	if _, exists := (*r)[name]; !exists {
		return fmt.Errorf("no cluster is registered as %.80q", name)
	}
	delete(*r, name)
	return nil
}

func (c Cluster) tlsConfig() *tls.Config {
	cfg := new(tls.Config)
	if c.CA != "" {
		cfg.RootCAs = x509.NewCertPool()
		cfg.RootCAs.AppendCertsFromPEM([]byte(c.CA))
	}
	return cfg
}
