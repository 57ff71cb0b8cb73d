// Package clock finds the time on which a majority of a cluster's clocks agree,
// so that one wrong clock neither expires data early nor keeps it late.
//
// Every time here is held as an offset from the node's monotonic clock. A jump of
// the wall clock therefore reaches nobody until the other nodes confirm it.
//
// The allowed skew S is spent like this. Clocks agree if they lie within S/4, and
// a reading whose round trip took more than S/4 is dropped, so it errs by S/8 at
// most. If good clocks are within S/8 of the truth, agreed time is within S/2 of
// it. A TTL is measured between two such times, which makes S.
package clock

import (
	"encoding/binary"
	"log/slog"
	"slices"
	"time"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/base/probe"
	"github.com/patchouli/patchouli/internal/cluster/wire"
)

const (
	// A peer is asked again after refreshAfter, and at every round until it answers.
	// A large cluster asks less often, so that a node's traffic stays the same.
	roundInterval  = 100 * time.Millisecond
	refreshAfter   = 500 * time.Millisecond
	refreshPerPeer = 20 * time.Millisecond
	// readingLife keeps a reading across a short outage; monotonic clocks drift
	// apart by a few milliseconds in that time.
	readingLife = 30 * time.Second
	// grace is how long an answer may be overdue, and how long nodes that are in
	// contact may fail to agree before that is an alarm. It covers a step of all
	// clocks that reaches us one by one.
	grace = 1500 * time.Millisecond
)

// Agreed is a node's knowledge of the time.
type Agreed struct {
	// Known says that a majority has agreed at some time since this boot. While it
	// does not, the last agreement runs on by the monotonic clock.
	Known bool
	// Offset added to the monotonic clock gives the time since the Unix epoch.
	Offset time.Duration
}

// Config connects an Exchange to its node.
type Config struct {
	World  loop.World
	Loop   loop.Loop
	Peers  *wire.Peers
	Skew   time.Duration
	Logger *slog.Logger
	// Publish is told of every change.
	Publish func(Agreed)
	// OnContact is called whenever Observe may give another answer on who is reachable.
	OnContact func()
}

// An Exchange trades clock readings with the other nodes.
type Exchange struct {
	Config
	// nonce keeps an answer to an earlier boot, whose monotonic clock was another,
	// from passing for a fresh one.
	nonce    uint64
	readings map[wire.NodeID]reading
	heard    map[wire.NodeID]time.Duration // any answer, however slow
	agreed   Agreed
	// untroubled is the last moment of agreement, or of being out of contact.
	untroubled time.Duration
	alarm      bool
}

type reading struct {
	offset time.Duration
	taken  time.Duration
}

// Start begins the exchange. It and all methods run on the configured loop.
func Start(cfg Config) *Exchange {
	e := &Exchange{
		Config:     cfg,
		nonce:      cfg.Loop.Rand().Uint64(),
		readings:   map[wire.NodeID]reading{},
		heard:      map[wire.NodeID]time.Duration{},
		untroubled: cfg.Loop.Now(),
	}
	e.Loop.Post(e.round)
	loop.Every(e.Loop, roundInterval, e.round)
	return e
}

// Alarm reports whether the clocks in contact fail to agree.
func (e *Exchange) Alarm() bool { return e.alarm }

// Observe reports whether a node has answered lately, and how far its clock is
// ahead of agreed time, or zero if that is not known.
func (e *Exchange) Observe(id wire.NodeID) (reachable bool, ahead time.Duration) {
	if r, ok := e.readings[id]; ok && e.agreed.Known {
		ahead = r.offset - e.agreed.Offset
	}
	at, ok := e.heard[id]
	return id == e.Peers.Self || ok && e.Loop.Now()-at < e.refresh()+grace, ahead
}

func (e *Exchange) refresh() time.Duration {
	return max(refreshAfter, time.Duration(len(e.Peers.All))*refreshPerPeer)
}

