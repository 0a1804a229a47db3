package simulation

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/operator/ratelimit"
	"workqueue.dev/operator/internal/operator/rollout"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// This file joins the operator's real parts as package controllers does, and its steps have the same names.

const (
	brokerReachable   = status.Condition(v1alpha1.ConditionBrokerReachable)
	workersConfigured = status.Condition(v1alpha1.ConditionWorkersConfigured)
	flowing           = status.Condition(v1alpha1.ConditionFlowing)

	consumerPeriod = 5 * time.Second
)

// operatorState is what one pass leaves for the next. A restart loses it.
type operatorState struct {
	tracker    pods.Tracker
	monitor    health.Monitor
	durations  health.Durations
	autoscaler *autoscaler.Autoscaler
	rates      ratelimit.Allocator
	revisions  rollout.Tracker
}

func restoreState(stored *v1alpha1.WorkQueueStatus, now time.Time) *operatorState {
	return &operatorState{
		autoscaler: autoscaler.New(stored, now),
		revisions:  rollout.Restore(stored.Revisions),
		durations:  health.Durations{Job: stored.JobDuration.Or(0), PodStart: stored.PodStartDuration.Or(0)},
	}
}

// A pass is one reconcile.
type pass struct {
	*world
	*operatorState
	time    time.Time
	counts  queuestats.Counts
	workers pods.State
	staying pods.List
	rollout rollout.Result
	// nextPass is how soon another is needed if nothing changes.
	nextPass time.Duration
}

func (p *pass) requeueAfter(delay time.Duration) { p.nextPass = min(p.nextPass, delay) }

func (p *pass) run() {
	p.time = p.timeOfDay()
	p.counts = p.poller.counts()
	p.trackPods()
	p.judgeRevisions()
	configured := p.configure()
	allPods := p.workers.Pods
	p.workers.Pods = p.rollout.EffectivePods(allPods)
	p.scale()
	findings := slices.Concat(p.brokerFindings(), workersConfigured.Errors(p.rollout.Halted), configured, p.keepFlowing())

	stored := &p.workQueue.Status
	stored.Revisions = p.rollout.Revisions
	stored.NoAckWorker = p.workers.NoAckWorker && p.spec().Workers.EffectiveAckMode() == v1alpha1.AckManual
	stored.Pods = stored.Pods[:0]
	for _, pod := range allPods {
		stored.Pods = append(stored.Pods, pod.Status(nil))
	}
	stored.Conditions = status.Fold(stored.Conditions, findings, p.workQueue.Generation, p.time)
}

func (p *pass) trackPods() {
	sources := pods.Sources{
		Reports:        map[string]*contract.Report{},
		Gated:          health.GatedFields(p.spec()) != "",
		HasHandler:     p.spec().Workers.Handler != nil,
		WasNoAck:       p.workQueue.Status.NoAckWorker,
		StoredSettings: p.operator.settings,
	}
	for _, pod := range p.deployment.pods {
		sources.Pods = append(sources.Pods, workload.ReadPod(&pod.object, workerContainer, p.spec().Workers.JobsPerPod != nil, p.time))
		if report := p.operator.reportOf(pod); report != nil {
			sources.Reports[pod.name] = report
		}
	}
	sources.Broker.Known = p.poller.hasListing()
	if sources.Broker.Known && len(sources.Pods) > 0 {
		sources.Broker = pods.MatchChannels(p.poller.channels, p.poller.consumed(), namespace, sources.Pods)
	}
	p.workers = p.tracker.Observe(sources, p.time)
	if len(sources.Pods) > 0 || p.workers.Outcomes.Recent.FailurePercent() != nil {
		p.requeueAfter(consumerPeriod)
	}
}

func (p *pass) judgeRevisions() {
	if p.scenario.hasSidecar() {
		in := rollout.Input{Now: p.time, WorkQueue: p.workQueue, Pods: p.workers.Pods, Numbers: p.deployment.revisionNumbers}
		in.MessagesWait = p.counts.Probe != nil && p.counts.Probe.Ready > 0
		in.ScaledToZero = p.deployment.replicas() == 0
		in.Latest = int64(p.deployment.newest().revision)
		p.rollout = p.revisions.Observe(in)
		p.requeueAfter(cmp.Or(p.rollout.Again, never))
	}
	p.staying = workload.Staying(&p.deployment.object, p.workers.Pods, false)
	if p.rollout.Halted.Exists() {
		p.staying = p.workers.Pods.Live().Where(func(pod *pods.Pod) bool { return !p.rollout.IsHalted(pod) })
	}
}

