package config

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

const (
	xmlRoot = "patchouli"
	// An editor is told of a schema by attributes in this namespace.
	xmlSchemaInstance = "http://www.w3.org/2001/XMLSchema-instance"
)

// Where a token is, counted in open elements.
const (
	outsideRoot = iota
	inRoot
	inSetting
)

// parseXML reads a root element with one element for each value. It expands no entities
// but XML's own five, and fetches nothing.
func parseXML(text []byte) ([]entry, error) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	// The text is UTF-8 by now, whatever it declares.
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	var p xmlParser
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		syntax, malformed := errors.AsType[*xml.SyntaxError](err)
		switch {
		case malformed:
			return nil, errorAt(syntax.Line, "malformed XML: %s", syntax.Msg)
		case errors.Is(err, io.EOF) && p.rooted:
			return p.entries, nil
		case errors.Is(err, io.EOF):
			return nil, errorAt(line, "the file has no <%s> element", xmlRoot)
		case err != nil:
			return nil, lineError{err, line}
		}
		switch token := token.(type) {
		case xml.StartElement:
			err = p.open(token, line)
		case xml.EndElement:
			p.depth--
		case xml.CharData:
			err = p.addText(string(token), line)
		}
		if err != nil {
			return nil, err
		}
	}
}

type xmlParser struct {
	entries []entry
	depth   int
	rooted  bool // the root has begun
}

func (p *xmlParser) open(element xml.StartElement, line int) error {
	name := element.Name.Local
	switch {
	case p.depth == inSetting:
		return errorAt(line, "<%s> is inside <%s>, and settings do not nest; for a list, repeat the element", name, p.last().name)
	case p.depth == inRoot:
		p.entries = append(p.entries, entry{name: name, line: line, adds: true})
	case p.rooted || fold(name) != xmlRoot:
		return errorAt(line, "<%s> is not inside the file's one <%s> element", name, xmlRoot)
	}
	p.depth, p.rooted = p.depth+1, true
	for _, attribute := range element.Attr {
		if n := attribute.Name; n.Local != "xmlns" && n.Space != "xmlns" && n.Space != xmlSchemaInstance {
			return errorAt(line, "<%s> has the attribute %q; write each setting as <name>value</name>", name, n.Local)
		}
	}
	return nil
}

func (p *xmlParser) addText(text string, line int) error {
	if p.depth == inSetting {
		p.last().text += text
	} else if stray := strings.TrimLeft(text, " \t\r\n"); stray != "" {
		return errorAt(line+strings.Count(strings.TrimSuffix(text, stray), "\n"), "there is text outside a setting; write each as <name>value</name>")
	}
	return nil
}

func (p *xmlParser) last() *entry { return &p.entries[len(p.entries)-1] }
