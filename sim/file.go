package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	fileVersion = 1
	maxFileSize = 16 << 20
)

// A runFile is Options as JSON.
type runFile struct {
	Version  int         `json:"version"`
	Note     string      `json:"note,omitempty"`
	Seed     textualSeed `json:"seed"`
	Duration textualTime `json:"duration"`
	// OwnWorkload keeps the run from being replayed with the store's, which would pass.
	OwnWorkload bool `json:"own_workload,omitempty"`

	Nodes       int         `json:"nodes,omitempty"`
	Shards      int         `json:"shards,omitempty"`
	Clients     int         `json:"clients,omitempty"`
	ClientsFrom textualTime `json:"clients_from,omitempty"`
	Variation   uint64      `json:"variation,omitempty"`
	Faults      []fileFault `json:"faults"`
}

type fileFault struct {
	Kind string      `json:"kind"`
	At   textualTime `json:"at"`
	For  textualTime `json:"for,omitempty"`
	Node int         `json:"node,omitempty"`
	Seed textualSeed `json:"seed,omitempty"`
}

type textualTime time.Duration

func (t textualTime) MarshalText() ([]byte, error) { return []byte(time.Duration(t).String()), nil }

func (t *textualTime) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(bytes.ToLower(text)))
	*t = textualTime(d)
	return err
}

// A textualSeed is written as a string, since many tools round numbers to 53 bits. It
// may be typed as either.
type textualSeed uint64

func (s textualSeed) MarshalText() ([]byte, error) {
	return strconv.AppendUint(nil, uint64(s), 10), nil
}

func (s *textualSeed) UnmarshalJSON(text []byte) error {
	n, err := strconv.ParseUint(strings.Trim(string(text), `"`), 10, 64)
	if err != nil {
		return fmt.Errorf("a seed is a whole number of 64 bits with no sign, and not %.40s", text)
	}
	*s = textualSeed(n)
	return nil
}

// encode needs a script.
func (o Options) encode(note string) ([]byte, error) {
	s := o.Script
	file := runFile{
		Version: fileVersion, Note: note, Seed: textualSeed(o.Seed), Duration: textualTime(o.duration()), Nodes: s.Nodes, Shards: s.Shards,
		Clients: s.Clients, ClientsFrom: textualTime(s.ClientsFrom), Variation: s.Variation, Faults: []fileFault{},
		OwnWorkload: o.Workload != nil,
	}
	for _, f := range s.Faults {
		file.Faults = append(file.Faults, fileFault{f.Kind, textualTime(f.At), textualTime(f.For), f.Node, textualSeed(f.Seed)})
	}
	text, err := json.MarshalIndent(file, "", "\t")
	return append(text, '\n'), err
}

// Load reads a run that [Save] wrote or that someone typed, of up to 16 MiB. A file does
// not hold the Workload: if the run had one, it fails until that is set again.
func Load(path string) (Options, error) {
	file, err := os.Open(path)
	if err != nil {
		return Options{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return Options{}, err
	}
	opts, err := decode(text)
	if err != nil {
		return Options{}, fmt.Errorf("%s: %w", path, err)
	}
	return opts, nil
}

func decode(text []byte) (Options, error) {
	if len(text) > maxFileSize {
		return Options{}, errors.New("the file is larger than 16 MiB")
	}
	file, err := parse(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return Options{}, err
	}
	s := &Script{Nodes: file.Nodes, Shards: file.Shards, Clients: file.Clients, ClientsFrom: time.Duration(file.ClientsFrom), Variation: file.Variation}
	for _, f := range file.Faults {
		s.Faults = append(s.Faults, Fault{f.Kind, time.Duration(f.At), time.Duration(f.For), f.Node, uint64(f.Seed)})
	}
	opts := Options{Seed: uint64(file.Seed), Duration: time.Duration(file.Duration), Script: s}
	err = opts.validate()
	if file.OwnWorkload {
		opts.Workload = absentWorkload{}
	}
	return opts, err
}

// An absentWorkload holds the place of one that a file was saved with.
type absentWorkload struct{ Workload }

func (absentWorkload) validate() error {
	return errors.New("the run was saved with a workload of its own; set Options.Workload to it")
}

func parse(text []byte) (file runFile, err error) {
	if err := checkSyntax(text); err != nil {
		return file, err
	}
	in := json.NewDecoder(bytes.NewReader(text))
	in.DisallowUnknownFields()
	err = in.Decode(&file)
	// Another version may have other fields.
	if file.Version != fileVersion && (err == nil || file.Version != 0) {
		return file, fmt.Errorf(`its "version" is %d, and this release reads %d`, file.Version, fileVersion)
	}
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return file, fmt.Errorf("%q cannot be a JSON %s", cmp.Or(bad.Field, "the run"), bad.Value)
	}
	return file, err
}

// checkSyntax also refuses a repeated field, of which package json would keep the last.
func checkSyntax(text []byte) error {
	in := jsontext.NewDecoder(bytes.NewReader(text))
	_, err := in.ReadValue()
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = bad.Err
		if errors.Is(err, jsontext.ErrDuplicateName) {
			err = fmt.Errorf("the field %q appears twice", bad.JSONPointer.LastToken())
		}
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:bad.ByteOffset], []byte("\n")), err)
	}
	if err != nil {
		return fmt.Errorf("it is not a run as JSON in UTF-8: %w", err)
	}
	if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the run")
	}
	return nil
}
