package saved_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/fallback/saved"
)

// A sized job is nothing but its size.
type sized int

func (s sized) Size() int                                 { return int(s) }
func (sized) Write(context.Context, *client.Client) error { return nil }

func TestAQueueWritesOnlyTheLatestOfWhatHasWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var written []saved.Job
		release, refused := make(chan struct{}), errors.New("refused")
		q := saved.NewQueue(func(_ context.Context, job saved.Job) error {
			<-release
			if written = append(written, job); job == sized(3) {
				return refused
			}
			return nil
		})
		var receipts []*saved.Receipt
		for job := sized(1); job <= 3; job++ {
			receipt, err := q.Put("k", job)
			if synctest.Wait(); err != nil || q.Latest("k") != job {
				t.Fatalf("the latest is %v after %v: %v", q.Latest("k"), job, err)
			}
			receipts = append(receipts, receipt)
		}
		close(release)
		if abandoned := q.Close(t.Context()); abandoned != 0 || !slices.Equal(written, []saved.Job{sized(1), sized(3)}) || q.Latest("k") != nil {
			t.Errorf("wrote %v and abandoned %d", written, abandoned)
		}
		for i, want := range []error{nil, refused, refused} {
			if err := receipts[i].Wait(t.Context()); !errors.Is(err, want) {
				t.Errorf("receipt %d says %v", i, err)
			}
		}
		if _, err := q.Put("k", sized(4)); !errors.Is(err, saved.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAQueueIsBounded(t *testing.T) {
	for size, room := range map[sized]int{1: saved.MaxQueued, saved.MaxQueuedBytes / 100: 100} {
		synctest.Test(t, func(t *testing.T) {
			q := saved.NewQueue(func(ctx context.Context, _ saved.Job) error {
				<-ctx.Done()
				return ctx.Err()
			})
			for i := range room + 1 {
				if _, err := q.Put(strconv.Itoa(i), size); errors.Is(err, saved.ErrFull) != (i == room) {
					t.Errorf("job %d of %d bytes: %v", i, size, err)
				}
			}
			synctest.Wait()
			if _, err := q.Put(strconv.Itoa(room-1), size); err != nil {
				t.Errorf("a full queue did not let a job be replaced: %v", err)
			}
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			if abandoned := q.Close(ended); abandoned != room {
				t.Errorf("abandoned %d of %d", abandoned, room)
			}
		})
	}
}
