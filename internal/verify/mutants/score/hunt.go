package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// A fate is how the hunt for a bug ended. Only a failed check is a catch: a simulator
// that hangs or crashes has told its user nothing.
type fate string

const (
	caught   fate = "yes"
	survived fate = "**no**"
	hung     fate = "**no: the simulator hung**"
	crashed  fate = "**no: the simulator crashed**"
)

type outcome struct {
	fate fate
	// seeds is how many were run, with the one that ended the hunt.
	seeds         uint64
	check, detail string
	shrunk        *shrinkage // if that was tried
}

// hunt reads the verdicts of a program that plays so many seeds, up to the first failure.
func hunt(ctx context.Context, args []string, seeds uint64, patience time.Duration) (outcome, error) {
	hunting, end := context.WithCancel(ctx)
	defer end()
	var stderr strings.Builder
	cmd := exec.CommandContext(hunting, args[0], args[1:]...)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return outcome{}, err
	}

	o, verdicts, alarm := outcome{fate: survived}, json.NewDecoder(stdout), time.AfterFunc(patience, end)
	defer alarm.Stop()
	for o.fate == survived && o.seeds < seeds {
		o.seeds++
		var v verdict
		switch err := verdicts.Decode(&v); {
		case err != nil && hunting.Err() != nil:
			o.fate = hung
		case err != nil:
			o.fate = crashed
		case v.Error != "":
			o.fate, o.check, o.detail = caught, v.Check, firstLine(v.Error)
		}
		alarm.Reset(patience)
	}
	end()
	if exit := cmd.Wait(); o.fate == crashed {
		o.detail = fmt.Sprintf("%v: %s", exit, firstLine(stderr.String()))
	}
	return o, ctx.Err()
}

func firstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}
