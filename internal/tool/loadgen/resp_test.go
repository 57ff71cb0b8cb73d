package loadgen

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

var twoItems = []Item{{[]byte("a"), []byte("1\r\n")}, {[]byte("bb"), nil}}

func answering(replies string, sent *strings.Builder) *RESP {
	return &RESP{ctx: context.Background(), addr: "there", in: bufio.NewReader(strings.NewReader(replies)), out: bufio.NewWriter(sent)}
}

func TestSetWaitsForItsBarrier(t *testing.T) {
	const commands = "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$3\r\n1\r\n\r\n" + "*3\r\n$3\r\nSET\r\n$2\r\nbb\r\n$0\r\n\r\n" + "*2\r\n$4\r\nWAIT\r\n$1\r\n1\r\n"
	for replies, want := range map[string]string{
		"+OK\r\n+OK\r\n*2\r\n:1\r\n:1\r\n": "<nil>",
		"+OK\r\n+OK\r\n*2\r\n:1\r\n":       "there: it closed the connection",
		"+OK\r\n-OOM full\r\n":             "there: OOM full",
	} {
		var sent strings.Builder
		c := answering(replies, &sent)
		c.Barrier = []string{"WAIT", "1"}
		if got := fmt.Sprint(c.Set(t.Context(), twoItems)); got != want || sent.String() != commands {
			t.Errorf("answered %q: got %s, want %s; sent %q", replies, got, want, &sent)
		}
	}
}

func TestGetChecksEachValue(t *testing.T) {
	for replies, want := range map[string]string{
		"$3\r\nx\r\n\r\n$0\r\n\r\n":    "<nil>",
		"$3\r\nxyz\r\n$-1\r\n":         "there: bb is missing",
		"$2\r\nxy\r\n$0\r\n\r\n":       "there: a holds 2 bytes, not 3",
		"$3\r\nx":                      "there: it closed the connection",
		"\n":                           `there: the answer "\n" is not in Redis's protocol`,
		"HTTP/1.1 400 Bad Request\r\n": `there: the answer "HTTP/1.1 400 Bad Request\r\n" is not in Redis's protocol`,
	} {
		if got := fmt.Sprint(answering(replies, new(strings.Builder)).Get(t.Context(), twoItems)); got != want {
			t.Errorf("answered %q: got %s, want %s", replies, got, want)
		}
	}
}

func TestARefusalLeavesNoReplyUnread(t *testing.T) {
	c := answering("-OOM first\r\n-OOM second\r\n+OK\r\n", new(strings.Builder))
	if set, next := c.Set(t.Context(), twoItems), c.Do("PING"); fmt.Sprint(set) != "there: OOM first" || next != nil {
		t.Errorf("got %v, and then %v", set, next)
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	c, err := Dial(t.Context(), silent.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	c.Timeout = time.Millisecond
	if err := c.Set(t.Context(), twoItems); err == nil || !strings.HasSuffix(err.Error(), "no answer in 1ms") {
		t.Errorf("got %v", err)
	}
}
