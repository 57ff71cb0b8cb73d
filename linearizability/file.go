package linearizability

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	fileVersion = 1
	// maxLineSize counts the line's end. It leaves room for the store's largest
	// transaction in base64.
	maxLineSize = 256 << 20
)

var (
	errNoHeader    = fmt.Errorf(`a history must begin with the line {"version": %d}`, fileVersion)
	errLineTooLong = fmt.Errorf("the line is longer than %d MiB", maxLineSize>>20)
)

// ReadHistory reads a history file, and the options that it names. It refuses
// whatever [Check] would call malformed, and its errors name the line.
func ReadHistory(r io.Reader) ([]Operation, Options, error) {
	in := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	var (
		history []Operation
		opts    Options
		begun   bool
	)
	for number := 1; ; number++ {
		line, err := readLine(in)
		switch {
		case errors.Is(err, io.EOF) && begun:
			return history, opts, nil
		case errors.Is(err, io.EOF):
			return nil, Options{}, fmt.Errorf("the file is empty: %w", errNoHeader)
		case err != nil, len(bytes.TrimSpace(line)) == 0:
		case !begun:
			opts, err = decodeHeader(line)
			begun = true
		default:
			var op Operation
			op, err = decodeOperation(line)
			history = append(history, op)
		}
		if err != nil {
			return nil, Options{}, fmt.Errorf("line %d: %w", number, err)
		}
	}
}

// readLine stands in for bufio.Scanner, which takes quadratic time over a long line
// that arrives in small pieces.
func readLine(in *bufio.Reader) ([]byte, error) {
	var line bytes.Buffer
	for {
		piece, err := in.ReadSlice('\n')
		if line.Len()+len(piece) > maxLineSize {
			return nil, errLineTooLong
		}
		line.Write(piece)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case errors.Is(err, io.EOF) && line.Len() > 0:
			return line.Bytes(), nil
		default:
			return line.Bytes(), err
		}
	}
}

// WriteHistory writes a file from which [ReadHistory] gets the same operations and
// options, with times in UTC. It stops with an error at anything that ReadHistory
// would refuse.
func WriteHistory(w io.Writer, history []Operation, opts Options) error {
	if err := opts.validate(); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	if err := writeLine(out, newHeader(opts)); err != nil {
		return err
	}
	for i := range history {
		line, err := newRecord(&history[i])
		if err == nil {
			err = writeLine(out, line)
		}
		if err != nil {
			return fmt.Errorf("operation %d, %v: %w", i, history[i].Request, err)
		}
	}
	return out.Flush()
}

func writeLine[T header | record](w io.Writer, line T) error {
	encoded, err := json.Marshal(line)
	if err != nil {
		return err
	}
	if encoded = append(encoded, '\n'); len(encoded) > maxLineSize {
		return errLineTooLong
	}
	_, err = w.Write(encoded)
	return err
}
