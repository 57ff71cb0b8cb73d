package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/patchouli/patchouli/internal/verify/manual"
)

func readManual(t *testing.T) []manual.Page {
	t.Helper()
	pages, err := manual.Read("../..")
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// Package e2e runs the others.
func TestTheManualsCommandsThatCannotRunParse(t *testing.T) {
	pages, parsed := readManual(t), 0
	t.Chdir(t.TempDir())
	t.Setenv("PATCHOULI_ADDR", "127.0.0.1:1")
	for _, name := range []string{"webhook.url", "eu.token", "node.yaml"} {
		saveFile(t, name, "{name: a, data: d}")
	}
	for _, page := range pages {
		for _, block := range page.Blocks {
			for _, command := range block.Commands() {
				if args := command.Arguments(); block.NotRun != "" && args != nil {
					parsed++
					if _, err := parse(args...); err != nil {
						t.Errorf("%s: %s%v", command.Where, command.Text, err)
					}
				}
			}
		}
	}
	if parsed == 0 {
		t.Error("no command was found")
	}
}

func TestTheFlagsInTheManualsSentencesExist(t *testing.T) {
	known := map[string]bool{"--data-binary": true} // curl's
	var learn func(*kong.Node)
	learn = func(command *kong.Node) {
		for _, f := range command.Flags {
			known["--"+f.Name] = true
			if f.Tag.Negatable != "" {
				known["--no-"+f.Name] = true
			}
		}
		for _, child := range command.Children {
			learn(child)
		}
	}
	learn(newParser(new(commandLine)).Model.Node)

	flagName := regexp.MustCompile(`--[a-z][a-z-]*`)
	for _, page := range readManual(t) {
		for _, span := range page.Spans {
			for _, name := range flagName.FindAllString(span.Text, -1) {
				if !known[name] && !strings.HasPrefix(span.Text, "go ") {
					t.Errorf("%s: no command has %s", span.Where, name)
				}
			}
		}
	}
}
