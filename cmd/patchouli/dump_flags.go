package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/patchouli/patchouli/dump"
)

// selectionFlags choose keys.
type selectionFlags struct {
	Namespace rawName  `placeholder:"NAME" help:"Only this namespace. Default: every namespace."`
	Key       *rawText `xor:"keys" placeholder:"KEY" help:"Only the key with this name."`
	Pattern   rawName  `xor:"keys" placeholder:"GLOB" help:"Only the keys that match, as in 'user:*'."`
}

func (f selectionFlags) selection() dump.Selection {
	if f.Key != nil {
		return dump.Selection{Namespace: string(f.Namespace), Pattern: string(*f.Key), Exact: true}
	}
	return dump.Selection{Namespace: string(f.Namespace), Pattern: string(f.Pattern)}
}

// A rawText keeps the bytes that are not UTF-8, which kong's strings do not.
type rawText string

func (t *rawText) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("string")
	*t = rawText(fmt.Sprint(token.Value))
	return err
}

// A rawName cannot be empty: an unset shell variable must not select everything.
type rawName string

func (n *rawName) Decode(ctx *kong.DecodeContext) error {
	if err := (*rawText)(n).Decode(ctx); err != nil || *n != "" {
		return err
	}
	return errors.New("it is empty")
}

// A keepCount is a number of files, or zero if the flag is not set.
type keepCount int32

func (k *keepCount) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || n < 1 {
		return fmt.Errorf("%q is not a positive number; to keep all, leave the flag out", text)
	}
	*k = keepCount(n)
	return nil
}