func (p *pass) brokerFindings() status.Findings {
	if !p.poller.reachable {
		return brokerReachable.Errors(problem.New(v1alpha1.ReasonBrokerUnreachable, "The broker is down."))
	}
	return brokerReachable.OK(v1alpha1.ReasonConnected, "Connected.")
}

func (p *pass) configure() status.Findings {
	workers := p.spec().Workers
	var shares map[string]float64
	if workers.RateLimit != nil {
		limit := ratelimit.Limit{PerSecond: workers.RateLimit.PerSecond(), Concurrency: int64(workers.EffectiveConcurrency())}
		shares = p.rates.Shares(p.workers.Pods, limit, p.operator.settings, p.time)
		if len(p.workers.Pods) > 0 {
			p.requeueAfter(time.Second)
		}
	}
	p.operator.writeSettings(settingsInput{p.workQueue.Generation, shares, p.workers.Evidence, p.rollout.Settings})
	return slices.Concat(
		workersConfigured.Errors(
			workload.Health(&p.deployment.object, p.staying),
			p.monitor.CheckSettings(p.staying, p.spec(), p.operator.settings, p.time),
		),
		workersConfigured.OK(v1alpha1.ReasonConfigured, "Configured."),
	)
}

func (p *pass) scale() {
	if p.spec().Scaling == nil {
		if recent := p.workers.Outcomes.Recent; recent.Timed > 0 {
			p.durations.Job = max(recent.MeanTime(), time.Millisecond)
		}
		return
	}
	d := &p.deployment.object
	policy := config.PolicyOf(p.spec())
	result := p.autoscaler.Step(&policy, metrics.Input{
		Now:    p.time,
		State:  p.workers,
		Counts: p.counts,
		Deployment: metrics.Deployment{
			Replicas:       *d.Spec.Replicas,
			RollingOut:     workload.RollingOut(d) && !p.rollout.Halted.Exists(),
			KeepsOldPodsAt: p.rollout.FewestReplicas(d),
			MixedTemplates: workload.MixedTemplates(p.workers.Pods),
			CannotGrow:     workload.CannotGrow(d, p.staying),
			Crashing:       workload.Crashing(p.staying, p.workers.Pods),
			AckTimeouts:    p.monitor.CheckAckTimeouts(p.spec(), p.workers.Outcomes, p.time).Exists(),
		},
	})
	p.durations = health.Durations{Job: result.Snapshot.JobTime, PodStart: result.Snapshot.PodStart}
	p.workQueue.Status.Decision = result.Decision.Reason
	p.requeueAfter(cmp.Or(result.Decision.Again, never))
	p.operator.setReplicas(result.Decision)
}

func (p *pass) keepFlowing() status.Findings {
	d := &p.deployment.object
	in := health.Input{
		Now:        p.time,
		Spec:       p.spec(),
		State:      p.workers,
		Counts:     p.counts,
		Replicas:   *d.Spec.Replicas,
		CannotGrow: workload.CannotGrow(d, p.staying),
		Usual:      p.durations,
	}
	flow := p.monitor.CheckFlow(in)
	if probe := p.counts.Probe; probe != nil && probe.Ready > 0 {
		p.requeueAfter(consumerPeriod)
	}
	for _, replacement := range p.monitor.BeginReplacements(in) {
		p.operator.replace(replacement)
	}

	last := meta.FindStatusCondition(p.workQueue.Status.Conditions, v1alpha1.ConditionFlowing)
	showsStuckWork := last != nil && last.Status == metav1.ConditionFalse && last.Reason != string(v1alpha1.ReasonPaused)
	switch {
	case p.spec().Workers.Paused:
		return flowing.Report(status.Inactive, problem.New(v1alpha1.ReasonPaused, "Paused."))
	case !flow.Stuck.Exists() && !flow.Confirmed && showsStuckWork:
		return flowing.Unchanged()
	}
	return slices.Concat(flowing.Errors(flow.Stuck), flowing.Warnings(flow.Caveat), flowing.OK(v1alpha1.ReasonFlowing, "Flowing."))
}

func (m *manager) knowsJobTime() bool { return m.state != nil && m.state.durations.Job > 0 }
