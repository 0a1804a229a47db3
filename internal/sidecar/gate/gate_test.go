package gate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
)

func shared(share float64) contract.Settings {
	return contract.Settings{Rate: &contract.Rate{Shares: map[string]float64{"a": share}}}
}

func expect(t *testing.T, g *Gate, now time.Duration, running, wantRoom int, want contract.Gate) {
	t.Helper()
	if room, state := g.Room(now, running); room != wantRoom || state != want {
		t.Errorf("at %s: room for %d and %s, want %d and %s", now, room, state, wantRoom, want)
	}
}

// Pods come and go, and the shares follow. A broker takes 30 ms to deliver.
func TestSharesAddUpToTheRateWhateverPodsDo(t *testing.T) {
	const step, delay = 10 * time.Millisecond, 30 * time.Millisecond
	type pod struct {
		Gate
		born  time.Duration
		dueAt []time.Duration
	}
	for _, c := range []struct {
		rate          float64
		churn, window time.Duration
		least         float64
		most          int
	}{{20, 5 * time.Second, 5 * time.Second, 18, 110}, {1.0 / 60, 20 * time.Second, time.Hour, 0, 60}} {
		random := rand.New(rand.NewPCG(1, 0))
		var pods []*pod
		var starts []time.Duration
		end := 100 * c.churn
		for now := time.Duration(0); now < end; now += step {
			if now%c.churn == 0 {
				pods = pods[min(len(pods), random.IntN(2)):]
				for count := 1 + random.IntN(10); len(pods) < count; {
					pods = append(pods, &pod{born: now})
				}
				for _, p := range pods {
					p.Configure(shared(c.rate/float64(len(pods))), "a", now-p.born)
				}
			}
			for _, p := range pods {
				for ; len(p.dueAt) > 0 && p.dueAt[0] <= now; p.dueAt = p.dueAt[1:] {
					p.Took(now-p.born, false)
					starts = append(starts, now)
				}
				for room, _ := p.Room(now-p.born, 0); len(p.dueAt) < room; {
					p.dueAt = append(p.dueAt, now+delay)
				}
			}
		}
		if mean := float64(len(starts)) / end.Seconds(); mean < c.least || mean > c.rate {
			t.Errorf("%.3f a second at a limit of %.3f", mean, c.rate)
		}
		for i, start := range starts {
			if after, _ := slices.BinarySearch(starts, start+c.window); after-i > c.most {
				t.Fatalf("%d starts in the %s from %s", after-i, c.window, start)
			}
		}
	}
}

func TestALowShareIsEarnedAndNotSavedUp(t *testing.T) {
	var g Gate
	g.Configure(shared(1.0/60), "a", 0)
	expect(t, &g, 59*time.Second, 0, 0, contract.GateRate)
	expect(t, &g, g.Next(0), 0, 1, contract.GateOpen)
	expect(t, &g, time.Hour, 0, 1, contract.GateOpen)
	g.Configure(shared(0), "a", time.Hour)
	expect(t, &g, time.Hour, 0, 0, contract.GateRate)
}

func TestOnlyAPodThatWasNeverNamedFallsBack(t *testing.T) {
	unnamed := contract.Settings{Rate: &contract.Rate{Fallback: 1}}
	var forgotten, dropped Gate
	forgotten.Configure(unnamed, "a", 0)
	expect(t, &forgotten, time.Minute, 0, 0, contract.GateRate)
	expect(t, &forgotten, forgotten.Next(0), 0, 1, contract.GateOpen)
	dropped.Configure(shared(1), "a", 0)
	dropped.Configure(unnamed, "a", time.Second)
	expect(t, &dropped, time.Hour, 0, 0, contract.GateRate)
}

// Every job fails at once for a minute.
func TestAnOutageCostsEachPodItsFailuresAndProbes(t *testing.T) {
	var g Gate
	g.Configure(contract.Settings{Breaker: &contract.Breaker{Failures: 5, Probe: 30 * time.Second}}, "a", 0)
	calls, now := 0, time.Duration(0)
	for ; now < time.Minute; now += 10 * time.Millisecond {
		if room, _ := g.Room(now, 0); room > 0 {
			g.Took(now, false)
			g.Failed(now)
			calls++
		}
	}
	if calls != 6 {
		t.Errorf("%d calls failed", calls)
	}
	expect(t, &g, now, 0, 0, contract.GateBreaker)
	now = g.Next(now)
	expect(t, &g, now, 0, 1, contract.GateBreaker)
	g.Took(now, false)
	g.Succeeded()
	expect(t, &g, now, 0, Unlimited, contract.GateOpen)
}

func TestCautionOutlastsTheRestartAndTheSuspects(t *testing.T) {
	var g Gate
	g.BeCautious(time.Minute, true)
	expect(t, &g, time.Hour, 0, 1, contract.GateCautious)
	g.Took(time.Hour, false)
	g.Took(61*time.Minute, true)
	g.Took(62*time.Minute, false)
	expect(t, &g, 63*time.Minute-1, 1, 0, contract.GateCautious)
	expect(t, &g, g.Next(62*time.Minute), 1, Unlimited, contract.GateOpen)
}

func TestSpreadFollowsDemand(t *testing.T) {
	for want, claims := range map[string][]*Claim{
		"[8]":     {{}},
		"[8 1 1]": {{Share: 8}, {}, {}},
		"[1 8]":   {{Share: 8}, {Share: 4, demand: 8}},
		"[6 2]":   {{Share: 8, demand: 16}, {Share: 1, demand: 2}},
		"[2 3 3]": {{Share: 8, demand: 16}, {demand: 8}, {demand: 8}},
	} {
		new(Priorities).Spread(8, claims, 0)
		var shares []int
		for _, c := range claims {
			shares = append(shares, c.Share)
		}
		if got := fmt.Sprint(shares); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheFirstNewMessageEndsACaution(t *testing.T) {
	var g Gate
	g.BeCautious(time.Second, false)
	g.Took(0, true)
	expect(t, &g, time.Second, 1, 0, contract.GateCautious)
	g.Took(2*time.Second, false)
	expect(t, &g, 2*time.Second, 1, Unlimited, contract.GateOpen)
}

// Every job goes wrong at once for ten minutes.
func TestInAnOutageAPodTriesOneMessageNowAndThen(t *testing.T) {
	var g Gate
	tries, now := 0, time.Duration(0)
	for ; now < 10*time.Minute; now += 10 * time.Millisecond {
		if room, _ := g.Room(now, 0); room > 0 {
			g.Took(now, false)
			g.WentWrong(Mishap{DeliveredAt: now, IsCrash: true, IsAnotherMessage: true}, now)
			tries++
		}
	}
	if tries > 40 || g.Next(now) > now+longestPauseAfterCrash {
		t.Errorf("%d tries, and the next is at %s", tries, g.Next(now))
	}

	// A long job need not end to show that the outage is over.
	now = g.Next(now)
	expect(t, &g, now, 0, 1, contract.GateBackoff)
	g.Took(now, false)
	expect(t, &g, now+minPatience-1, 1, 0, contract.GateBackoff)
	expect(t, &g, now+minPatience, 1, Unlimited, contract.GateOpen)
}

func TestOneMessageThatKeepsGoingWrongIsNoOutage(t *testing.T) {
	var g Gate
	for i := range 100 {
		g.WentWrong(Mishap{IsAnotherMessage: i == 0}, 0)
	}
	expect(t, &g, 0, 0, Unlimited, contract.GateOpen)
}
