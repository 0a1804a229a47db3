package suspect

import (
	"math/rand/v2"
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// A pod plays one job after another against a List.
type pod struct {
	List
	rules Rules
	now   time.Duration
	seen  map[uint64]bool
	// lastFresh numbers the messages that are used only once.
	lastFresh uint64
}

func newPod() *pod {
	return &pod{rules: Rules{MayBlame: true}, seen: map[uint64]bool{}, lastFresh: 1000}
}

func (p *pod) fresh() uint64 {
	p.lastFresh++
	return p.lastFresh
}

func (p *pod) goesWrong(fingerprint uint64, kind contract.Mishap) contract.FailureReason {
	p.now += time.Second
	message := Message{Fingerprint: fingerprint, Redelivered: p.seen[fingerprint]}
	p.seen[fingerprint] = true
	return p.WentWrong(Mishap{Message: message, Kind: kind, Alone: true, StartedAt: p.now}, p.rules, p.now)
}

func (p *pod) succeeds(fingerprint uint64) {
	p.now += time.Second
	p.Succeeded(fingerprint, p.now)
}

// mishapsUntilBlame is 0 if a hundred are not enough.
func (p *pod) mishapsUntilBlame(fingerprint uint64, kind contract.Mishap) int {
	for count := 1; count <= 100; count++ {
		if p.goesWrong(fingerprint, kind) != "" {
			return count
		}
	}
	return 0
}

func TestBlameNeedsAContrast(t *testing.T) {
	for name, c := range map[string]struct {
		between func(*pod)
		kind    contract.Mishap
		want    int
	}{
		"no other message":          {func(*pod) {}, contract.MishapCrashed, 0},
		"another succeeds":          {func(p *pod) { p.succeeds(p.fresh()) }, contract.MishapCrashed, 1},
		"a requeue takes more":      {func(p *pod) { p.succeeds(p.fresh()) }, contract.MishapRequeued, 5},
		"a job from before it ends": {func(p *pod) { p.Succeeded(p.fresh(), 0) }, contract.MishapCrashed, 0},
		"an outage begins": {func(p *pod) {
			p.succeeds(p.fresh())
			p.goesWrong(p.fresh(), contract.MishapCrashed)
		}, contract.MishapCrashed, 0},
		"another poison message makes it less sure": {func(p *pod) {
			p.goesWrong(p.fresh(), contract.MishapCrashed)
			for range 35 {
				p.succeeds(p.fresh())
			}
		}, contract.MishapCrashed, 2},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod()
			p.goesWrong(1, c.kind)
			p.goesWrong(1, c.kind)
			c.between(p)
			if got := p.mishapsUntilBlame(1, c.kind); got != c.want {
				t.Errorf("it is blamed after %d more mishaps, want %d (0 is never)", got, c.want)
			}
		})
	}
}

func TestAWorkerThatRequeuesAtRandomHasNoMessageBlamed(t *testing.T) {
	for _, share := range []float64{0.01, 0.1, 0.3, 0.6} {
		random := rand.New(rand.NewPCG(1, 0))
		p := newPod()
		var waiting []uint64
		for range 50_000 {
			// New messages and returned ones take turns.
			message := p.fresh()
			if len(waiting) > 0 && random.IntN(len(waiting)+1) > 0 {
				message = waiting[0]
				waiting = waiting[1:]
			}
			if random.Float64() >= share {
				p.succeeds(message)
				continue
			}
			waiting = append(waiting, message)
			if p.goesWrong(message, contract.MishapRequeued) != "" {
				t.Fatalf("a good message was blamed where %.0f%% of jobs are requeued", 100*share)
			}
		}
	}
}

func TestOneSuspectThatSucceedsClearsThoseOfTheSameOutage(t *testing.T) {
	p := newPod()
	for _, message := range []uint64{1, 1, 2, 2} {
		p.goesWrong(message, contract.MishapCrashed)
	}
	if !p.IsSuspect(2) {
		t.Fatal("two crashes made no suspect")
	}
	p.succeeds(1)
	if p.Knows(2) {
		t.Error("the other is still known")
	}
}

