package gate

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

func prioritiesOf(waits ...time.Duration) *Priorities {
	var targets []Target
	for i, wait := range waits {
		targets = append(targets, Target{Queue: fmt.Sprint(i), Wait: wait})
	}
	p := new(Priorities)
	p.Configure(targets, 0)
	return p
}

func TestQueuesAreAlikeUnlessTheirTargetsDiffer(t *testing.T) {
	for _, waits := range [][]time.Duration{{time.Second}, {time.Second, time.Second}, {0, 0}, {0, time.Second}, {-1, time.Second}} {
		if p := prioritiesOf(waits...); p.Queue("0") != nil {
			t.Errorf("the targets %v make a priority", waits)
		}
	}
}

func TestQuickQueuesShareInInverseProportionToTheirTargets(t *testing.T) {
	p := prioritiesOf(2*time.Second, 6*time.Second)
	p.queues[1].Finished(time.Millisecond, 0)
	urgent := &Claim{Queue: p.queues[0], demand: 16}
	bulk := &Claim{Queue: p.queues[1], demand: 16}
	if holdsBack := p.Spread(8, []*Claim{bulk, urgent}, 0); holdsBack || urgent.Share != 6 || bulk.Share != 2 {
		t.Errorf("the shares are %d and %d, and it holds back: %t", urgent.Share, bulk.Share, holdsBack)
	}
}

func TestOneLongJobMakesAQueueSlowForMinutes(t *testing.T) {
	p := prioritiesOf(2*time.Second, time.Minute)
	urgent, bulk := p.queues[0], p.queues[1]
	bulk.Finished(25*time.Second, 0)
	for now := time.Second; now <= 2*jobTimeMemory; now += time.Second {
		urgent.Runs(1, now)
		bulk.Finished(time.Millisecond, now)
		p.Spread(4, nil, now)
		if want := now < 2*jobTimeMemory; bulk.IsSlow() != want {
			t.Fatalf("after %s the queue is slow: %t", now, bulk.IsSlow())
		}
	}
}

// Jobs start and end at random, and each consumer with a backlog takes all of its share.
func TestSlowJobsLeaveASlotFreeAndUseTheRest(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		total := 2 + random.IntN(8)
		p := prioritiesOf(2*time.Second, time.Hour, 2*time.Hour)
		urgent := &Claim{Queue: p.queues[0]}
		claims := []*Claim{urgent}
		for range 1 + random.IntN(12) {
			claims = append(claims, &Claim{Queue: p.queues[1+random.IntN(2)]})
		}
		slow := claims[1:]

		for now := time.Duration(0); now < QuietAfterStart; now += time.Second {
			if c := slow[random.IntN(len(slow))]; c.Held > 0 {
				c.Held--
				c.Queue.Runs(c.Queue.running-1, now)
			}
			p.Spread(total, claims, now)
			running := 0
			for _, c := range slow {
				if started := c.Share - c.Held; started > 0 {
					c.Held = c.Share
					c.Served(now)
					c.Queue.Runs(c.Queue.running+started, now)
				}
				running += c.Held
			}
			if running != total-1 || urgent.Share != 1 {
				t.Fatalf("seed %d, at %s: slow jobs have %d of %d slots, and the urgent queue %d", seed, now, running, total, urgent.Share)
			}
		}
	}
}
