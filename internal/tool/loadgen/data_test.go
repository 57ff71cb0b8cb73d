package loadgen

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"testing"
)

// A countingStore counts the writes of each key and size.
type countingStore struct {
	Store
	mu     sync.Mutex
	writes map[string]int
}

func (s *countingStore) Set(_ context.Context, items []Item) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range items {
		s.writes[fmt.Sprintf("%s=%d", item.Key, len(item.Value))]++
	}
	return nil
}

func TestFillSetsEachKeyOnce(t *testing.T) {
	const keys = 12*fillDepth + 34
	s, want := &countingStore{writes: map[string]int{}}, map[string]int{}
	for i := range keys {
		want[fmt.Sprintf("key:%012d=7", i)] = 1
	}
	connect := func(context.Context, int) (Store, error) { return s, nil }
	if err := NewData(keys, 7).Fill(t.Context(), 3, connect); err != nil || !maps.Equal(s.writes, want) {
		t.Errorf("wrote %v, %v", s.writes, err)
	}
}

func TestSetsReachEveryKeyAndNoOther(t *testing.T) {
	s := &countingStore{writes: map[string]int{}}
	commands, err := NewData(2, 7).Sets(s, 200)(t.Context())
	first, second := s.writes["key:000000000000=7"], s.writes["key:000000000001=7"]
	if commands != 200 || err != nil || first+second != 200 || min(first, second) == 0 {
		t.Errorf("%d commands wrote %v, %v", commands, s.writes, err)
	}
}

func TestSkewedDrawsFavourTheHotKeys(t *testing.T) {
	s := &countingStore{writes: map[string]int{}}
	_, err := NewData(3, 7).Skewed(1, 0.9).Sets(s, 10_000)(t.Context())
	// The bounds are ten standard deviations wide.
	if hot := s.writes["key:000000000000=7"]; err != nil || hot < 8700 || hot > 9300 || len(s.writes) != 3 {
		t.Errorf("wrote %v, %v", s.writes, err)
	}
}
