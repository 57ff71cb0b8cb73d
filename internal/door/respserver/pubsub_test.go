package respserver

import (
	"context"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
)

func TestASubscriberThatDoesNotReadIsDropped(t *testing.T) {
	d := open(t, mirror)
	slow, prompt, publisher := d.dial(), d.dial(), d.dial()
	slow.check("SUBSCRIBE a", "*3 subscribe a :1")
	prompt.check("SUBSCRIBE a", "*3 subscribe a :1")
	message := encode("PUBLISH", "a", filler(1<<20))
	for sent, receivers := 0, ":2"; receivers != ":1"; sent++ {
		if sent == 100 {
			t.Fatal("the subscriber is kept with 100 MiB unread")
		}
		publisher.send(message)
		receivers = publisher.receive()
		prompt.expect("*3 message a $1048576")
	}
	d.awaitLog("too far behind")
	_, _ = io.Copy(io.Discard, slow)
}

func TestAMessageWaitsForTheCommandsBeforeIt(t *testing.T) {
	running, release := make(chan struct{}), make(chan struct{})
	d := open(t, func(ctx context.Context, requests []request.Request) {
		close(running)
		<-release
		mirror(ctx, requests)
	})
	listener, publisher := d.dial(), d.dial()
	listener.check("SUBSCRIBE a", "*3 subscribe a :1")
	publisher.check("PUBLISH a before;SET k v;PUBLISH a after")
	<-running
	listener.check("PING", "*3 message a before", "*2 pong ")
	close(release)
	publisher.expect(":1", "+0:SET k v", ":1")
	listener.expect("*3 message a after")
}

func TestPushesNeverBreakIntoAReply(t *testing.T) {
	const count = 500
	d := open(t, mirror)
	listener, publisher := d.dial(), d.dial()
	listener.check("HELLO 3;SUBSCRIBE a", "%7 ...", ">3 subscribe a :1")
	for i := range count {
		publisher.send("PUBLISH a " + strconv.Itoa(i) + "\n")
		listener.send("MULTI\nPING\nGET k\nEXEC\n")
	}
	for messages, replies := 0, 0; messages < count || replies < 4*count; {
		got := listener.receive()
		want, counter := []string{"+OK", "+QUEUED", "+QUEUED", "*2 +PONG +0:GET k"}[replies%4], &replies
		if strings.HasPrefix(got, ">") {
			want, counter = ">3 message a "+strconv.Itoa(messages), &messages
		}
		if *counter++; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	publisher.check("CLIENT LIST TYPE pubsub")
	for range count {
		publisher.expect(":1")
	}
	if listed := publisher.receive(); strings.Count(listed, "\n") != 1 || !strings.Contains(listed, " flags=P ") {
		t.Errorf("CLIENT LIST says %q", listed)
	}
}
