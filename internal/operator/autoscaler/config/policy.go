// Package config has all that steers the autoscaler: the user's [Policy], and the tuning constants,
// each with its reason (tuning.go). Those of the forecast make sense only beside its code, and are there.
package config

import (
	"time"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
)

// Policy is what the spec says about scaling, with its defaults.
type Policy struct {
	// Min, Max and Fallback are numbers of replicas.
	Min      int32
	Max      int32
	Fallback int32

	// Concurrency is a pod's slots: the jobs that it runs at once.
	Concurrency int64
	Prefetch    int64
	AutoAck     bool
	Paused      bool

	// MessagesPerPod is 0 where TargetWait holds.
	MessagesPerPod int64
	TargetWait     time.Duration
	ScaleDownDelay time.Duration
	// DefaultScaleDownDelay is true if the spec does not set one.
	DefaultScaleDownDelay bool
	DrainTimeout          time.Duration
	ExtraQueues           []v1alpha1.QueueReference
	Schedules             []v1alpha1.Schedule

	// Rate is job starts a second. It and the next two are 0 where they are not set.
	Rate       float64
	JobsPerPod int64
	Lookback   time.Duration

	// AwaitsDeadLettering is true until failed messages are known to be kept. It is not from the spec.
	AwaitsDeadLettering bool
}

// PolicyOf needs a spec with workers and scaling.
func PolicyOf(spec *v1alpha1.WorkQueueSpec) Policy {
	scaling, workers := spec.Scaling, spec.Workers
	p := Policy{
		Min:            scaling.MinReplicas,
		Max:            scaling.MaxReplicas,
		Fallback:       scaling.FallbackReplicas,
		Concurrency:    int64(workers.EffectiveConcurrency()),
		Prefetch:       int64(workers.EffectivePrefetch()),
		AutoAck:        workers.AckMode == v1alpha1.AckAuto,
		Paused:         workers.Paused,
		MessagesPerPod: int64(ptr.Deref(scaling.MessagesPerPod, 0)),
		TargetWait:     scaling.TargetWait.Or(v1alpha1.DefaultTargetWait),
		ScaleDownDelay: scaling.ScaleDownDelay.Or(v1alpha1.DefaultScaleDownDelay),
		DrainTimeout:   workers.EffectiveDrainTimeout(),
		ExtraQueues:    scaling.ExtraQueues,
		Schedules:      scaling.Schedules,
		JobsPerPod:     int64(ptr.Deref(workers.JobsPerPod, 0)),
	}
	p.DefaultScaleDownDelay = scaling.ScaleDownDelay == ""
	if p.DrainTimeout == 0 {
		// Without a sidecar nothing drains, but a no-ack worker needs as long for the messages in its buffer.
		p.DrainTimeout = v1alpha1.DefaultSidecarDrainTimeout
	}
	if workers.RateLimit != nil {
		p.Rate = workers.RateLimit.PerSecond()
	}
	if scaling.Anticipate != nil {
		p.Lookback = scaling.Anticipate.Lookback.Or(v1alpha1.DefaultLookback)
	}
	return p
}

// TargetWaitOf is the target of the queue with this name or pattern.
func (p *Policy) TargetWaitOf(name, pattern string) time.Duration {
	for _, extra := range p.ExtraQueues {
		if extra.Name == name && extra.Pattern == pattern {
			return extra.TargetWait.Or(p.TargetWait)
		}
	}
	return p.TargetWait
}

// MostSlots is the most jobs that a pod ever runs at once.
func (p *Policy) MostSlots() int64 {
	if p.JobsPerPod > 0 {
		return min(p.Concurrency, p.JobsPerPod)
	}
	return p.Concurrency
}

// LoadWindow is the period that the load of a queue with this target is averaged over.
func (p *Policy) LoadWindow(target time.Duration) time.Duration {
	return max(p.ScaleDownDelay, target, ShortestLoadWindow)
}
