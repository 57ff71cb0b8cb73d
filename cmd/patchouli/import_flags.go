package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/patchouli/patchouli/internal/tool/importer"
)

const sourcePasswordVariable = "PATCHOULI_FROM_PASSWORD"

// sourceFlags say where an import reads.
type sourceFlags struct {
	From             sourceURL   `xor:"source" required:"" placeholder:"ADDR" help:"A running Redis, Valkey or Patchouli, or any node of a Redis Cluster: HOST:PORT, or rediss://HOST:PORT for TLS."`
	RDB              rawName     `xor:"source" required:"" name:"rdb" placeholder:"FILE" help:"An RDB file, in place of --from."`
	FromUser         string      `placeholder:"NAME" help:"The user at the source."`
	FromPasswordFile secretFile  `placeholder:"FILE" help:"A file with the source's password. Default: the value of PATCHOULI_FROM_PASSWORD."`
	FromCA           authorities `placeholder:"FILE" help:"Use TLS with the source, and trust the certificates in this PEM file."`
	FromCert         localPath   `and:"pair" placeholder:"FILE" help:"Use TLS with the source, and show it this certificate."`
	FromKey          localPath   `and:"pair" placeholder:"FILE" help:"The key of that certificate."`
}

func (f *sourceFlags) server() (importer.Server, error) {
	server := importer.Server{
		Addr: f.From.addr.String(), User: f.FromUser, TLS: f.FromCA.tls,
		Password: cmp.Or(string(f.FromPasswordFile), os.Getenv(sourcePasswordVariable)),
	}
	if server.User != "" && server.Password == "" {
		return server, fmt.Errorf("--from-user needs --from-password-file or %s", sourcePasswordVariable)
	}
	if f.From.tls || f.FromCert != "" {
		server.TLS = cmp.Or(server.TLS, &tls.Config{})
	}
	if f.FromCert != "" {
		pair, err := tls.LoadX509KeyPair(string(f.FromCert), string(f.FromKey))
		if err != nil {
			return server, fmt.Errorf("--from-cert and --from-key: %w", err)
		}
		server.TLS.Certificates = []tls.Certificate{pair}
	}
	return server, nil
}

type sourceURL struct {
	addr address
	tls  bool
}

func (u *sourceURL) UnmarshalText(text []byte) error {
	hostPort := string(text)
	if strings.Contains(hostPort, "@") {
		return fmt.Errorf("an address takes no user or password; see --from-user, --from-password-file and %s", sourcePasswordVariable)
	}
	if scheme, rest, isURL := strings.Cut(hostPort, "://"); isURL {
		if u.tls = scheme == "rediss" || scheme == "valkeys"; !u.tls && scheme != "redis" && scheme != "valkey" {
			return fmt.Errorf("%q is not a redis:// or rediss:// URL; for a Patchouli, give its --resp address", text)
		}
		hostPort = strings.TrimSuffix(rest, "/")
	}
	if strings.Contains(hostPort, "/") {
		return errors.New("an address takes no path; choose databases with --db, or a file with --rdb")
	}
	return u.addr.UnmarshalText([]byte(hostPort))
}

// prefixes gathers a flag that may be repeated. Each is taken whole, commas and all.
type prefixes []string

func (p *prefixes) Decode(ctx *kong.DecodeContext) error {
	var prefix rawName
	err := prefix.Decode(ctx)
	// Taken as text, a pattern would match nothing: --mirror would delete what it was to exclude.
	if strings.HasSuffix(string(prefix), "*") {
		return fmt.Errorf("%q looks like a pattern; give a prefix, without the *", prefix)
	}
	*p = append(*p, string(prefix))
	return err
}

// A databaseMap gathers flags written DB or DB=NAMESPACE.
type databaseMap map[string]string

func (m *databaseMap) Decode(ctx *kong.DecodeContext) error {
	var text rawName
	if err := text.Decode(ctx); err != nil {
		return err
	}
	db, namespace, mapped := strings.Cut(string(text), "=")
	if !mapped {
		namespace = db
	}
	if db == "" || namespace == "" {
		return fmt.Errorf("%q is neither DB nor DB=NAMESPACE", text)
	}
	if _, repeated := (*m)[db]; repeated {
		return fmt.Errorf("database %q is named twice", db)
	}
	if *m == nil {
		*m = databaseMap{}
	}
	(*m)[db] = namespace
	return nil
}
