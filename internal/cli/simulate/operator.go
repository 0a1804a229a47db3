package simulate

import (
	"maps"
	"math"
	"strconv"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/ratelimit"
	"workqueue.dev/operator/internal/problem"
)

const never = time.Duration(math.MaxInt64)

// An operator joins the real operator's parts as its controller does.
type operator struct {
	tracker    pods.Tracker
	autoscaler *autoscaler.Autoscaler
	rates      ratelimit.Allocator
	// wakeAt is when it reconciles even if nothing changes.
	wakeAt time.Duration
}

func newOperator(c *cluster, stored *v1alpha1.WorkQueueStatus) *operator {
	return &operator{autoscaler: autoscaler.New(stored, c.clock()), wakeAt: c.now}
}

// reconcile scales the cluster, and returns the autoscaler's caveat.
func (o *operator) reconcile(c *cluster, stats *brokerStats) problem.Problem {
	now, policy := c.clock(), &c.setup.policy
	state := o.tracker.Observe(pods.Sources{
		Pods:    c.listPods(),
		Reports: c.reports,
		Broker:  stats.brokerView(),
		Gated:   policy.Rate > 0 || policy.JobsPerPod > 0 || c.setup.breaker != nil,
	}, now)
	if policy.Rate > 0 {
		o.shareRate(c, state.Pods)
	}

	replicas := c.replicas()
	result := o.autoscaler.Step(policy, metrics.Input{
		Now:        now,
		Deployment: metrics.Deployment{Replicas: replicas},
		State:      state,
		Counts:     stats.counts(),
	})
	decided := result.Decision
	if decided.Replicas != replicas {
		c.resize(int(decided.Replicas), decided.Remove)
		c.result.Changes = append(c.result.Changes, Change{At: c.now, Replicas: decided.Replicas, Reason: decided.Reason})
	}
	o.wakeAt = never
	if decided.Again > 0 {
		o.wakeAt = c.now + decided.Again
	}
	return result.Caveat
}

// shareRate writes new settings if the pods' shares of the rate limit have changed.
func (o *operator) shareRate(c *cluster, list pods.List) {
	policy, settings := &c.setup.policy, c.settings
	limit := ratelimit.Limit{PerSecond: policy.Rate, Concurrency: policy.Concurrency}
	shares := o.rates.Shares(list, limit, &settings, c.clock())
	if maps.Equal(shares, settings.Rate.Shares) {
		return
	}
	settings.Rate = &contract.Rate{Shares: shares}
	settings.Revision = strconv.FormatInt(int64(c.now), 10)
	c.configure(settings)
}

// status is what the operator would write into the WorkQueue.
func (o *operator) status(s *setup) v1alpha1.WorkQueueStatus {
	var status v1alpha1.WorkQueueStatus
	if len(s.queues) > 1 {
		for _, queue := range s.queues {
			status.Queues = append(status.Queues, v1alpha1.QueueStatus{Name: queue.Name, Pattern: queue.Pattern})
		}
	}
	o.autoscaler.Record(&status)
	return status
}
