//go:build !linux

package main

import (
	"errors"
	"os"
)

// These let the module be built and tested where the benchmarks cannot run.

func dropPages(*os.File) error { return errors.ErrUnsupported }

func pagesInCache(*os.File) ([]byte, error) { return nil, errors.ErrUnsupported }
