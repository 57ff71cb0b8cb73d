package remote

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/internal/caller/relay"
)

func TestAPopWhoseAnswerIsLostStillGetsItsValue(t *testing.T) {
	m := startCluster(t, "a")[0]
	c, direct := connectTo(t, m, 1).Client(), m.Client().List("l")
	_, err := direct.Push(client.Back, []byte("1"), []byte("2")).Run(t.Context())
	must(t, err)
	length := func() int {
		n, err := direct.Len().Run(t.Context())
		must(t, err)
		return n
	}

	m.deaf.Store(true)
	var value []byte
	var call errgroup.Group
	call.Go(func() (err error) { value, err = c.List("l").WaitPop(t.Context(), client.Front); return err })
	eventually(t, "the pop is applied", func() bool { return length() < 2 })
	m.cut()
	m.deaf.Store(false)
	if err := call.Wait(); err != nil || string(value) != "1" || length() != 1 {
		t.Errorf("got %q, %v, and %d values are left", value, err, length())
	}
}

func TestAWaitOutlastsTheTimeoutOfATry(t *testing.T) {
	m := startCluster(t, "a")[0]
	conn := connectTo(t, m, 1)
	m.configure(t, `{"client_retries":0,"client_timeout_ns":1000000000}`)
	eventually(t, "the client has the setting", func() bool { return conn.pool.topology.Load().Retries == 0 })
	if answer, err := conn.Client().Do("BLPOP", "l", "1.2").Run(t.Context()); err != nil || answer.Kind != client.KindNull {
		t.Errorf("got %v, %v", answer, err)
	}
	for _, timeout := range []string{"0", "31"} {
		_, err := conn.Client().Do("BLPOP", "l", timeout).Run(t.Context())
		if !errors.Is(err, client.ErrNotApplied) || errors.Is(err, client.ErrUnavailable) {
			t.Errorf("a timeout of %s gave %v", timeout, err)
		}
	}
}

// Were the stream full of waits, the node would not read the push that ends them.
func TestWaitersDoNotHoldUpOtherCallers(t *testing.T) {
	const waiters = relay.MaxPipelines + 100
	m := startCluster(t, "a")[0]
	conn := connectTo(t, m, 1)
	c := conn.Client()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	var waits errgroup.Group
	var values [][]byte
	for i := range waiters {
		values = append(values, []byte(strconv.Itoa(i)))
		waits.Go(func() error {
			answer, err := c.Do("BLPOP", "l", "30").Run(ctx)
			if err == nil && answer.Kind == client.KindNull {
				return errors.New("a wait has timed out")
			}
			return err
		})
	}
	eventually(t, "the waiters take turns", func() bool { return !conn.backend.waiters.TryAcquire(0) })
	_, err := c.List("l").Push(client.Back, values...).Run(ctx)
	must(t, errors.Join(err, waits.Wait()))
}
