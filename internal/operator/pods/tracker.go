package pods

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/contract"
)

const (
	// pollMemory is how long a worker that uses basic.get may go without, and still count as taking work.
	pollMemory = time.Minute
	// provenTemplatesKept covers a few rollouts that overlap, or are undone.
	provenTemplatesKept = 4
)

// Sources are the inputs of one observation.
type Sources struct {
	// Pods have their fields from Kubernetes. The tracker fills in the others.
	Pods List
	// Reports are the fresh ones, and ReportErrors say why a pod's last was not accepted.
	// Both are by the pod's name.
	Reports      map[string]*contract.Report
	ReportErrors map[string]string
	Broker       BrokerView
	// Gated is true if the spec may make a sidecar cancel a willing worker's consumers, as a pause does.
	Gated bool
	// HasHandler is true if the spec has a handler, and not an AMQP worker.
	HasHandler bool
	// WasNoAck is the last State.NoAckWorker. It is an input so that the status can carry it over a restart.
	WasNoAck bool
	// StoredSettings are those in the workers' Secret, or nil. They carry State.Evidence over a restart.
	StoredSettings *contract.Settings
}

// A State is what is known of a Deployment's pods at one moment.
type State struct {
	Pods   List
	Broker BrokerView
	// NoAckWorker is true if the worker consumes with no-ack, or did when it was last seen.
	NoAckWorker bool
	// Deltas are what the reports have counted since the last observation. A queue without news has none.
	Deltas   []QueueDelta
	Outcomes Outcomes
	// Evidence is what the pods are to tell each other of suspect messages.
	Evidence []contract.Evidence
}

// A Tracker follows the pods of one Deployment. Its zero value is ready for use.
type Tracker struct {
	// startedAt is the time of the first Observe.
	startedAt time.Time
	// observations counts the calls of Observe, so that the histories of pods that have gone can be found.
	observations int
	histories    map[types.UID]*history
	// provenTemplates are the pod templates whose workers have been seen to work through the sidecar.
	provenTemplates []string
	outcomes        outcomeLog
	evidence        sharedEvidence
}

// A history is what one pod's earlier reports said.
type history struct {
	lastObservation int
	// report is the last one, however old, and total adds up its queues.
	report *contract.Report
	total  contract.QueueReport

	// unreportedSince is since when the reports that it once sent are missing.
	unreportedSince time.Time
	// bypasses is the last answer that the broker's view gave.
	bypasses bool

	// busySince is since when it has been running jobs, with none ending.
	busySince     time.Time
	polledAt      map[string]time.Time
	refusedAt     time.Time
	timedOutSince time.Time
	workedAt      time.Time
	workerUpSince time.Time
	troubledSince time.Time
	drainedSince  time.Time
}

// Observe joins the sources. It completes the pods that it is given, and returns them in the state.
func (t *Tracker) Observe(sources Sources, now time.Time) State {
	if t.startedAt.IsZero() {
		t.startedAt = now
		t.histories = map[types.UID]*history{}
	}
	t.observations++
	t.evidence.restore(sources.StoredSettings, now)

	var news changes
	for _, pod := range sources.Pods {
		pod.RunsHandler = sources.HasHandler
		pod.Report = sources.Reports[pod.Name]
		pod.ReportError = sources.ReportErrors[pod.Name]
		past := t.historyOf(pod)
		pod.Ended = Jobs{}
		if pod.Report != nil {
			pod.Ended = t.readReport(pod.Report, past, &news, now)
		}
		past.unreportedSince = Since(past.unreportedSince, pod.Report == nil && past.report != nil, now)
		past.workerUpSince = Since(past.workerUpSince, past.hasDialled() && !pod.HasUnreadyContainer, now)
		copyFromHistory(pod, past)
		t.checkPath(pod, past, sources.Broker)
	}
	// One pod can prove the template of all, so none is judged until all have been read.
	for _, pod := range sources.Pods {
		t.judge(pod, sources, now)
	}
	if len(t.histories) > len(sources.Pods) {
		maps.DeleteFunc(t.histories, func(_ types.UID, h *history) bool { return h.lastObservation != t.observations })
	}

	t.outcomes.weigh(news.latest, sources.Pods.Any(func(p *Pod) bool { return p.OutlastsFailures }), now)
	return State{
		Pods:        sources.Pods,
		Broker:      sources.Broker,
		NoAckWorker: isNoAckWorker(sources),
		Deltas:      news.queues,
		Evidence:    t.evidence.update(sources.Pods, now),
		Outcomes:    t.outcomes.summarize(news.latest, now),
	}
}

