package autoscaler

import (
	"encoding/json"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/decision"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/operator/reports"
	"workqueue.dev/operator/internal/problem"
)

// podFacts state outright what the tracker would have concluded about a pod.
type podFacts struct {
	Name, SidecarImage                   string
	Ready, Terminating                   bool
	Protected, Known, TakesWork, AutoAck bool
	Unacked                              int64
	CreatedAt                            time.Time
	GracePeriod                          time.Duration
	Report                               *contract.Report
}

// receive has the pod send a report, which the operator may refuse.
func (f *podFacts) receive(t *testing.T, report contract.Report) {
	report.Pod = "team/" + f.Name
	line, err := json.Marshal(report)
	if err != nil {
		t.Fatal(err)
	}
	f.Report, err = reports.Parse(line, report.Pod)
	f.Known = err == nil
	if f.Known {
		f.Unacked = f.Report.Total().Held
	}
}

type deploymentFacts struct {
	Replicas                                          int32
	Pods                                              []podFacts
	RollingOut, MixedTemplates, Crashing, AckTimeouts bool
	HasHandler                                        bool
	CannotGrow                                        string
}

// input has the real tracker read the reports, and then puts the stated facts in place of its conclusions.
func (d deploymentFacts) input(tracker *pods.Tracker, counts queuestats.Counts, now time.Time) metrics.Input {
	sources := pods.Sources{Reports: map[string]*contract.Report{}, HasHandler: d.HasHandler}
	for _, facts := range d.Pods {
		pod := &pods.Pod{
			Name: facts.Name, UID: types.UID(facts.Name), CreatedAt: facts.CreatedAt,
			Terminating: facts.Terminating, GracePeriod: facts.GracePeriod, SidecarImage: facts.SidecarImage,
		}
		if facts.Ready {
			pod.ReadySince = now
		}
		sources.Pods = append(sources.Pods, pod)
		sources.Reports[facts.Name] = facts.Report
	}
	state := tracker.Observe(sources, now)
	for i, facts := range d.Pods {
		pod := state.Pods[i]
		// A pod that holds more than it reports bypasses its sidecar.
		pod.JudgedFromReport = facts.Report != nil && facts.Report.Total().Held >= facts.Unacked
		pod.AskedNoAck = pod.JudgedFromReport && facts.Report.Total().NoAck
		pod.JobsUntracked = facts.AutoAck || pod.AskedNoAck
		pod.DrainsSafely = facts.Protected
		pod.ActivityKnown = facts.Known
		pod.TakesWork = facts.TakesWork
		pod.Held = facts.Unacked
	}
	deployment := metrics.Deployment{
		Replicas: d.Replicas, RollingOut: d.RollingOut, MixedTemplates: d.MixedTemplates,
		CannotGrow: d.CannotGrow, Crashing: d.Crashing, AckTimeouts: d.AckTimeouts,
	}
	return metrics.Input{Now: now, Deployment: deployment, State: state, Counts: counts}
}

// A verdict is the parts of a Result that the tests look at.
type verdict struct {
	decision.Decision
	Caveat                         problem.Problem
	JobTime, UnknownFor, StartLead time.Duration
	Waits                          []metrics.Wait
}

func verdictOf(r Result) verdict {
	s := r.Snapshot
	return verdict{Decision: r.Decision, Caveat: r.Caveat, JobTime: s.JobTime, UnknownFor: s.UnknownFor, StartLead: s.StartLead, Waits: s.Waits}
}

// newAutoscaler has learned a job time before, unless that is 0.
func newAutoscaler(now time.Time, jobTime time.Duration) *Autoscaler {
	return New(&v1alpha1.WorkQueueStatus{JobDuration: v1alpha1.Duration(jobTime.String())}, now)
}
