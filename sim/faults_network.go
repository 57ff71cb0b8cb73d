package sim

import "time"

func (s strike) eachLink(visit func(from, to int, l *link)) {
	for from, links := range s.network.links {
		for to := range links {
			visit(from, to, &links[to])
		}
	}
}

func (s strike) cut(broken func(from, to int) bool) {
	s.eachLink(func(from, to int, l *link) {
		if broken(from, to) {
			l.cutUntil = max(l.cutUntil, s.now+s.lasting)
		}
	})
}

// isolate makes the victim deaf, mute or both. Its clients still reach it.
func (s strike) isolate() {
	deaf := s.dice.percent(80)
	mute := !deaf || s.dice.percent(75)
	s.cut(func(from, to int) bool { return (mute && from == s.victim.index) || (deaf && to == s.victim.index) })
}

func (s strike) partition() {
	sides := s.dice.Uint64()
	s.cut(func(from, to int) bool { return sides>>from&1 != sides>>to&1 })
}

func (s strike) breakLinks() { s.cut(func(int, int) bool { return s.dice.percent(35) }) }

// clogLinks holds frames back, and then lets them all arrive, long out of date.
func (s strike) clogLinks() {
	s.eachLink(func(_, _ int, l *link) {
		if s.dice.percent(50) {
			l.heldUntil = max(l.heldUntil, s.now+s.dice.between(0, s.lasting))
		}
	})
}

// bridge splits the nodes in two, but for the victim, which reaches both sides.
func (s strike) bridge() {
	sides := s.dice.Uint64()
	s.cut(func(from, to int) bool {
		return sides>>from&1 != sides>>to&1 && from != s.victim.index && to != s.victim.index
	})
}

// clogInTurn holds back the links of one node after another, and frees them in another order.
func (s strike) clogInTurn() {
	for _, m := range s.machines {
		if m != s.victim && s.dice.percent(30) {
			continue
		}
		until := s.now + s.dice.between(s.lasting/2, s.lasting)
		s.after(s.dice.between(0, s.lasting/2), func() {
			s.eachLink(func(from, to int, l *link) {
				if !s.healed && (from == m.index || to == m.index) {
					l.heldUntil = max(l.heldUntil, until)
				}
			})
		})
	}
}

// echo delivers the victim's traffic a second time, once terms, sessions, moves and
// members may all have changed.
func (s strike) echo() {
	const longest = 30 * time.Second
	delay := s.dice.spread(time.Second, longest)
	s.eachLink(func(from, to int, l *link) {
		if from == s.victim.index || to == s.victim.index {
			l.echoUntil, l.echoDelay = s.now+s.lasting, delay
		}
	})
}

// spoilWeather is mild enough to last a whole run.
func (s strike) spoilWeather() {
	s.network.climate, s.network.climateUntil = drawWeather(s.dice, 3), s.now+s.lasting
}

func (s strike) storm() {
	s.network.storm, s.network.stormUntil = drawWeather(s.dice, 40), s.now+s.lasting
}

func drawWeather(d dice, worstPercent int) weather {
	return weather{
		loss:        d.IntN(worstPercent + 1),
		duplication: d.IntN(worstPercent + 1),
		straggling:  d.IntN(worstPercent + 1),
		straggle:    d.spread(10*time.Millisecond, 10*time.Second),
	}
}