func TestAnOutageDoesNotUseUpADeliveryLimit(t *testing.T) {
	p := newPod()
	p.rules.DeliveryLimit = new(int32(3))
	p.goesWrong(2, contract.MishapRequeued)
	if got := p.mishapsUntilBlame(1, contract.MishapRequeued); got != 0 {
		t.Fatalf("it was blamed after %d mishaps in an outage", got)
	}
	p.succeeds(p.fresh())
	if got := p.mishapsUntilBlame(1, contract.MishapRequeued); got != 4 {
		t.Errorf("afterwards it is blamed at mishap %d, want 4", got)
	}
}

func TestPodsFindAPoisonMessageTogether(t *testing.T) {
	handOver := func(from, to *pod) {
		for _, evidence := range from.Evidence(contract.MaxEvidence, from.now) {
			to.Inherit(evidence, to.now)
		}
	}
	crashing, working, next := newPod(), newPod(), newPod()
	crashing.goesWrong(1, contract.MishapCrashed)
	crashing.goesWrong(1, contract.MishapCrashed)
	handOver(crashing, working)
	if got := working.Evidence(contract.MaxEvidence, working.now); len(got) > 0 {
		t.Errorf("a pod that has added nothing hands on %+v", got)
	}
	working.succeeds(working.fresh())
	handOver(working, next)

	next.seen[1] = true
	if got := next.mishapsUntilBlame(1, contract.MishapCrashed); got != 1 {
		t.Errorf("the third pod blames it after %d crashes, want 1", got)
	}
}

func TestAListStaysSmall(t *testing.T) {
	p := newPod()
	for range 10 * maxRecords {
		p.goesWrong(p.fresh(), contract.MishapRequeued)
	}
	if len(p.records) > maxRecords || len(p.byFingerprint) > maxRecords {
		t.Errorf("it has %d records, and finds %d", len(p.records), len(p.byFingerprint))
	}
}

func TestSuspectsOfOneOutageAreNotBlamedInTheNext(t *testing.T) {
	p := newPod()
	for _, message := range []uint64{1, 2, 3} {
		p.goesWrong(message, contract.MishapCrashed)
	}
	p.succeeds(p.fresh())
	for range 50 {
		for _, message := range []uint64{1, 2, 3} {
			if p.goesWrong(message, contract.MishapCrashed) != "" {
				t.Fatalf("message %d was blamed, although all three go wrong", message)
			}
		}
	}
}

func TestAMishapInAnotherPodPutsNoSuspectAheadOfOtherMessages(t *testing.T) {
	p := newPod()
	evidence := contract.Evidence{Fingerprint: 1, Mishaps: 2, Alone: 2}
	p.Inherit(evidence, p.now)
	evidence.Contrast = true
	evidence.Overtaken = true
	p.Inherit(evidence, p.now)
	if !p.Standing(1, p.now).IsDue {
		t.Error("a success in another pod earns it no trial")
	}
	evidence.Mishaps++
	evidence.Overtaken = false
	p.Inherit(evidence, p.now)
	if p.Standing(1, p.now).IsDue {
		t.Error("it has had that trial, and is due for another")
	}
}

func TestAMessageThatNeverGoesWrongAloneBecomesASuspect(t *testing.T) {
	p := newPod()
	for range 3 {
		p.WentWrong(Mishap{Message: Message{Fingerprint: 1}, Kind: contract.MishapCrashed}, p.rules, p.now)
	}
	if standing := p.Standing(1, p.now); !standing.IsSuspect || !standing.Isolate {
		t.Errorf("its standing is %+v", standing)
	}
}

func TestOnlyAMishapThatFollowsASuccessGetsAnotherGoAtOnce(t *testing.T) {
	p := newPod()
	p.succeeds(p.fresh())
	p.goesWrong(1, contract.MishapRequeued)
	p.goesWrong(2, contract.MishapRequeued)
	if p.IsSuspect(1) || !p.IsSuspect(2) {
		t.Errorf("the first is a suspect: %t; the second: %t", p.IsSuspect(1), p.IsSuspect(2))
	}
}

