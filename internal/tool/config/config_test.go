package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

type command struct {
	Config  string
	Name    string `required:""`
	Data    string `path:""`
	Ports   []int  `list:""`
	MaxSize int    `default:"7"`
	Router  bool

	environment []string
	sources     *Sources
}

func (c *command) BeforeResolve(ctx *kong.Context) (err error) {
	c.sources, err = Resolve(ctx, c.environment)
	return err
}

// parse takes a line as for a shell: variables, then flags.
func parse(line string) (*command, error) {
	var cli struct {
		Run command `cmd:""`
	}
	args := []string{"run"}
	for word := range strings.FieldsSeq(line) {
		if strings.HasPrefix(word, "--") {
			args = append(args, word)
		} else {
			cli.Run.environment = append(cli.Run.environment, word)
		}
	}
	_, err := kong.Must(&cli).Parse(args)
	return &cli.Run, err
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestPrecedence(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "etc/a.yaml", "name: file\nrouter: true\ndata: ../var\nports: [1]\n")
	c, err := parse("PATCHOULI_CONFIG=etc/a.yaml PATCHOULI_NAME=variable PATCHOULI_PORTS=2,3 --name=flag --router=false")
	if err != nil {
		t.Fatal(err)
	}
	want := []Setting{
		{"config", "etc/a.yaml", "PATCHOULI_CONFIG"},
		{"name", "flag", "--name"},
		{"data", "var", "etc/a.yaml:3"},
		{"ports", "[2 3]", "PATCHOULI_PORTS"},
		{"max-size", "7", "default"},
		{"router", "false", "--router"},
	}
	if diff := cmp.Diff(want, c.sources.Effective()); diff != "" {
		t.Error(diff)
	}
	const clash = "--name, --data, --ports, --data and --max-size clash"
	if got := c.sources.Locate(errors.New(clash)).Error(); got != clash+" (--data is from etc/a.yaml:3, --ports is from PATCHOULI_PORTS)" {
		t.Error(got)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Chdir(t.TempDir())
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, text := range map[string]string{
		"list.yaml":  "name: 1e3\ndata: /café\nports:\n  - 1\n  - 2\nmax-size: 9\nrouter: true\n",
		"loose.YML":  "---\n# a comment\n\nNAME: '1e3'  \nData: >\n  /café\nports: 1,2\nmax_size: \"9\" # nine\nrouter: Yes\n---\n",
		"flow.yaml":  `{"name": "1e3", "data": "/café", "ports": [1, 2], "maxSize": 9, "router": true}`,
		"alias.yaml": "name: !!str 1e3\ndata: /café\nrouter: &one 1\nports: [*one, 2]\nmax-size: 9",
		"plain.xml": "<patchouli><name>1e3</name><ports>1</ports><data>/café</data><ports>2</ports>" +
			"<max-size>9</max-size><router>true</router></patchouli>",
		"loose.XML": `<?xml version="1.0" encoding="utf-16"?>` + "\n<!-- a comment -->\n<Patchouli xmlns='urn:a'>\n\n\t<NAME>\n1e3\n</NAME>\n" +
			"<data>/caf&#233;</data><ports><![CDATA[1,2]]></ports><Max_Size>9<!-- nine --></Max_Size><router>TRUE</router>\n</Patchouli>\n",
	} {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		wide, err := utf16.String(windows)
		if err != nil {
			t.Fatal(err)
		}
		for form, saved := range map[string]string{"plain": text, "BOM and CRLF": "\ufeff" + windows, "UTF-16": wide} {
			write(t, name, saved)
			c, err := parse("--config=" + name)
			if got := fmt.Sprint(c.Name, " ", c.Data, c.Ports, c.MaxSize, c.Router); err != nil || got != "1e3 /café[1 2] 9 true" {
				t.Errorf("%s, %s: got %s, %v", name, form, got, err)
			}
		}
	}
}

func TestBadFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	inRoot := func(text string) string { return "<patchouli>\n" + text + "\n</patchouli>" }
	for want, text := range map[string]string{
		`a.yaml:2: "max_szie" is not a setting; did you mean "max-size"?`: "name: a\nmax_szie: 1",
		`a.yaml:1: "max" is not a setting; did you mean "max-size"?`:      "max: 1",
		`a.yaml:3: NAME takes one value, and has one at line 1 already`:   "name: a\n\nNAME: a",
		`a.yaml:3: name takes one value, and has one at line 2 already`:   "name:\n- a\n- b",
		`a.yaml:2: ports is set at line 1 already`:                        "ports: [1]\nports: [2]",
		`a.yaml:3: ports: expected a valid 64 bit int but got "x"`:        "ports:\n- 1\n- x\n- 3",
		`a.yaml:1: router: bool value must be`:                            "router: maybe",
		`a.yaml:1: data: the value is empty`:                              "data:\nname: a",
		`a.yaml:1: name: the value is empty`:                              "name: ~",
		`a.yaml:1: ports: the value is empty`:                             "ports: []",
		`a.yaml:2: ports: settings do not nest`:                           "ports:\n  a: 1",
		`a.yaml:1: name: YAML tags are not evaluated`:                     "name: !env NAME",
		`a.yaml:1: expected settings`:                                     "name=a",
		`a.yaml:1: expected the name of a setting`:                        "[name]: a",
		`a.yaml:2: a second YAML document`:                                "name: a\n---\nname: b",
		`a.yaml:1: one configuration file cannot name another`:            "config: b.yaml",
		`a.yaml:1: a file holds at most 256 values`:                       "ports: [" + strings.Repeat("1,", maxEntries) + "1]",
		`a.yaml:1: there is a no-break space`:                             "name:\u00a0a\ndata: b",
		`a.yaml: yaml: line 2: found a tab`:                               "name: a\n\tdata: b",
		`a.yaml: line 2 of the file is not UTF-8 text`:                    "name: a\ndata: caf\xe9",
		`a.yaml: the file is larger than 1 MiB`:                           strings.Repeat("\n", maxFileSize+1),

		`a.xml:2: "nsme" is not a setting; did you mean "name"?`:       inRoot("<nsme>a</nsme>"),
		`a.xml:3: name takes one value, and has one at line 2 already`: inRoot("<name>a</name>\n<name>a</name>"),
		`a.xml:2: router: the value is empty`:                          inRoot("<router/>"),
		`a.xml:2: <port> is inside <ports>`:                            inRoot("<ports><port>1</port></ports>"),
		`a.xml:2: <name> has the attribute "value"`:                    inRoot(`<name value="a"/>`),
		`a.xml:3: there is text outside a setting`:                     inRoot("\nname: a\n"),
		`a.xml:2: malformed XML: element <name> closed by </data>`:     inRoot("<name>a</data>"),
		`a.xml:2: malformed XML: invalid character entity &e;`:         `<!DOCTYPE patchouli [<!ENTITY e "a">]>` + inRoot("<name>&e;</name>"),
		`a.xml:2: malformed XML: unexpected EOF`:                       "<patchouli>\n<name>a</name>",
		`a.xml:1: <name> is not inside the file's one <patchouli>`:     "<name>a</name>",
		`a.xml:3: <patchouli> is not inside`:                           inRoot("") + inRoot(""),
		`a.xml:1: the file has no <patchouli> element`:                 "",

		`a.toml" does not end in .xml, .yaml or .yml`: "name = 'a'",
	} {
		name := want[:strings.IndexAny(want, `:"`)]
		write(t, name, text)
		// That flags override a setting is no excuse for it.
		if _, err := parse("--name=a --router --config=" + name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestBadVariablesAndFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "empty.yaml", "# nothing\n")
	for line, want := range map[string]string{
		"PATCHOULI_MAX_SIZE=x --name=a --max-size=1": `PATCHOULI_MAX_SIZE: expected a valid 64 bit int but got "x"`,
		"PATCHOULI_DATA= --name=a":                   "PATCHOULI_DATA: the value is empty",
		"PATCHOULI_CONFIG=absent.xml":                "PATCHOULI_CONFIG: absent.xml: the file cannot be read",
		"--config=empty.yaml":                        `--name is required, or else PATCHOULI_NAME or "name" in the --config file`,
		"PATCHOULI_NAEM=a":                           `"PATCHOULI_NAEM" is not a setting; did you mean "PATCHOULI_NAME"?`,
		"--name=a --ports=1 --ports=2":               "--ports is given twice",
	} {
		if _, err := parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func TestUnknownVariablesOnlyWarn(t *testing.T) {
	c, err := parse("HOME=/ PATCHOULI_SERVICE_HOST=10.0.0.1 PATCHOULI_MAXSIZE=1 PATCHOULI_TOKEN=t --name=a")
	want := []string{`"PATCHOULI_MAXSIZE" is not a setting; did you mean "PATCHOULI_MAX_SIZE"?`, `"PATCHOULI_SERVICE_HOST" is not a setting`}
	if got := c.sources.Warnings("PATCHOULI_TOKEN"); err != nil || c.MaxSize != 7 || !slices.Equal(got, want) {
		t.Errorf("got %q, a size of %d and the error %v", got, c.MaxSize, err)
	}
}
