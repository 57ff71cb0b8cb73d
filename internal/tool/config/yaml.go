package config

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

const yamlNull = "!!null"

// parseYAML reads one mapping of names to values or lists of values. A value is its text,
// whatever type YAML would guess, so that a zone can be "no" or "1e3".
func parseYAML(text []byte) ([]entry, error) {
	root, err := onlyDocument(text)
	if before, _, found := bytes.Cut(text, []byte("\u00a0")); err != nil && found {
		// It comes with text copied from a web page, and YAML's own error points elsewhere.
		return nil, errorAt(1+bytes.Count(before, []byte("\n")), "there is a no-break space, which YAML does not take for a space: %w", err)
	}
	if err != nil || root == nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, errorAt(root.Line, `expected settings, each as "name: value" with a space after the colon`)
	}
	var entries []entry
	for i := 0; i < len(root.Content); i += 2 {
		key, values := root.Content[i], root.Content[i+1:i+2]
		if key.Kind != yaml.ScalarNode {
			return nil, errorAt(key.Line, "expected the name of a setting")
		}
		if list := values[0]; list.Kind == yaml.SequenceNode {
			if values = list.Content; len(values) == 0 {
				return nil, errorAt(key.Line, "%s: %w", key.Value, errEmpty)
			}
		}
		for j, value := range values {
			e, err := yamlEntry(key.Value, value)
			if err != nil {
				return nil, err
			}
			e.adds = j > 0
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// onlyDocument passes over empty documents, and returns nil if all are.
func onlyDocument(text []byte) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case document.Content[0].ShortTag() == yamlNull:
		case root != nil:
			return nil, errorAt(document.Line, "a second YAML document begins, and a file holds one")
		default:
			root = document.Content[0]
		}
	}
}

func yamlEntry(name string, value *yaml.Node) (entry, error) {
	e := entry{name: name, line: value.Line}
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	switch tag := value.ShortTag(); {
	case value.Kind != yaml.ScalarNode:
		return e, errorAt(e.line, "%s: settings do not nest; write a plain value, as for a flag", name)
	case !strings.HasPrefix(tag, "!!") || tag == "!!binary":
		return e, errorAt(e.line, "%s: YAML tags are not evaluated", name)
	case tag != yamlNull:
		e.text = value.Value
	}
	return e, nil
}