func (e *Exchange) round() {
	now := e.Loop.Now()
	for _, peer := range e.Peers.All {
		if r, ok := e.readings[peer.ID]; peer.ID != e.Peers.Self && (!ok || now-r.taken >= e.refresh()) {
			ping := e.Peers.NewFrame(wire.ClockPing, peer.ID, 0, 2*binary.MaxVarintLen64)
			e.Peers.Send(peer.ID, codec.AppendUvarints(ping, e.nonce, uint64(now)))
		}
	}
	e.decide()
	e.OnContact()
}

// Receive handles a ClockPing or ClockPong.
func (e *Exchange) Receive(h wire.Header, body []byte) {
	r := codec.NewReader(body)
	nonce, sent := r.Uvarint(), r.Uvarint()
	if h.Kind == wire.ClockPing {
		pong := e.Peers.NewFrame(wire.ClockPong, h.From, 0, 3*binary.MaxVarintLen64)
		pong = codec.AppendUvarints(pong, nonce, sent)
		e.Peers.Send(h.From, binary.AppendVarint(pong, e.World.Wall().UnixNano()))
		return
	}
	wall := time.Duration(r.Varint())
	if r.Finish() != nil || nonce != e.nonce {
		return
	}
	now := e.Loop.Now()
	wasReachable, _ := e.Observe(h.From)
	if e.heard[h.From] = now; !wasReachable {
		e.OnContact()
	}
	if trip := now - time.Duration(sent); trip <= e.Skew/4 {
		e.readings[h.From] = reading{offset: wall + trip/2 - now, taken: now}
		if !e.agreed.Known {
			e.decide()
		}
	}
}

func (e *Exchange) decide() {
	own, ok := e.readOwnClock()
	if !ok {
		return
	}
	now := own.taken
	e.readings[e.Peers.Self], e.heard[e.Peers.Self] = own, now
	var offsets []time.Duration
	timekeepers, inContact := 0, 0
	for _, peer := range e.Peers.All {
		if !peer.Timekeeper {
			continue
		}
		timekeepers++
		if r, ok := e.readings[peer.ID]; ok && now-r.taken < readingLife {
			offsets = append(offsets, r.offset)
		}
		if reachable, _ := e.Observe(peer.ID); reachable {
			inContact++
		}
	}
	majority := timekeepers/2 + 1

	next := e.agreed
	offset, agreement := agree(offsets, own.offset, majority, e.Skew/4)
	if agreement {
		next = Agreed{Known: true, Offset: offset}
	}
	if agreement || inContact < majority {
		e.untroubled = now
	}
	e.setAlarm(now-e.untroubled > e.refresh()+grace)
	if next.Known != e.agreed.Known || (next.Offset-e.agreed.Offset).Abs() >= time.Millisecond {
		e.agreed = next
		e.Publish(next)
	}
}

// readOwnClock fails if the process was held up between reading its two clocks.
func (e *Exchange) readOwnClock() (reading, bool) {
	before := e.Loop.Now()
	wall := time.Duration(e.World.Wall().UnixNano())
	now := e.Loop.Now()
	return reading{offset: wall - now, taken: now}, now-before < time.Millisecond
}

func (e *Exchange) setAlarm(alarm bool) {
	switch {
	case alarm && !e.alarm:
		e.Loop.Reach(probe.ClockAlarm)
		e.Logger.Warn("no majority of clocks agrees; time runs on by the monotonic clock", "tolerance", e.Skew/4)
	case !alarm && e.alarm:
		e.Loop.Reach(probe.ClockAlarmOver)
		e.Logger.Info("the clock alarm is over")
	}
	e.alarm = alarm
}

// agree looks for a majority of offsets within the tolerance. It prefers the
// node's own clock, which carries no network jitter, if that is among them.
func agree(offsets []time.Duration, own time.Duration, majority int, tolerance time.Duration) (offset time.Duration, ok bool) {
	slices.Sort(offsets)
	for i := 0; i+majority <= len(offsets); i++ {
		low, high := offsets[i], offsets[i+majority-1]
		if uint64(high-low) > uint64(tolerance) { // unsigned: wild clocks may overflow
			continue
		}
		if low <= own && own <= high {
			return own, true
		}
		offset, ok = offsets[i+(majority-1)/2], true
	}
	return offset, ok
}
