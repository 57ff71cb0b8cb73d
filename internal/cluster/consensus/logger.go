package consensus

import (
	"context"
	"fmt"
	"log/slog"
)

// raftLogger adapts slog to Raft, whose own logger would exit the process. Raft's
// running commentary is debug output; we log what an operator needs ourselves.
type raftLogger struct{ log *slog.Logger }

func (l raftLogger) print(level slog.Level, format string, args ...any) {
	if ctx := context.Background(); l.log.Enabled(ctx, level) {
		l.log.Log(ctx, level, "raft", "says", fmt.Sprintf(format, args...))
	}
}

func (l raftLogger) Debug(...any)                {}
func (l raftLogger) Debugf(string, ...any)       {}
func (l raftLogger) Info(v ...any)               { l.Infof("%s", fmt.Sprint(v...)) }
func (l raftLogger) Infof(f string, v ...any)    { l.print(slog.LevelDebug, f, v...) }
func (l raftLogger) Warning(v ...any)            { l.Warningf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Warningf(f string, v ...any) { l.print(slog.LevelWarn, f, v...) }
func (l raftLogger) Error(v ...any)              { l.Errorf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Errorf(f string, v ...any)   { l.print(slog.LevelError, f, v...) }
func (l raftLogger) Fatal(v ...any)              { l.Panic(v...) }
func (l raftLogger) Fatalf(f string, v ...any)   { l.Panicf(f, v...) }
func (l raftLogger) Panic(v ...any)              { panic("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Panicf(f string, v ...any)   { l.Panic(fmt.Sprintf(f, v...)) }
