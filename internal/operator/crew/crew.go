// Package crew joins what Kubernetes, the sidecars and the broker show of a WorkQueue's pods, and
// judges from it whether work flows. It does no I/O and reads no clock.
package crew

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/scaling"
	"workqueue.dev/operator/internal/operator/workload"
)

// pollMemory is how long a worker that uses basic.get may go without, and still take work.
const pollMemory = time.Minute

// A Member is a pod and what it does.
type Member struct {
	workload.Pod
	// Report is nil unless it is fresh. Reported is true if it tells all that the pod does at the broker.
	Report   *contract.Report
	Reported bool
	// ReportRefusal is why the operator refused its last report, or "".
	ReportRefusal string
	// Known is true if the report or the broker's view settles the fields below.
	Known, TakesWork bool
	// AutoAck is true if its jobs do not show as held, and NoAck if the worker itself asked for that.
	AutoAck, NoAck bool
	Held           int64
	// Bypasses is true if it has a sidecar, and takes work past it.
	Bypasses bool
	// Protected is true if removing it interrupts no job.
	Protected bool

	// polls is true if the broker shows that it has used basic.get.
	polls bool
	past  *past
}

// A Crew is the pods of one Deployment, in the order of their names.
type Crew []Member

// BrokerView is what the broker shows of the pods, which is some seconds old.
type BrokerView struct {
	consumers.Mapping
	Known bool
	// Gated is true if a sidecar may hide a willing worker's consumers from the broker.
	Gated bool
	// WasNoAck is true if the worker consumed with no-ack when it was last seen, however long ago.
	WasNoAck bool
}

// Memory is what one look at the pods leaves for the next. Its zero value is ready for use.
type Memory struct {
	since time.Time
	pods  map[types.UID]*past
	// proven are the pod templates whose work is known to pass through the sidecar.
	proven []string
	jobs   tally
	flow   flowMemory
	shares map[string]lease
}

// past is what one pod's earlier reports said.
type past struct {
	last *contract.Report
	// workedAt is when it last took work through its sidecar, and polledAt when it last used basic.get.
	workedAt, polledAt time.Time
	// troubledSince is when the broker began to refuse it, or its handler to fail.
	troubledSince time.Time
	drainedSince  time.Time
	// behindSince is when it was first seen without the settings.
	behindSince time.Time
}

// Observe joins the three views. A pod's own report is believed over the broker's view, but only
// where its work is known to pass through the sidecar.
func (m *Memory) Observe(pods []workload.Pod, reports map[string]*contract.Report, broker BrokerView, now time.Time) Crew {
	if m.since.IsZero() {
		m.since = now
	}
	crew, before := make(Crew, len(pods)), m.pods
	if m.pods = nil; len(pods) > 0 {
		m.pods = make(map[types.UID]*past, len(pods))
	}
	for i, pod := range pods {
		member := Member{Pod: pod, Report: reports[pod.Name], past: before[pod.UID]}
		if member.past == nil {
			member.past = &past{}
		}
		m.pods[pod.UID] = member.past
		m.remember(&member, now)
		use := broker.ByPod[pod.Name]
		member.Bypasses = pod.Sidecar.Exists() && (use.Anonymous || use.TakesWork() && member.neverWorked())
		if through := !member.past.workedAt.IsZero() || pod.Sidecar.Exists() && use.TakesWork(); through && !member.Bypasses && !slices.Contains(m.proven, pod.Template) {
			m.proven = append(m.proven[max(len(m.proven)-3, 0):], pod.Template)
		}
		crew[i] = member
	}
	for i := range crew {
		crew[i].judge(slices.Contains(m.proven, crew[i].Template), broker, now)
	}
	m.jobs.forget(now)
	return crew
}

// neverWorked allows for the broker's view being from before the sidecar was restarted.
func (p *Member) neverWorked() bool {
	return p.Report != nil && p.past.workedAt.IsZero() && p.Report.Uptime > consumers.Grace/2
}

func (m *Memory) remember(p *Member, now time.Time) {
	report, last := p.Report, p.past.last
	if report == nil {
		return
	}
	switch {
	case last == nil && report.Uptime > now.Sub(m.since):
		last = report // its counters are from before the operator started
	case last == nil || last.Run != report.Run:
		last = &contract.Report{}
	}
	total, before := report.Total(), last.Total()
	m.jobs.add(before, total, report.Crashes-last.Crashes, report.SetAside-last.SetAside, now)
	if total.Polls > before.Polls || total.Polls > 0 && p.past.polledAt.IsZero() {
		p.past.polledAt = now
	}
	if total.Consumers > 0 || total.Held > 0 || p.past.polledAt.Equal(now) || total.Delivered > before.Delivered || total.Delivered > 0 && p.past.workedAt.IsZero() {
		p.past.workedAt = now
	}
	p.past.last = report
	keepSince(&p.past.troubledSince, report.Refusal != "" || report.HandlerTrouble != "", now)
	keepSince(&p.past.drainedSince, report.Gate == contract.GateDrained, now)
}

