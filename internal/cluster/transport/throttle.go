package transport

import (
	"log/slog"
	"sync"
	"time"
)

const logInterval = 5 * time.Second

// A throttledLog writes at most one line each logInterval, and counts the rest.
type throttledLog struct {
	logger *slog.Logger

	mu      sync.Mutex
	next    time.Time
	skipped int
}

func (l *throttledLog) warn(message, addr string, err error) {
	if skipped, ok := l.admit(); ok {
		l.logger.Warn(message, "addr", addr, "error", err, "skipped", skipped)
	}
}

func (l *throttledLog) admit() (skipped int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Before(l.next) {
		l.skipped++
		return 0, false
	}
	skipped, l.skipped, l.next = l.skipped, 0, now.Add(logInterval)
	return skipped, true
}
