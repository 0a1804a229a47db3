package pods

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// A Pod is the state of one worker pod.
type Pod struct {
	// The first group of fields comes from Kubernetes, and is the tracker's input.

	Name      string
	UID       types.UID
	IPs       []string
	CreatedAt time.Time
	// ReadySince is zero for a pod that is not ready.
	ReadySince  time.Time
	Terminating bool
	// HasUnreadyContainer is true if a container other than the sidecar is not ready. The rollout guard
	// keeps a pod unready through the sidecar, so this is what the pod's own probes say.
	HasUnreadyContainer bool
	// Template is the hash of the pod template that it was made from. It is unrelated to Report.Revision,
	// which is the revision of the sidecar's settings and changes while the pod runs.
	Template string
	// SidecarImage is "" for a pod without the sidecar.
	SidecarImage string
	// Drains is true if its worker gets SIGTERM only after the sidecar's drain.
	Drains bool
	// SkipsDrain names the other containers that get SIGTERM at once.
	SkipsDrain []string
	// GracePeriod is how long it really gets to terminate, which admission may have set below its template's.
	GracePeriod time.Duration
	// MarkedForRemoval is true if it has the deletion cost that makes its ReplicaSet remove it first.
	MarkedForRemoval bool
	// Failing is why it cannot work, or "". Crashing is true if the reason is a crash loop.
	Failing  string
	Crashing bool
	// Exited is true while its worker has ended without an error, and waits to be started again.
	Exited bool
	// RestartsAt is when the kubelet will start its worker again, and is zero while the worker runs.
	// StoppedAt is when its worker last ended, if ever.
	RestartsAt time.Time
	StoppedAt  time.Time
	// KeepsFinishing is true if the crash loop is of a worker that exits with 0.
	KeepsFinishing bool
	// SidecarEnded is how its sidecar ended if that was lately restarted, or "".
	SidecarEnded string
	// CredentialsStamp says which change of the workers' user the pod was made after, or is "".
	CredentialsStamp string

	// The tracker fills in the rest.

	// RunsHandler is Sources.HasHandler.
	RunsHandler bool

	// These are what the sidecar says, and are zero without a fresh report.

	// Report must not be changed.
	Report *contract.Report
	Gate   contract.Gate
	// Consumers are those that the worker believes it has.
	Consumers int64
	// Deferred are the held messages that the worker has put off until later.
	Deferred int64
	// HeldRejects are rejected messages that the sidecar keeps unacked, since the broker would drop them.
	HeldRejects int64
	// Suspects are messages that keep going wrong, and that the sidecar keeps unacked so that others can pass.
	Suspects int64
	// Overdue are the held messages whose jobs have passed their timeout.
	Overdue int64
	// LostJobs may still be running, although their messages have gone back to the queue. They are not part of Held.
	LostJobs int64
	// Ended is the jobs that have ended since the last observation.
	Ended Jobs
	// ReportError is why the operator did not accept the pod's last report, or "". It is unrelated to
	// Report.Refusal, which is the broker refusing the worker.
	ReportError string

	// These say how far the report can be trusted.

	// UsesSidecar is true if its work is known to pass through the sidecar.
	UsesSidecar bool
	// Bypasses is true if it has a sidecar, but takes work on a connection of its own. It is false
	// again once the broker no longer shows that work.
	Bypasses bool
	// JudgedFromReport is true if the next group comes from its report, and false if from the broker's view.
	// A pod can have a Report and still be judged from the broker's view.
	JudgedFromReport bool

	// These say what the pod does at the broker.

	// ActivityKnown is false if it may do more than this group shows.
	ActivityKnown bool
	// TakesWork is true if it consumes or polls.
	TakesWork bool
	// Held is its unacked messages. A report's count leaves out HeldRejects and Suspects. The broker's count
	// includes them, since the broker cannot tell them from other unacked messages.
	Held int64
	// JobsUntracked is true if its running jobs do not show in Held, since their messages are acked already.
	JobsUntracked bool
	// AskedNoAck is true if the worker itself asked for no-ack, which implies JobsUntracked. The two differ
	// only in the broker's view of a pod that acks before each job because of the ack mode Auto.
	AskedNoAck bool
	// DrainsSafely is true if removing it interrupts no job, since its sidecar lets the jobs end first.
	DrainsSafely bool

	// These come from its earlier reports. Each is zero if it does not apply.

	// WorkerUpSince is since when its worker has dialled the sidecar and its own containers have been ready.
	WorkerUpSince time.Time
	// WorkedAt is when it last took work through its sidecar.
	WorkedAt time.Time
	// OutlastsFailures is true if it has been running jobs for much longer than the failing jobs ran, with
	// none ending. That is evidence that not every job fails.
	OutlastsFailures bool
	// PolledAt has when it last used basic.get on each entry of its report, by the queue's name. It must not be changed.
	PolledAt map[string]time.Time
	// RefusedAt is when one of its connections or channels was last refused or ended.
	RefusedAt time.Time
	// TimedOutSince is when its gate closed because a job passed its timeout.
	TimedOutSince time.Time
	// TroubledSince is when the broker began to refuse it, or its handler began to fail.
	TroubledSince time.Time
	// DrainedSince is when its drain ended.
	DrainedSince time.Time
}

