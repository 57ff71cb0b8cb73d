package tiered

import (
	"math/rand/v2"
	"testing"
)

func TestSharesKeepToTheBudgetAndWasteNone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	amount := func() int64 { return random.Int64N(1 << random.IntN(44)) }
	for range 5000 {
		budget, needs := 1+amount(), make([]Need, 1+random.IntN(9))
		for i := range needs {
			needs[i] = Need{Bytes: amount(), Missed: amount()}
		}
		shares, count := Divide(budget, needs), int64(len(needs))
		var sum int64
		short, glutted := false, false
		for i, share := range shares {
			if sum += share; share < 1 {
				t.Fatalf("%d for %v gives %v", budget, needs, shares)
			}
			short = short || share < needs[i].room()
			glutted = glutted || share > max(needs[i].room(), budget/16/count)+count
		}
		if sum > budget+count || sum < budget-count || short && glutted {
			t.Fatalf("%d for %v gives %v", budget, needs, shares)
		}
	}
}

func TestSharesFollowSizeAndMisses(t *testing.T) {
	const budget, large = 1 << 20, 1 << 30
	if s := Divide(budget, []Need{{Bytes: large}, {Bytes: 4 * large}}); s[1] < 3*s[0] {
		t.Errorf("four times the data gets %d against %d", s[1], s[0])
	}
	if s := Divide(budget, []Need{{Bytes: large}, {Bytes: large, Missed: 4 * budget}}); s[1] < 2*s[0] || s[0] < budget/4 {
		t.Errorf("all the misses get %d against %d", s[1], s[0])
	}
	if s := Divide(budget, []Need{{Bytes: large}, {Bytes: large, Missed: 1000}}); s[0] < budget*49/100 {
		t.Errorf("a stray miss leaves the other with %d", s[0])
	}
}

func TestWhatCannotBeEvictedComesFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		budget, needs := 1+random.Int64N(1<<random.IntN(44)), make([]Need, 1+random.IntN(9))
		var all Need
		for i := range needs {
			bytes := 1 + random.Int64N(budget)
			needs[i] = Need{Bytes: bytes, Missed: random.Int64N(4 * budget), Stuck: random.Int64N(bytes)}
			all = all.Plus(needs[i])
		}
		var used int64
		shares := Divide(budget, needs)
		for i, share := range shares {
			used += max(share, needs[i].Stuck)
		}
		if rounding := 2 * int64(len(needs)); used > max(budget, all.Stuck)+rounding {
			t.Fatalf("%d for %v gives %v, with which %d are used", budget, needs, shares, used)
		}
	}
}
