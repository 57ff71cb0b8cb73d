package main

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/tool/importer"
	"github.com/patchouli/patchouli/internal/verify/peertest"
	"github.com/patchouli/patchouli/internal/verify/valkeytest"
	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

func TestMalformedImportFlagsAreRefused(t *testing.T) {
	for flags, want := range map[string]string{
		"":                                   "--from=ADDR or --rdb=FILE",
		"--from 1 --rdb f":                   "can't be used together",
		"--rdb f --follow":                   "needs a running source",
		"--from 1 --follow --replace":        "can't be used together",
		"--from 1 --mirror --replace":        "can't be used together",
		"--from 1 --verify-only --no-verify": "can't be used together",
		"--from 1 --verify-only --follow":    "can't be used together",
		"--from redis://ann:hush@host:1":     "takes no user or password",
		"--from redis://host:1/3":            "--db",
		"--from http://host:1":               "--resp address",
		"--from 1 --db 1=":                   "DB=NAMESPACE",
		"--from 1 --db 1=a --db 1=b":         "named twice",
		"--from 1 --include=":                "empty",
		"--from 1 --exclude cache:*":         "give a prefix",
		"--from 1 --rate 0":                  "whole number",
		"--from 1 --from-cert f":             "must be used together",
	} {
		_, err := newParser(new(commandLine)).Parse(append([]string{"import", "--addr", "1"}, strings.Fields(flags)...))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}

func TestImportingOverTLSWithEachExitCode(t *testing.T) {
	must, dir := valkeytest.Must, t.TempDir()
	write := func(name string, content []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	writePEM := func(name, kind string, der []byte) string {
		return write(name, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	authority := peertest.NewAuthority(t)
	pair := authority.Issue()
	keyDER, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(t, err)
	ca, cert, key := writePEM("ca", "CERTIFICATE", authority.Certificate().Raw), writePEM("cert", "CERTIFICATE", pair.Certificate[0]), writePEM("key", "PRIVATE KEY", keyDER)
	port := valkeytest.FreePort(t)
	source := valkeytest.Start(t, "--tls-port", port, "--tls-ca-cert-file", ca, "--tls-cert-file", cert, "--tls-key-file", key)
	c := valkeytest.Dial(t, source.Addr, "0")
	must(t, c.Do(t.Context(), "ACL", "SETUSER", "ann", "on", ">secret", "~*", "+@all").Err())
	must(t, c.MSet(t.Context(), "a,b:1", "v", "b", "v", "c", "v").Err())
	must(t, c.Do(t.Context(), "XADD", "events\n", "*", "f", "v").Err())

	quiet := slog.New(slog.DiscardHandler)
	n, err := node.Start(node.Config{Dir: t.TempDir(), Logger: quiet})
	must(t, err)
	defer n.Close()
	target, err := server.Start(n, server.Config{HTTP: "0", Logger: quiet})
	must(t, err)
	defer target.Close()

	common := []string{"import", "--addr", target.HTTPAddr(), "--timeout", "1m", "--from", "rediss://127.0.0.1:" + port, "--from-user", "ann", "--from-cert", cert, "--from-key", key}
	good := "--from-ca " + ca + " --from-password-file " + write("right", []byte("secret\n"))
	for _, c := range []struct {
		flags           string
		code            int
		failure, output string
	}{
		{"--from-password-file " + write("right", []byte("secret\n")), exitFailure, "unknown authority", ""},
		{"--from-ca " + ca + " --from-password-file " + write("wrong", []byte("guess")), exitFailure, "WRONGPASS", ""},
		{good + " --db 99", exitFailure, `refused database "99"`, ""},
		{good + " --db 0=x --db 1=x", exitFailure, "cannot both go into", ""},
		{good + " --include a,b --include c", 0, "", "Wrote 2 keys and deleted 0. Compared 2 keys and found 0 differences.\n"},
		{good, exitFailure, "nothing was imported: the target already has keys", ""},
		{good + " --verify-only --exclude e", exitDifferent, "differ in 1 key", `Differs: "b" of database "0": the target lacks it.` + "\nCompared 3 keys and found 1 difference.\n"},
		{good + " --replace --no-verify", exitOmitted, "1 item could not", `Not carried: "events\n" of database "0": Patchouli lacks its type, stream.` + "\nWrote 1 key and deleted 0.\n"},
		{good + " --db 0=app --json", exitOmitted, "1 item could not", `{
  "read": 4,
  "written": 3,
  "deleted": 0,
  "verified": true,
  "omitted": [
    {
      "db": "0",
      "key": "events\n",
      "reason": "Patchouli lacks its type, stream"
    }
  ],
  "more_omitted": 0,
  "different": [],
  "more_different": 0
}
`},
	} {
		command, err := newParser(new(commandLine)).Parse(slices.Concat(common, strings.Fields(c.flags)))
		must(t, err)
		command.BindTo(t.Context(), (*context.Context)(nil))
		var results strings.Builder
		code, failure := 0, ""
		if err := command.Run(&console{results: &results, notes: new(strings.Builder)}); err != nil {
			coded, _ := errors.AsType[exitError](err)
			code, failure = max(coded.code, exitFailure), err.Error()
		}
		if code != c.code || !strings.Contains(failure, c.failure) || results.String() != c.output {
			t.Errorf("%s: exits with %d, %q, and prints:\n%s", c.flags, code, failure, &results)
		}
	}
}

func TestTheLagGrowsWhileNothingIsCopied(t *testing.T) {
	p := importer.Progress{Phase: importer.Following, Written: 1200, Deleted: 3, CurrentAt: time.Unix(100, 0)}
	if got, want := describeProgress(p, time.Unix(130, 5e8)), "Following: 30.5 s behind; 1,200 written, 3 deleted"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
