package gate

import (
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
)

func TestACanaryTakesOnlyItsAllowanceAndEachAckGivesOneBack(t *testing.T) {
	var g Gate
	g.FollowRollout(&contract.Rollout{Allowances: map[string]int64{"pod": 2}}, "pod", "new", 0)
	g.Took(0, false)
	g.Took(0, false)
	g.Failed(0)
	if room, state := g.Room(0, 1); room != 0 || state != contract.GateCanary {
		t.Fatalf("with one job failed and one running, the room is %d and the gate %s", room, state)
	}
	g.Succeeded()
	if room, _ := g.Room(0, 0); room != 1 {
		t.Errorf("after an ack the room is %d", room)
	}
}

func TestOnlyAHaltHoldsARolloutOnceTheOperatorIsAway(t *testing.T) {
	const renewedAt = 30 * time.Second
	var canary, halted Gate
	canary.FollowRollout(&contract.Rollout{}, "pod", "new", 0)
	canary.FollowRollout(&contract.Rollout{Renewal: 1}, "pod", "new", renewedAt)
	halted.FollowRollout(&contract.Rollout{Halted: []string{"new"}}, "pod", "new", 0)

	end := renewedAt + contract.CanaryLease
	if !canary.HoldsRollout(end-1) || canary.Next(renewedAt) != end {
		t.Errorf("the canary does not wait until %s", end)
	}
	if room, _ := canary.Room(end, 0); room != Unlimited || canary.HoldsRollout(end) {
		t.Errorf("the canary is still held back at %s", end)
	}
	if room, state := halted.Room(time.Hour, 0); room != 0 || state != contract.GateHalted || !halted.HoldsRollout(time.Hour) {
		t.Errorf("the halted pod has the room %d and the gate %s", room, state)
	}
}

func TestAPodFromBeforeTheGuardIsLeftAlone(t *testing.T) {
	var g Gate
	g.FollowRollout(&contract.Rollout{}, "pod", "", 0)
	if room, _ := g.Room(0, 0); room != Unlimited || g.HoldsRollout(0) {
		t.Errorf("its room is %d", room)
	}
}
