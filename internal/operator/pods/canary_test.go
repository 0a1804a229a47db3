package pods

import (
	"testing"

	"workqueue.dev/operator/internal/contract"
)

func TestAPodThatTheRolloutGuardJudgesIsShownAsACanary(t *testing.T) {
	wants := map[contract.Gate]string{"": "Canary", contract.GateCanary: "Canary", contract.GateHalted: "", contract.GateCautious: "Cautious"}
	for gate, want := range wants {
		pod := Pod{Gate: gate, Report: &contract.Report{Gate: gate, HoldsRollout: true}}
		if got := pod.Status(nil).Restraint; string(got) != want {
			t.Errorf("with the gate %q the restraint is %q, want %q", gate, got, want)
		}
	}
}
