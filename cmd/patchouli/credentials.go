package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/patchouli/patchouli/internal/tool/config"
)

// credentials are the flags that say who is calling, and whom to trust.
type credentials struct {
	User         string      `env:"PATCHOULI_USER" placeholder:"NAME" help:"Who is calling, in a cluster that has users."`
	PasswordFile secretFile  `placeholder:"FILE" xor:"secret" help:"A file with the user's password. Default: the value of PATCHOULI_PASSWORD."`
	TokenFile    secretFile  `placeholder:"FILE" xor:"secret" help:"A file with a token, which needs no --user. Default: the value of PATCHOULI_TOKEN."`
	CA           authorities `env:"PATCHOULI_CA" placeholder:"FILE" help:"Use TLS, and trust the certificates in this PEM file."`
}

// secret returns a password or a token. The cluster tells which.
func (c *credentials) secret() string {
	password, token := os.Getenv("PATCHOULI_PASSWORD"), os.Getenv("PATCHOULI_TOKEN")
	if c.User == "" {
		return cmp.Or(string(c.PasswordFile), string(c.TokenFile), token, password)
	}
	return cmp.Or(string(c.PasswordFile), string(c.TokenFile), password, token)
}

// A secretFile is given as a path, and holds the file's one line.
type secretFile string

func (s *secretFile) UnmarshalText(path []byte) error {
	content, err := config.ReadText(string(path))
	if *s = secretFile(strings.TrimRight(string(content), "\r\n")); err == nil && *s == "" {
		return errors.New("the file is empty")
	}
	return err
}

// authorities is given as a path.
type authorities struct{ tls *tls.Config }

func (a *authorities) UnmarshalText(path []byte) error {
	content, err := config.ReadText(string(path))
	if err != nil {
		return err
	}
	if a.tls = (&tls.Config{RootCAs: x509.NewCertPool()}); !a.tls.RootCAs.AppendCertsFromPEM(content) {
		return fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return nil
}
