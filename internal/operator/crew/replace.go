package crew

import (
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/workload"
)

const (
	// stoppedPatience lets a client that lost its consumer reconnect by itself.
	stoppedPatience = 15 * time.Second
	// Rounds of replacing that get no job done are further and further apart.
	firstBackOff, longestBackOff = 30 * time.Second, 15 * time.Minute
)

// A Replacement is a pod that should make way for a new one.
type Replacement struct {
	workload.Pod
	// Spent is true if it has done its jobsPerPod. Otherwise it takes no work.
	Spent bool
}

// Replace names the pods to delete. Only a pod's own word that it holds nothing gets it deleted.
func (m *Memory) Replace(crew Crew, w Work, now time.Time) (gone []Replacement) {
	backOff := min(firstBackOff<<min(m.flow.replaced, 10), longestBackOff)
	due := w.waiting() && !w.Spec.Workers.Paused && (m.flow.replaced == 0 || now.Sub(m.flow.replacedAt) >= backOff)
	var round bool
	for _, p := range crew.live() {
		switch {
		case p.Report == nil || p.Held > 0 || p.Bypasses:
		case p.heldRejects() > 0:
			// They would go to the next pod and be rejected again, which counts toward their delivery limit.
		case p.Reported && p.gate() == contract.GateSpent && (!p.NoAck || p.Exited):
			gone = append(gone, Replacement{p.Pod, true})
		case due && p.useless(w, now):
			gone, round = append(gone, Replacement{Pod: p.Pod}), true
		}
	}
	if round {
		m.flow.replaced, m.flow.replacedAt = m.flow.replaced+1, now
	}
	return gone
}

func (p Member) useless(w Work, now time.Time) bool {
	switch {
	case p.Exited:
		return true // it found the queue empty, and the kubelet would keep it waiting for minutes
	case !p.ready() || !p.Known || p.TakesWork || p.NoAck || p.Report.HandlerTrouble != "":
		return false
	case p.past.workedAt.After(p.ReadySince):
		return lasted(p.past.workedAt, stoppedPatience, now)
	}
	// A new pod would be refused as well. One that has yet to work may only be slow to start.
	return p.Report.Refusal == "" && lasted(p.ReadySince, 2*w.startPatience(), now)
}
