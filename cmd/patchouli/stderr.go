package main

import (
	"fmt"
	"os"
	"sync"
)

// stderr takes all logs, progress and errors.
var stderr errorStream

// An errorStream is standard error under a lock, so that the reason for an
// exit is the last line although other goroutines are still logging.
type errorStream struct{ mu sync.Mutex }

func (s *errorStream) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return os.Stderr.Write(b)
}

func exit(code int, err error) {
	stderr.mu.Lock()
	fmt.Fprintln(os.Stderr, "patchouli:", printable(err.Error()))
	os.Exit(code)
}
