package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/patchouli/patchouli/internal/tool/config"
	"github.com/patchouli/patchouli/internal/verify/peertest"
	"github.com/patchouli/patchouli/server"
)

const (
	configurationPage = "../../docs/configuration.md"
	// hidden is in every secret, and must be in no output.
	hidden = "Zk3v9QeT1xWb7LmC"
)

var rewriteReference = flag.Bool("reference", false, "rewrite the table in docs/configuration.md")

func saveFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func saveKeyPair(t *testing.T, name string, pair tls.Certificate) {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	saveFile(t, name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw})))
	saveFile(t, name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

// amongCredentials moves to a new folder that holds good and bad credentials, and clears
// the variables.
func amongCredentials(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "PATCHOULI_") {
			t.Setenv(name, "") // to be restored
			os.Unsetenv(name)
		}
	}
	ca := peertest.NewAuthority(t)
	saveFile(t, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Certificate().Raw})))
	saveKeyPair(t, "node", ca.Issue())
	saveKeyPair(t, "server", ca.Issue(x509.ExtKeyUsageServerAuth))
	saveKeyPair(t, "foreign", peertest.NewAuthority(t).Issue())
	saveFile(t, "peer.secret", hidden+hidden+"\n")
	saveFile(t, "admin.password", "\ufeff "+hidden+" \r\n")
	saveFile(t, "short", "pw")
	saveFile(t, "blank", "\n")
}

func checkConfig(line string) output {
	command, err := newParser(new(commandLine)).Parse(strings.Fields("config check " + line))
	var results, notes strings.Builder
	if err == nil {
		err = command.Run(&console{results: &results, notes: &notes})
	}
	return output{results.String(), notes.String(), err}
}

