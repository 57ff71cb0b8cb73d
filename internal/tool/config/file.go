package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"
)

// An entry is one value in a file, of either format.
type entry struct {
	name, text string
	line       int
	// adds says that the format lets it follow an earlier entry of a list.
	adds bool
}

// A lineError is a fault at a known line of the file.
type lineError struct {
	error
	line int
}

func errorAt(line int, format string, args ...any) error {
	return lineError{fmt.Errorf(format, args...), line}
}

// maxEntries is far more than any command has settings, and bounds the work for a list.
const maxEntries = 256

var formats = map[string]func(text []byte) ([]entry, error){".xml": parseXML, ".yaml": parseYAML, ".yml": parseYAML}

func (s *Sources) readFile(named given) error {
	path := named.text
	parse := formats[strings.ToLower(filepath.Ext(path))]
	if parse == nil {
		return fmt.Errorf("%s: %q does not end in .xml, .yaml or .yml, which tells its format", named.place, path)
	}
	text, err := ReadText(path)
	if err != nil {
		return fmt.Errorf("%s: %s: %w", named.place, path, err)
	}
	entries, err := parse(text)
	if err == nil {
		err = s.takeEntries(path, entries)
	}
	if fault, ok := errors.AsType[lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", path, fault.line, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (s *Sources) takeEntries(path string, entries []entry) error {
	if len(entries) > maxEntries {
		return errorAt(entries[maxEntries].line, "a file holds at most %d values", maxEntries)
	}
	found := map[*kong.Flag]entry{}
	for _, e := range entries {
		flag, err := s.flagOf(e.name)
		if err != nil {
			return lineError{err, e.line}
		}
		whole, repeated := found[flag]
		switch text := strings.TrimSpace(e.text); {
		case !repeated:
			whole = entry{text: text, line: e.line}
		case !isList(flag):
			return errorAt(e.line, "%s takes one value, and has one at line %d already", e.name, whole.line)
		case !e.adds:
			return errorAt(e.line, "%s is set at line %d already", e.name, whole.line)
		default:
			whole.text += "," + text
		}
		// A list is checked as it grows, so that the entry at fault is the one named.
		if err := checkValue(flag, whole.text); err != nil {
			return errorAt(e.line, "%s: %w", e.name, err)
		}
		found[flag] = whole
	}
	for flag, e := range found {
		if flag.Tag.Has("path") && !filepath.IsAbs(e.text) {
			e.text = filepath.Join(filepath.Dir(path), e.text)
		}
		s.offer(flag, given{text: e.text, place: fmt.Sprintf("%s:%d", path, e.line)})
	}
	return nil
}

func (s *Sources) flagOf(name string) (*kong.Flag, error) {
	switch flag := s.find(name); {
	case flag == nil:
		unknown := unknownName{name: name}
		if near := s.nearest(name); near != nil {
			unknown.suggestion = near.Name
		}
		return nil, unknown
	case flag.Name == fileFlag:
		return nil, errors.New("one configuration file cannot name another")
	default:
		return flag, nil
	}
}
