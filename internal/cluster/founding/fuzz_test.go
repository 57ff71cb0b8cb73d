package founding

import (
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/internal/verify/fuzzing"
)

// A stillWorld is a world and a loop in which no time passes and nobody listens.
type stillWorld struct {
	loop.World
	loop.Loop
}

func (stillWorld) Send(string, []byte)         {}
func (stillWorld) Stop(error)                  {}
func (stillWorld) After(time.Duration, func()) {}
func (stillWorld) Now() time.Duration          { return 0 }
func (stillWorld) Rand() *rand.Rand            { return rand.New(rand.NewPCG(1, 2)) }
func (stillWorld) Reach(*probe.Probe)          {}

// The first of two founders gets a message as a question and as an answer, twice over. Then
// it gets an answer around the given map, which base64 would hide from the fuzzer.
func FuzzMessage(f *testing.F) {
	self, other := layout.Join{Name: "a", Addr: "a:1", Store: 1, Boot: 1}, layout.Join{Name: "b", Addr: "b:1", Store: 2, Boot: 1}
	plan := Plan{
		Name: self.Name, Addr: self.Addr, Founders: []Founder{{self.Name, self.Addr}, {other.Name, other.Addr}},
		Machine: layout.StoreMachine, Shards: 2, Settings: layout.Settings{Replicas: 3},
	}
	encode := func(m message) []byte {
		body, err := json.Marshal(m)
		if err != nil {
			panic(err)
		}
		return body
	}
	founded, err := control.Found(7, plan.Machine, []layout.Join{self, other}, plan.Shards, 0, plan.Settings)
	if err != nil {
		f.Fatal(err)
	}
	for _, founders := range [][]string{plan.names(), {"b"}} {
		f.Add(encode(message{Join: other, Machine: plan.Machine, Founders: founders, Asker: self.Store}), founded.Append(nil))
	}

	f.Fuzz(func(t *testing.T, body, encodedMap []byte) {
		var adopted *layout.Map
		p := Start(Config{
			World: stillWorld{}, Loop: stillWorld{}, Logger: slog.New(slog.DiscardHandler),
			Plan: plan, Identity: Identity{Store: self.Store, Boot: self.Boot},
			Map:     func() *layout.Map { return adopted },
			Sponsor: func(layout.Join) {},
			Adopt: func(m *layout.Map, id wire.NodeID) {
				// A map that cannot be read back would keep the node from ever starting again.
				if _, err := layout.DecodeMap(m.Append(nil)); err != nil || adopted != nil || m.Node(id).Store != self.Store || m.Machine != plan.Machine {
					t.Fatalf("adopted %+v as node %d, after %+v: %v", m, id, adopted, err)
				}
				adopted = m
			},
		})
		for _, body := range [][]byte{body, body, encode(message{Join: other, Asker: self.Store, Map: encodedMap})} {
			fuzzing.Bounded(t, 0, body, func() {
				p.Receive(wire.Header{Kind: wire.FoundingQuestion}, body)
				p.Receive(wire.Header{Kind: wire.FoundingAnswer}, body)
			})
			if waiting := p.Waiting(); (waiting == "") != (adopted != nil) {
				t.Fatalf("it has adopted %+v, and says %q", adopted, waiting)
			}
		}
	})
}