func loadConfig(t *testing.T, line string) instanceConfig {
	t.Helper()
	cli, err := parse(strings.Fields("serve " + line)...)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := cli.Serve.Flags.load()
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestSettingsReachTheNodeAndItsDoors(t *testing.T) {
	amongCredentials(t)
	c := loadConfig(t, "--name a --data d --peer-secret-file peer.secret --insecure --resp 1 --http 2 --advertise-http h:3 --require-auth --reset-admin "+
		"--admin-password-file admin.password --tls-cert server.crt --tls-key server.key --dump-dir dumps --request-timeout 2s --max-connections 5 "+
		"--resp-cluster --advertise-resp h:4")
	if c.node.PeerSecret != hidden+hidden || !c.node.Insecure || len(c.doors.TLS.Certificates) != 1 {
		t.Errorf("got %+v", c)
	}
	want := server.Config{
		RESP: "127.0.0.1:1", HTTP: "127.0.0.1:2", AdvertiseHTTP: "h:3", RequestTimeout: 2 * time.Second, MaxConnections: 5,
		AdminPassword: " " + hidden + " ", ResetAdmin: true, RequireAuth: true, Insecure: true, DumpDir: "dumps",
		RESPCluster: true, AdvertiseRESP: "h:4",
	}
	if c.doors.TLS = nil; !cmp.Equal(want, c.doors) {
		t.Error(cmp.Diff(want, c.doors))
	}

	peer := loadConfig(t, "--name a --data d --peer-cert node.crt --peer-key node.key --peer-ca ca.crt").node.PeerTLS
	if _, err := peer.Certificates[0].Leaf.Verify(x509.VerifyOptions{Roots: peer.RootCAs}); err != nil {
		t.Error(err)
	}
}

func TestConfigCheckNamesWhatIsWrongAndWhere(t *testing.T) {
	amongCredentials(t)
	certified := func(name string) string {
		return fmt.Sprintf("peer-cert: %s.crt\npeer-key: %[1]s.key\npeer-ca: ca.crt", name)
	}
	for settings, want := range map[string]string{
		"replicas: 2":                             "--replicas: a shard has 1, 3 or 5 replicas, not 2 (--replicas is from a.yaml:1)",
		"memory-budget: 200":                      "--memory-budget: a memory budget is at least 1 MiB, not 200 bytes (--memory-budget is from a.yaml:1)",
		"shards: 2000":                            "not 2000 (--shards is from a.yaml:1)",
		"zone: a b":                               "(--zone is from a.yaml:1)",
		"cluster: [a=1, b/c=2]":                   `--cluster: node name "b/c"`,
		"cluster:\n- a=1\n- b=1":                  `a.yaml:3: cluster: "a" and "b" have the same address`,
		"peer-secret-file: s\npeer-ca: ca.crt":    "(--peer-secret-file is from a.yaml:1, --peer-ca is from a.yaml:2)",
		"peer: 0.0.0.0:1\nadvertise: 1":           "give --peer-secret-file or --peer-cert, or else --insecure (--peer is from a.yaml:1)",
		"cluster: a=192.0.2.1:1":                  "or else --insecure (--cluster is from a.yaml:1)",
		"resp: 0.0.0.0:1":                         "or else --insecure (--resp is from a.yaml:1)",
		"resp: 1\nhttp: 0.0.0.0:2":                "or else --insecure (--http is from a.yaml:2)",
		"admin-password-file: short":              "(--admin-password-file is from a.yaml:1)",
		"peer-secret: " + hidden:                  `did you mean "peer-secret-file"?`,
		"peer-secret-file: " + hidden:             "--peer-secret-file: the file cannot be read",
		"peer-secret-file: admin.password":        "at least 32 characters (--peer-secret-file is from a.yaml:1)",
		"admin-password-file: blank":              "--admin-password-file: the file is empty",
		"tls-cert: node.crt\ntls-key: server.key": "--tls-cert and --tls-key: tls: private key does not match",
		certified("foreign"):                      "unknown authority",
		certified("server"):                       "for both a server and a client: x509: certificate specifies an incompatible key usage",

		"peer-cert: node.crt\npeer-key: node.key\npeer-ca: node.key": "--peer-ca: the file holds no certificate",
	} {
		saveFile(t, "a.yaml", settings)
		got := checkConfig("--name a --data d --config a.yaml")
		if got.err == nil || !strings.Contains(got.err.Error(), want) || strings.Contains(got.err.Error(), hidden) || got.results != "" {
			t.Errorf("%q: got %+v, want the error %q", settings, got, want)
		}
	}
}

func TestConfigCheckTouchesNothingAndShowsNoSecret(t *testing.T) {
	amongCredentials(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	t.Setenv("PATCHOULI_PEER_SECRET", hidden)
	t.Setenv("PATCHOULI_PASSWORD", hidden)
	got := checkConfig(fmt.Sprintf("--name a --data d --dump-dir d --peer %s --resp %[1]s --peer-secret-file peer.secret --admin-password-file admin.password", taken.Addr()))
	const warning = `warning: the variable "PATCHOULI_PEER_SECRET" is not a setting; did you mean "PATCHOULI_PEER_SECRET_FILE"?` + "\n"
	if got.err != nil || got.notes != warning || !strings.Contains(got.results, "admin.password") || strings.Contains(got.results, hidden) {
		t.Errorf("got %+v", got)
	}
	if _, err := os.Stat("d"); err == nil {
		t.Error("a folder was made")
	}
}

func readConfigurationPage(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile(configurationPage)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestTheDocumentedFilesAgreeAndCheckAsShown(t *testing.T) {
	page := readConfigurationPage(t)
	example := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(page)[1]
	}
	amongCredentials(t)
	saveFile(t, "node.yaml", example("yaml"))
	saveFile(t, "node.xml", example("xml"))
	t.Setenv("PATCHOULI_NAME", "a")

	yaml, xml := loadConfig(t, "--config node.yaml"), loadConfig(t, "--config node.xml")
	yaml.node.Logger, xml.node.Logger = nil, nil
	if diff := cmp.Diff(yaml, xml, cmp.AllowUnexported(instanceConfig{})); diff != "" {
		t.Error(diff)
	}
	const flags = "--config node.yaml --zone east"
	got := checkConfig(flags)
	if diff := cmp.Diff(example("console"), "$ PATCHOULI_NAME=a patchouli config check "+flags+"\n"+got.results); diff != "" {
		t.Error(got.err, diff)
	}
}

func TestTheReferenceIsCurrent(t *testing.T) {
	cli := new(commandLine)
	command, err := newParser(cli).Parse(strings.Fields("serve --name a --data d"))
	if err != nil {
		t.Fatal(err)
	}
	const heading = "| Flag | Variable | Default | Meaning |\n| --- | --- | --- | --- |\n"
	flagName := regexp.MustCompile(`--[a-z-]+`)
	var table strings.Builder
	for _, f := range command.Selected().Flags {
		byDefault := ""
		if f.Required {
			byDefault = "required"
		} else if f.HasDefault {
			byDefault = "`" + f.Default + "`"
		}
		usage := strings.TrimSpace("--" + f.Name + " " + f.PlaceHolder)
		fmt.Fprintf(&table, "| `%s` | `%s` | %s | %s |\n", usage, config.Variable(f), byDefault, flagName.ReplaceAllString(f.Help, "`$0`"))
	}

	page := readConfigurationPage(t)
	before, _, _ := strings.Cut(page, heading)
	current := before + heading + table.String()
	if *rewriteReference {
		saveFile(t, configurationPage, current)
	} else if diff := cmp.Diff(page, current); diff != "" {
		t.Errorf("the page differs (-file +now); if that is right, run go test ./cmd/patchouli -reference\n%s", diff)
	}
}
