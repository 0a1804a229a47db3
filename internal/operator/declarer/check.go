package declarer

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

// check asks the broker what is in force on each queue, after the pass has made its changes. A write
// that was accepted proves nothing, since another policy can win, and one that was refused does not
// mean that failures are dropped. If the broker does not answer, what was known before stays.
func (p *pass) check(ctx context.Context, vhost *topology.Vhost) error {
	var jobs []*job
	for _, t := range p.tasks {
		for _, j := range t.jobs {
			if j.plan != nil {
				jobs = append(jobs, j)
			}
		}
	}
	if len(jobs) == 0 {
		return nil
	}
	client := p.reader.client
	applied, err := client.AppliedPolicies(ctx)
	if err != nil {
		return err
	}
	var routes topology.Routes
	if slices.ContainsFunc(jobs, func(j *job) bool { return applied[j.want.Name].UsesOwnExchange(vhost.Queues[j.want.Name]) }) {
		routes, err = client.Routes(ctx)
		if err != nil {
			return err
		}
	}
	now := time.Now()
	for _, j := range jobs {
		policy, shown := applied[j.want.Name]
		if !shown {
			j.reportUnchecked()
			continue
		}
		j.checkFailures(vhost, policy, routes)
		j.checkAckTimeout(vhost, policy, now)
	}
	return nil
}

// lastInForce is what the status records for the job's queue. A queue that is new to it has not been
// seen to keep its failures.
func (j *job) lastInForce() v1alpha1.InForce {
	before := j.before().Queue(j.want.Name)
	if before.Name == "" {
		return v1alpha1.InForce{Failures: v1alpha1.FailuresNeverKept}
	}
	return before.InForce
}

func (j *job) reportUnchecked() {
	if j.inForce.Failures.Dropped() && j.want.Action != v1alpha1.FailureDiscard {
		j.problem = j.problem.And(problem.New(v1alpha1.ReasonFailuresNotKept,
			"The broker does not show the policy of queue %q, so its failures are not known to be kept.", j.want.Name))
	}
}

func (j *job) checkFailures(vhost *topology.Vhost, policy topology.AppliedPolicy, routes topology.Routes) {
	dropped := vhost.DroppedFailures(vhost.Queues[j.want.Name], policy, routes)
	last := j.inForce.Failures
	switch {
	case !dropped.Exists():
		j.inForce.Failures = v1alpha1.FailuresKept
	case last == v1alpha1.FailuresKept, last == v1alpha1.FailuresNoLongerKept:
		j.inForce.Failures = v1alpha1.FailuresNoLongerKept
	default:
		j.inForce.Failures = v1alpha1.FailuresNeverKept
	}
	if j.want.Action != v1alpha1.FailureDiscard {
		j.problem = j.problem.And(dropped)
	}
}

func (j *job) checkAckTimeout(vhost *topology.Vhost, policy topology.AppliedPolicy, now time.Time) {
	queue := vhost.Queues[j.want.Name]
	timeout, known := policy.AckTimeout(queue, vhost.Version)
	if !known {
		return
	}
	last := j.inForce.AckTimeout.Or(0)
	if j.before().Queue(queue.Name).InForce.Failures == "" {
		// With no check on record, the queue's consumers have what the pass found when it began.
		// A login that may not set policies has changed nothing.
		last = j.ackTimeoutAtStart
		if j.access.NoPolicies.Exists() {
			last = timeout
		}
	}
	if timeout != last && vhost.Version.ConsumersKeepAckTimeout(queue) {
		j.inForce.AckTimeoutChangeTime = new(metav1.NewTime(now).Rfc3339Copy())
	}
	j.inForce.AckTimeout = ""
	if timeout > 0 {
		j.inForce.AckTimeout = v1alpha1.Duration(timeout.String())
	}
}
