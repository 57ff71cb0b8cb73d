package report

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/sim"
)

// world is the file service, and what its users were told.
type world struct {
	text     string
	token    uint64
	appended int
}

// A remoteFile is a process's connection to the service. Its requests take time.
type remoteFile struct {
	env *sim.Env
	*world
}

func (f remoteFile) admit(token uint64) error {
	f.env.Sleep(5 * time.Millisecond)
	if token < f.token {
		return ErrFenced
	}
	f.token = token
	return nil
}

func (f remoteFile) Read(token uint64) (string, error) {
	err := f.admit(token)
	return f.text, err
}

func (f remoteFile) Write(token uint64, text string) error {
	err := f.admit(token)
	if err == nil {
		f.text = text
	}
	return err
}

func workload(appendLine func(context.Context, *client.Client, File, string) error) sim.Workload {
	return sim.Program[world]{
		Work: func(env *sim.Env, w *world) error {
			ctx, cancel := env.WithTimeout(context.Background(), 4*time.Second)
			defer cancel()
			if appendLine(ctx, env.Client(), remoteFile{env, w}, "a line") == nil {
				w.appended++
			}
			return nil
		},
		Check: func(_ *sim.Env, w *world) error {
			if lines := strings.Count(w.text, "\n"); lines != w.appended {
				return fmt.Errorf("%d lines were appended, and the file has %d", w.appended, lines)
			}
			return nil
		},
	}
}

func TestAppend(t *testing.T) {
	sim.Test(t, sim.Options{Workload: workload(Append), Duration: 30 * time.Second}, 4)
}

// trustingAppend looks at its lease before it writes, and sends no token.
func trustingAppend(ctx context.Context, c *client.Client, file File, line string) error {
	lease, err := c.Lock(ctx, "report:lock", 5*time.Second)
	if err != nil {
		return err
	}
	defer func() { _ = lease.Unlock(ctx) }()

	text, err := file.Read(0)
	if err := errors.Join(err, lease.Err()); err != nil {
		return err
	}
	return file.Write(0, text+line+"\n")
}

func TestALockWithoutItsTokenIsCaught(t *testing.T) {
	err := firstFailure(workload(trustingAppend), 200)
	if err == nil || !strings.Contains(err.Error(), "lines were appended") {
		t.Fatalf("got %v", err)
	}
	t.Log(err)
}

// firstFailure is sim.Test for a failure that is expected, and so not worth shrinking and saving.
func firstFailure(w sim.Workload, seeds uint64) error {
	for _, result := range sim.Seeds(sim.Options{Workload: w, Duration: 30 * time.Second}, seeds) {
		if result.Err != nil {
			return result.Err
		}
	}
	return nil
}