func TestASuspectThatCrashesTheWorkerLetsABacklogGoFirst(t *testing.T) {
	p := newPod()
	p.goesWrong(1, contract.MishapCrashed)
	crashedAt := p.now
	p.succeeds(p.fresh())
	if standing := p.Standing(1, crashedAt+contract.CrashTrialDelay-1); !standing.HasWaited || standing.IsDue {
		t.Errorf("within the delay it stands at %+v", standing)
	}
	if standing := p.Standing(1, crashedAt+contract.CrashTrialDelay); !standing.IsDue {
		t.Errorf("after the delay it stands at %+v", standing)
	}
}

func TestASuccessInAnotherPodEndsTheOutageThatAPodRemembers(t *testing.T) {
	p := newPod()
	for _, message := range []uint64{2, 1, 1} {
		p.goesWrong(message, contract.MishapCrashed)
	}
	p.Inherit(contract.Evidence{Fingerprint: 1, Mishaps: 2, Alone: 2, Contrast: true, Overtaken: true}, p.now)
	if p.mishapsUntilBlame(1, contract.MishapCrashed) == 0 {
		t.Error("it is never blamed")
	}
}

func TestOneCrashAfterSomeRequeuesBlamesNothing(t *testing.T) {
	p := newPod()
	p.goesWrong(1, contract.MishapRequeued)
	p.goesWrong(1, contract.MishapRequeued)
	p.succeeds(p.fresh())
	if got := p.mishapsUntilBlame(1, contract.MishapCrashed); got != minAlone {
		t.Errorf("it is blamed at crash %d, want %d", got, minAlone)
	}
}

func TestARedrivenMessageNeedsANewContrast(t *testing.T) {
	p := newPod()
	p.goesWrong(1, contract.MishapCrashed)
	p.succeeds(p.fresh())
	if p.mishapsUntilBlame(1, contract.MishapCrashed) == 0 {
		t.Fatal("it was not blamed at first")
	}
	p.Rejected(1)
	p.seen[1] = false
	if got := p.mishapsUntilBlame(1, contract.MishapCrashed); got != 0 {
		t.Errorf("it is blamed again after %d crashes", got)
	}
}

func TestEachPoisonMessageOfAnOrderedQueueReachesItsDeliveryLimit(t *testing.T) {
	p := newPod()
	p.rules = Rules{MayBlame: true, DeliveryLimit: new(int32(3)), Ordered: true}
	for message := range uint64(3) {
		if got := p.mishapsUntilBlame(message, contract.MishapRequeued); got != 4 {
			t.Errorf("message %d is blamed at mishap %d, want 4", message, got)
		}
		p.Rejected(message)
	}
}

func TestAnOutageThatOtherPodsHaveMetBlamesNothing(t *testing.T) {
	p := newPod()
	for _, message := range []uint64{1, 2, 3} {
		p.Inherit(contract.Evidence{Fingerprint: message, Mishaps: 2, Alone: 1, Crashes: 1, Contrast: true}, p.now)
	}
	p.seen[1] = true
	if got := p.mishapsUntilBlame(1, contract.MishapCrashed); got != 0 {
		t.Errorf("it is blamed after %d crashes, although all three go wrong", got)
	}
}

func TestAMessageThatFailsInAnotherPodEndsNoOutage(t *testing.T) {
	p := newPod()
	for _, message := range []uint64{1, 2, 3} {
		p.goesWrong(message, contract.MishapCrashed)
	}
	p.Inherit(contract.Evidence{Fingerprint: 3, BlamedBefore: contract.ReasonCrashed, Overtaken: true}, p.now)
	if !p.history.othersGoWrong(1) {
		t.Error("the pod has forgotten that other messages go wrong")
	}
}

func TestTheTwinOfAFailedMessageLetsOthersPassInTheNextPod(t *testing.T) {
	first, next := newPod(), newPod()
	first.Arrived(Message{Fingerprint: 1, IsRetry: true, LastFailure: contract.ReasonRequeued}, first.now)
	first.goesWrong(1, contract.MishapRequeued)
	next.Inherit(first.Evidence(contract.MaxEvidence, first.now)[0], next.now)
	if standing := next.Standing(1, next.now); !standing.IsSuspect || standing.IsDue {
		t.Errorf("with no success since its mishap it stands at %+v", standing)
	}
}
