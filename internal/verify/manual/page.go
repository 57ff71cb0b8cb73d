// Package manual reads the README and the pages under docs, so that tests can hold them
// to the product. Its own tests check links, names and Go examples. Package e2e runs the
// shell examples, and the command's tests parse those that cannot run.
// docs/development.md has the rules for a page.
package manual

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A Page is the parts of a Markdown file that can be checked.
type Page struct {
	// Path is relative to the checkout.
	Path    string
	Anchors []string
	Links   []Passage
	// Spans are the pieces of code within sentences and tables.
	Spans  []Passage
	Blocks []Block
}

// A Passage is some text, and its file and line.
type Passage struct{ Where, Text string }

// A Block is a fenced example.
type Block struct {
	Passage
	Language string
	// NotRun is the reason from a comment just before it, as in <!-- not run: it needs Docker -->.
	NotRun string
}

var (
	notRun      = regexp.MustCompile(`^<!-- not run: (.+) -->`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// Read returns all the pages of a checkout.
func Read(checkout string) ([]Page, error) {
	files := os.DirFS(checkout)
	paths, err := fs.Glob(files, "docs/*.md")
	if err != nil {
		return nil, err
	}
	var pages []Page
	for _, path := range append(paths, "README.md") {
		source, err := fs.ReadFile(files, path)
		if err != nil {
			return nil, err
		}
		pages = append(pages, parse(path, source))
	}
	return pages, nil
}

func parse(path string, source []byte) Page {
	page := Page{Path: path}
	at := func(n ast.Node, content []byte) Passage {
		line := 1 + bytes.Count(source[:max(n.Pos(), 0)], []byte("\n"))
		return Passage{fmt.Sprintf("%s:%d", path, line), string(content)}
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // which never fails
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Heading:
			title := notInAnchor.ReplaceAllString(string(n.Lines().Value(source)), "")
			page.Anchors = append(page.Anchors, strings.ToLower(strings.ReplaceAll(title, " ", "-")))
		case *ast.Link:
			page.Links = append(page.Links, at(n, n.Destination))
		case *ast.Image:
			page.Links = append(page.Links, at(n, n.Destination))
		case *ast.CodeSpan:
			var code []byte
			for part := n.FirstChild(); part != nil; part = part.NextSibling() {
				code = append(code, part.(*ast.Text).Value(source)...)
			}
			page.Spans = append(page.Spans, at(n, code))
		case *ast.FencedCodeBlock:
			block := Block{Passage: at(n, n.Lines().Value(source)), Language: string(n.Language(source))}
			if comment, ok := n.PreviousSibling().(*ast.HTMLBlock); ok {
				if reason := notRun.FindSubmatch(bytes.TrimSpace(comment.Lines().Value(source))); reason != nil {
					block.NotRun = string(reason[1])
				}
			}
			page.Blocks = append(page.Blocks, block)
		}
		return ast.WalkContinue, nil
	})
	return page
}