// Ready tells whether Kubernetes takes the pod to be ready.
func (p *Pod) Ready() bool { return !p.ReadySince.IsZero() }

// WorkerIsDown tells whether its worker has ended, and waits for the kubelet to start it again.
func (p *Pod) WorkerIsDown() bool { return !p.RestartsAt.IsZero() }

// WorkerHasCrashed tells whether its sidecar has seen the worker go away during a job, and none connect
// since. Kubernetes may go on showing such a pod as ready for a long time.
func (p *Pod) WorkerHasCrashed() bool {
	if p.Report == nil || p.TakesWork {
		return false
	}
	// With a refusal, a worker has come back since, and it is the broker that keeps it away.
	isAbsent := p.Report.Connections == 0 && p.Report.Refusal == ""
	return isAbsent && p.Report.Mishap == contract.MishapCrashed
}

// YetToAskForWork tells whether its sidecar runs, but has never seen the worker consume or poll.
func (p *Pod) YetToAskForWork() bool { return p.Report != nil && p.WorkedAt.IsZero() && !p.TakesWork }

// Advice is a sentence, with a space before it, on what to do about Failing. It is "" if the logs must tell.
func (p *Pod) Advice() string {
	if !p.KeepsFinishing {
		return ""
	}
	advice := " If the worker is meant to exit after a number of jobs, set spec.workers.jobsPerPod to that number, " +
		"so that its pod is replaced without a back-off."
	if !p.HasSidecar() {
		advice += " That needs spec.workers.sidecar."
	}
	return advice
}

// HasSidecar tells whether the pod can follow the settings and send reports.
func (p *Pod) HasSidecar() bool { return p.SidecarImage != "" }

// ReportsJobs tells whether its reports show when each job begins and ends. With no-ack, nothing shows the end.
func (p *Pod) ReportsJobs() bool { return p.JudgedFromReport && !p.AskedNoAck }

// Exhausted tells whether it has taken its jobsPerPod, and so takes no more.
func (p *Pod) Exhausted() bool { return p.JudgedFromReport && p.Gate == contract.GateExhausted }

// Slots is how many jobs the pod can really run at once at present, where an unrestrained pod runs
// concurrency. A pause and a rate limit are not counted, since they are the spec's and apply to all pods.
func (p *Pod) Slots(concurrency int64) int64 {
	free := concurrency
	if p.RunsHandler {
		// Only a handler's lost jobs are certain to run, so the sidecar keeps no slot for any others.
		free = max(concurrency-p.LostJobs, 0)
	}
	switch p.Gate {
	case contract.GateCanary, contract.GateHalted:
		return min(free, p.Held-p.Deferred)
	case contract.GateCautious, contract.GateBackoff, contract.GateBreaker:
		return min(free, 1)
	case contract.GateTimedOut:
		// It takes no new message, so only the jobs that still run in time count.
		return min(free, max(p.Held-p.Deferred-p.Overdue, 0))
	}
	return free
}

// Status says what the pod does. queueUnacked is the broker's count for all pods, or nil if that is unknown.
func (p *Pod) Status(queueUnacked *int64) v1alpha1.PodStatus {
	status := v1alpha1.PodStatus{Name: p.Name, State: v1alpha1.PodUnknown, Source: v1alpha1.SourceBroker}
	// The queue's count is newer than the broker's view of a pod, but older than a report.
	nothingHeld := queueUnacked != nil && *queueUnacked == 0
	if p.JudgedFromReport {
		status.Source = v1alpha1.SourceReport
		nothingHeld = false
	}
	status.Restraint = p.restraint()
	status.Suspects = p.Suspects
	// The rollout guard keeps a pod unready long after it has started.
	hasStarted := p.Ready() || p.TakesWork && p.Report != nil && p.Report.HoldsRollout
	switch {
	case p.Terminating:
		status.State = v1alpha1.PodDraining
	case p.Held > 0 && !nothingHeld:
		status.State = v1alpha1.PodBusy
	case p.Gate == contract.GateHalted:
		status.State = v1alpha1.PodHalted
	case p.Failing != "" && !p.TakesWork, p.WorkerHasCrashed():
		status.State = v1alpha1.PodFailing
	case !hasStarted || p.YetToAskForWork():
		status.State = v1alpha1.PodStarting
	case !p.JobsUntracked && (p.ActivityKnown || nothingHeld):
		status.State = v1alpha1.PodIdle
	}
	return status
}

// restraint names what keeps the pod from running all the jobs that the spec allows, or is "".
func (p *Pod) restraint() v1alpha1.PodRestraint {
	switch p.Gate {
	case contract.GateCautious:
		return v1alpha1.RestraintCautious
	case contract.GateBackoff:
		return v1alpha1.RestraintBackoff
	case contract.GateBreaker:
		return v1alpha1.RestraintBreaker
	case contract.GateTimedOut:
		return v1alpha1.RestraintTimedOut
	case contract.GateExhausted:
		return v1alpha1.RestraintExhausted
	}
	if p.LostJobs > 0 {
		return v1alpha1.RestraintLostJobs
	}
	// A halted pod has a state of its own.
	if p.Report != nil && p.Report.HoldsRollout && p.Gate != contract.GateHalted {
		return v1alpha1.RestraintCanary
	}
	return ""
}
