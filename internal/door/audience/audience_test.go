package audience

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/cluster/pubsub"
)

func listen(t *testing.T, table *Table, kind pubsub.Kind, name string) *Subscriber {
	t.Helper()
	s := table.NewSubscriber(func(namespace string) bool { return namespace != "hidden" }, nil)
	if err := s.Add("0", pubsub.Topic{Kind: kind, Name: name}); err != nil {
		t.Fatal(err)
	}
	return s
}

func taken(s *Subscriber) (payloads []string) {
	for _, d := range s.Take() {
		if d.Missed {
			d.Payload = "gap"
		}
		payloads = append(payloads, d.Payload)
	}
	return payloads
}

func TestASlowSubscriberIsToldWhereItLostMessages(t *testing.T) {
	for name, shrink := range map[string]func(*limits){
		"its own limit": func(l *limits) { l.queued = 2 * overhead },
		"the node's":    func(l *limits) { l.allQueued, l.lagging = overhead, 2*overhead },
	} {
		t.Run(name, func(t *testing.T) {
			table := NewTable()
			shrink(&table.limits)
			slow, prompt := listen(t, table, pubsub.Channel, "a"), listen(t, table, pubsub.Channel, "a")
			var got, all []string
			for i := range 6 {
				table.Deliver(pubsub.Message{Channel: "a", Payload: strconv.Itoa(i)})
				if all = append(all, taken(prompt)...); i >= 4 {
					got = append(got, taken(slow)...)
				}
			}
			if fmt.Sprint(got, all) != "[0 1 gap 5] [0 1 2 3 4 5]" {
				t.Errorf("the slow one got %v, and the prompt one %v", got, all)
			}
		})
	}
}

func TestAGapInEventsConcernsOnlyThoseWhoMayHearThem(t *testing.T) {
	table := NewTable()
	for topic, concerned := range map[pubsub.Topic]bool{
		{Kind: pubsub.Pattern, Name: "*"}:                      true,
		{Kind: pubsub.Pattern, Name: "__key*__:*"}:             true,
		{Kind: pubsub.Pattern, Name: "__keyspace@0__:user:*"}:  true,
		{Kind: pubsub.Channel, Name: "__keyevent@0__:expired"}: true,
		{Kind: pubsub.Pattern, Name: "news.*"}:                 false,
		{Kind: pubsub.Channel, Name: "*"}:                      false,
	} {
		s := listen(t, table, topic.Kind, topic.Name)
		for gap, want := range map[pubsub.Gap]bool{{}: true, {Events: true}: concerned, {Events: true, Namespace: "hidden"}: false} {
			if table.Miss(gap); slices.Contains(taken(s), "gap") != want {
				t.Errorf("%+v, for a subscriber to %+v: want %v", gap, topic, want)
			}
		}
	}
}

func TestSubscriptionsAreBoundedAndLeaveNothing(t *testing.T) {
	table := NewTable()
	table.limits.subscribed, table.limits.allSubscribed = 2*overhead, 3*overhead
	first, second := listen(t, table, pubsub.Pattern, "*"), listen(t, table, pubsub.Channel, "a")
	for want, err := range map[string]error{
		"ERR subscriptions exceed": first.Add("0", pubsub.Topic{Name: "b"}),
		"UNAVAILABLE":              table.NewSubscriber(nil, nil).Add("0", pubsub.Topic{Name: "b"}),
		"ERR pattern exceeds":      first.Add("0", pubsub.Topic{Kind: pubsub.Pattern, Name: strings.Repeat("*", pubsub.MaxPatternSize+1)}),
	} {
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	table.Deliver(pubsub.Message{Channel: "a"})
	first.Close()
	stopped := errors.New("stopped")
	table.Close(stopped)
	if _, err := second.Next(t.Context()); !errors.Is(err, stopped) {
		t.Errorf("Next gave %v", err)
	}
	if left := table.queued + table.subscribed + len(table.subscribers) + len(table.patterns) + len(table.members[pubsub.Channel]); left != 0 {
		t.Errorf("the table keeps %+v", table)
	}
}