// TotalJobs counts the jobs that have ended since the tracker's first Observe.
func (t *Tracker) TotalJobs() Jobs { return t.outcomes.total }

func (t *Tracker) historyOf(pod *Pod) *history {
	past := t.histories[pod.UID]
	if past == nil {
		past = &history{}
		t.histories[pod.UID] = past
	}
	past.lastObservation = t.observations
	return past
}

// readReport counts what is new in a pod's report, and brings the pod's history up to date.
func (t *Tracker) readReport(report *contract.Report, past *history, news *changes, now time.Time) (ended Jobs) {
	var delta reportDelta
	// A report is never changed, and Observe is given the same pointer until the pod sends another.
	// So comparing the pointers is enough to skip a report that has been counted already.
	isNewReport := report != past.report
	if isNewReport {
		sidecarPredatesTracker := report.Uptime > now.Sub(t.startedAt)
		if past.report == nil && sidecarPredatesTracker {
			// These counters reach back to before the first Observe. They tell how long jobs take, but not when they ran.
			earlier := subtract(nil, report)
			news.addJobTimes(earlier)
			delta.polled = earlier.polled
			delta.refused = earlier.refused
		} else {
			delta = subtract(past.report, report)
			news.add(delta)
		}
		isLate := past.wasOutOfReach(report, now)
		past.report = report
		past.total = report.Total()
		if isLate {
			// These jobs may have ended minutes ago, so they say nothing of how work goes now.
			t.outcomes.recordLate(delta, now)
		} else {
			news.addLatest(delta.ended)
			t.outcomes.record(delta, past.total.NoAck, past.busyFor(now), now)
		}
	}

	for _, queue := range delta.polled {
		if past.polledAt == nil {
			past.polledAt = map[string]time.Time{}
		}
		past.polledAt[queue] = now
	}
	if delta.refused {
		past.refusedAt = now
	}
	total := &past.total
	if delta.ended != (Jobs{}) {
		past.busySince = time.Time{}
	}
	past.busySince = Since(past.busySince, total.Held > total.Deferred+total.Overdue, now)

	// The first report of a sidecar that predates the tracker has no delta, so its total stands in for one.
	hasUnrecordedDelivery := total.Delivered > 0 && past.workedAt.IsZero()
	tookDelivery := delta.delivered || hasUnrecordedDelivery
	isWorking := total.Consumers > 0 || total.Held > 0
	if isWorking || len(delta.polled) > 0 || tookDelivery {
		past.workedAt = now
	}
	past.troubledSince = Since(past.troubledSince, report.Refusal != "" || report.HandlerTrouble != "", now)
	past.timedOutSince = Since(past.timedOutSince, report.Gate == contract.GateTimedOut, now)
	past.drainedSince = Since(past.drainedSince, report.Gate == contract.GateDrained, now)
	return delta.ended
}

// wasOutOfReach tells whether the pod's sidecar has run for a while unheard before this report.
func (h *history) wasOutOfReach(report *contract.Report, now time.Time) bool {
	if h.report == nil {
		return report.Uptime >= ConnectTimeout
	}
	return !h.unreportedSince.IsZero() && now.Sub(h.unreportedSince) >= ConnectTimeout
}

// hasDialled tells whether the worker has tried to connect to this run of the sidecar.
func (h *history) hasDialled() bool {
	return h.report != nil && (h.report.Connects > 0 || h.report.Refusals > 0)
}

func (h *history) busyFor(now time.Time) time.Duration {
	if h.busySince.IsZero() {
		return 0
	}
	return now.Sub(h.busySince)
}

func copyFromHistory(pod *Pod, past *history) {
	pod.WorkerUpSince = past.workerUpSince
	pod.WorkedAt = past.workedAt
	pod.RefusedAt = past.refusedAt
	pod.PolledAt = past.polledAt
	pod.TimedOutSince = past.timedOutSince
	pod.TroubledSince = past.troubledSince
	pod.DrainedSince = past.drainedSince
	if pod.Report == nil {
		pod.Gate = ""
		pod.Consumers = 0
		pod.Deferred = 0
		pod.HeldRejects = 0
		pod.Suspects = 0
		pod.Overdue = 0
		pod.LostJobs = 0
		return
	}
	pod.Gate = pod.Report.Gate
	pod.Consumers = int64(past.total.Consumers)
	pod.Deferred = past.total.Deferred
	pod.HeldRejects = past.total.HeldRejects
	pod.Suspects = past.total.Suspects
	pod.Overdue = past.total.Overdue
	pod.LostJobs = pod.Report.LostJobs
}

