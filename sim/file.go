package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	fileVersion = 1
	maxFileSize = 16 << 20
)

// A runFile is Options as JSON. Seeds are strings there, since many tools round numbers
// to 53 bits.
type runFile struct {
	Version  int         `json:"version"`
	Note     string      `json:"note,omitempty"`
	Seed     uint64      `json:"seed,string"`
	Duration textualTime `json:"duration"`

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
	Seed uint64      `json:"seed,omitempty,string"`
}

type textualTime time.Duration

func (t textualTime) MarshalText() ([]byte, error) { return []byte(time.Duration(t).String()), nil }

func (t *textualTime) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(bytes.ToLower(text)))
	*t = textualTime(d)
	return err
}

// encode needs a script.
func (o Options) encode(note string) ([]byte, error) {
	s := o.Script
	file := runFile{
		Version: fileVersion, Note: note, Seed: o.Seed, Duration: textualTime(o.duration()), Nodes: s.Nodes, Shards: s.Shards,
		Clients: s.Clients, ClientsFrom: textualTime(s.ClientsFrom), Variation: s.Variation, Faults: []fileFault{},
	}
	for _, f := range s.Faults {
		file.Faults = append(file.Faults, fileFault{f.Kind, textualTime(f.At), textualTime(f.For), f.Node, f.Seed})
	}
	text, err := json.MarshalIndent(file, "", "\t")
	return append(text, '\n'), err
}

// Load reads a run that [Save] wrote or that someone typed, of up to 16 MiB. A file does
// not hold the Workload.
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
	var file runFile
	in := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	in.DisallowUnknownFields()
	if err := in.Decode(&file); err != nil {
		return Options{}, fmt.Errorf("it is not a run as JSON in UTF-8: %w", err)
	}
	if _, err := in.Token(); err != io.EOF {
		return Options{}, errors.New("something follows the run")
	}
	if file.Version != fileVersion {
		return Options{}, fmt.Errorf(`its "version" is %d, and this release reads %d`, file.Version, fileVersion)
	}
	s := &Script{Nodes: file.Nodes, Shards: file.Shards, Clients: file.Clients, ClientsFrom: time.Duration(file.ClientsFrom), Variation: file.Variation}
	for _, f := range file.Faults {
		s.Faults = append(s.Faults, Fault{f.Kind, time.Duration(f.At), time.Duration(f.For), f.Node, f.Seed})
	}
	opts := Options{Seed: file.Seed, Duration: time.Duration(file.Duration), Script: s}
	return opts, opts.validate()
}