func (p *Member) judge(proven bool, broker BrokerView, now time.Time) {
	p.Identified = proven && !p.Bypasses
	if p.Reported = p.Identified && p.Report != nil; p.Reported {
		total := p.Report.Total()
		p.Known, p.Held, p.NoAck, p.AutoAck = true, total.Held, total.NoAck, total.NoAck
		p.TakesWork = total.Consumers > 0 || now.Sub(p.past.polledAt) < pollMemory
	} else {
		use := broker.ByPod[p.Name]
		p.Known = broker.Known && broker.Knows(p.Pod.Pod) && (use.TakesWork() || !broker.Gated || !p.Sidecar.Steered())
		p.TakesWork, p.Held, p.polls = use.TakesWork(), use.Unacked, use.Polls
		p.AutoAck = slices.ContainsFunc(use.Consumers, func(c consumers.Consumer) bool { return c.AutoAck })
		p.NoAck = slices.ContainsFunc(use.Consumers, func(c consumers.Consumer) bool { return c.NoAck })
		// A no-ack worker goes on with the messages in its buffer while the broker does not show it, or
		// shows it under another address.
		mayBeNoAck := broker.WasNoAck || broker.StrangersNoAck && !p.Known
		if mayBeNoAck && p.ready() && !p.TakesWork {
			p.AutoAck = true
			p.NoAck = true
		}
	}
	p.Protected = p.Drains && p.Identified && !p.NoAck
}

// NoAckWorker tells whether the worker consumes with no-ack. While no pod shows how it consumes,
// which includes all the time at zero pods, the last answer stands.
func (c Crew) NoAckWorker(broker BrokerView) bool {
	consuming := c.where(func(p Member) bool { return p.TakesWork })
	switch {
	case slices.ContainsFunc(consuming, func(p Member) bool { return p.NoAck }):
		return true
	case len(consuming) > 0:
		return false
	case broker.Strangers > 0 && slices.ContainsFunc(c, func(p Member) bool { return !p.Known && p.ready() }):
		return broker.StrangersNoAck
	}
	return broker.WasNoAck || slices.ContainsFunc(c, func(p Member) bool { return p.NoAck })
}

// keepSince holds when something began to be so, and zero while it is not.
func keepSince(since *time.Time, is bool, now time.Time) {
	if !is {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = now
	}
}

// lasted tells whether something has been so for the period.
func lasted(since time.Time, period time.Duration, now time.Time) bool {
	return !since.IsZero() && now.Sub(since) >= period
}

func (c Crew) where(is func(Member) bool) Crew {
	return slices.DeleteFunc(slices.Clone(c), func(p Member) bool { return !is(p) })
}

// Among keeps the members that are one of the pods.
func (c Crew) Among(pods []workload.Pod) Crew {
	wanted := map[types.UID]bool{}
	for _, pod := range pods {
		wanted[pod.UID] = true
	}
	return c.where(func(p Member) bool { return wanted[p.UID] })
}

// AllReported tells whether the reports leave nothing to ask the broker.
func (c Crew) AllReported() bool {
	return !slices.ContainsFunc(c, func(p Member) bool { return !p.Reported })
}

func (c Crew) live() Crew { return c.where(func(p Member) bool { return !p.Terminating }) }

func (p Member) ready() bool { return !p.ReadySince.IsZero() }

func (p Member) gate() contract.Gate {
	if p.Report == nil {
		return ""
	}
	return p.Report.Gate
}

// heldRejects counts the rejected messages that the pod's sidecar keeps unacked.
func (p Member) heldRejects() int64 {
	if p.Report == nil {
		return 0
	}
	return p.Report.Total().HeldRejects
}

// ForScaling is the pods as the decision takes them.
func (c Crew) ForScaling() []scaling.Pod {
	pods := make([]scaling.Pod, len(c))
	for i, p := range c {
		pods[i] = scaling.Pod{
			Name: p.Name, Ready: p.ready(), Terminating: p.Terminating, Protected: p.Protected, CreatedAt: p.CreatedAt,
			Known: p.Known, TakesWork: p.TakesWork, Unacked: p.Held, AutoAck: p.AutoAck, GracePeriod: p.GracePeriod,
		}
		if p.Reported {
			pods[i].Report = p.Report
		}
	}
	return pods
}

// Status says what the pod does. The queue's unacked count, which is nil if unknown, is newer than the broker's view of a pod.
func (p Member) Status(unacked *int64) v1alpha1.PodStatus {
	status, nothingHeld := v1alpha1.PodStatus{Name: p.Name, State: v1alpha1.PodUnknown, Source: v1alpha1.SourceBroker}, unacked != nil && *unacked == 0
	if p.Reported {
		status.Source, nothingHeld = v1alpha1.SourceReport, false
	}
	switch {
	case p.Terminating:
		status.State = v1alpha1.PodDraining
	case p.Held > 0 && !nothingHeld:
		status.State = v1alpha1.PodBusy
	case p.Failing != "" && !p.TakesWork:
		status.State = v1alpha1.PodFailing
	case !p.ready(), p.Report != nil && p.past.workedAt.IsZero() && !p.TakesWork:
		status.State = v1alpha1.PodStarting
	case !p.AutoAck && (p.Known || nothingHeld):
		status.State = v1alpha1.PodIdle
	}
	return status
}