// checkPath finds out whether the pod's work goes through its sidecar or around it.
func (t *Tracker) checkPath(pod *Pod, past *history, broker BrokerView) {
	usage := broker.ByPod[pod.Name]
	worksAtBroker := pod.HasSidecar() && usage.TakesWork()
	// Just after a sidecar's restart, the broker may still show the work of the one before.
	sidecarSawNoWork := pod.Report != nil && pod.WorkedAt.IsZero() && pod.Report.Uptime > ConnectTimeout/2
	// Only the broker can show that a bypass has ended, so the last answer stands while it cannot be read.
	if broker.Known {
		past.bypasses = worksAtBroker && (usage.Anonymous || sidecarSawNoWork)
	}
	pod.Bypasses = past.bypasses

	provesTemplate := !pod.Bypasses && (worksAtBroker || !pod.WorkedAt.IsZero())
	if provesTemplate && !slices.Contains(t.provenTemplates, pod.Template) {
		t.provenTemplates = append(t.provenTemplates, pod.Template)
		if len(t.provenTemplates) > provenTemplatesKept {
			t.provenTemplates = t.provenTemplates[1:]
		}
	}
}

// judge says what the pod does: from its report if that can be trusted, and else from the broker's view.
func (t *Tracker) judge(pod *Pod, sources Sources, now time.Time) {
	pod.UsesSidecar = !pod.Bypasses && slices.Contains(t.provenTemplates, pod.Template)
	pod.JudgedFromReport = pod.UsesSidecar && pod.Report != nil
	if pod.JudgedFromReport {
		judgeFromReport(pod, t.histories[pod.UID], now)
	} else {
		judgeFromBroker(pod, sources)
	}
	pod.OutlastsFailures = pod.JudgedFromReport && t.outcomes.outlastsFailures(t.histories[pod.UID].busySince, now)
	pod.DrainsSafely = pod.Drains && pod.UsesSidecar && !pod.AskedNoAck
}

func judgeFromReport(pod *Pod, past *history, now time.Time) {
	pod.ActivityKnown = true
	pod.TakesWork = pod.Consumers > 0
	for _, polledAt := range past.polledAt {
		pod.TakesWork = pod.TakesWork || now.Sub(polledAt) < pollMemory
	}
	pod.Held = past.total.Held
	pod.AskedNoAck = past.total.NoAck
	// In the ack mode Auto the sidecar acks early at the broker, but reports the job as held until the
	// worker acks it. So only a worker that asked for no-ack, and never acks, hides its jobs from a report.
	pod.JobsUntracked = past.total.NoAck
}

func judgeFromBroker(pod *Pod, sources Sources) {
	broker := sources.Broker
	usage := broker.ByPod[pod.Name]
	pod.TakesWork = usage.TakesWork()
	pod.Held = usage.Unacked
	pod.JobsUntracked = slices.ContainsFunc(usage.Consumers, usesAutoAck)
	pod.AskedNoAck = slices.ContainsFunc(usage.Consumers, usesNoAck)

	// A pod that the broker does not show may be idle, or its consumers may be hidden in one of two ways.
	mayBeUnmatched := !pod.UsesSidecar && broker.Unmatched.Any()
	// A sidecar that reports no connection has no consumer to hold back.
	isCutOff := pod.Report != nil && pod.Report.Connections == 0
	mayBeGated := sources.Gated && pod.HasSidecar() && !isCutOff
	mayBeHidden := mayBeUnmatched || mayBeGated
	pod.ActivityKnown = broker.Known && (pod.TakesWork || !mayBeHidden)

	// A no-ack worker goes on with the messages in its buffer while the broker does not show it, or
	// shows it under another address.
	mayOwnUnmatchedNoAck := broker.Unmatched.NoAck && !pod.ActivityKnown
	mayBeNoAck := sources.WasNoAck || mayOwnUnmatchedNoAck
	if mayBeNoAck && pod.Ready() && !pod.TakesWork {
		pod.JobsUntracked = true
		pod.AskedNoAck = true
	}
}

// isNoAckWorker tells whether the worker consumes with no-ack. While no pod shows how it consumes,
// which includes all the time at zero pods, the last answer stands.
func isNoAckWorker(sources Sources) bool {
	list, unmatched := sources.Pods, sources.Broker.Unmatched
	switch {
	case list.Any(func(p *Pod) bool { return p.TakesWork }):
		return list.Any(func(p *Pod) bool { return p.TakesWork && p.AskedNoAck })
	case unmatched.Consumers > 0 && list.Any(func(p *Pod) bool { return !p.ActivityKnown && p.Ready() }):
		return unmatched.NoAck
	}
	return sources.WasNoAck || list.Any(func(p *Pod) bool { return p.AskedNoAck })
}
