package scaling

import (
	"time"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
)

// Policy is the spec, with its defaults.
type Policy struct {
	Min, Max, Fallback    int32
	Concurrency, Prefetch int64
	AutoAck, Paused       bool
	// MessagesPerPod is 0 where TargetWait holds.
	MessagesPerPod                           int64
	TargetWait, ScaleDownDelay, DrainTimeout time.Duration
	ExtraQueues                              []v1alpha1.QueueReference
	Schedules                                []v1alpha1.Schedule
	// Rate is job starts a second. It and the rest are 0 where they are not set.
	Rate       float64
	JobsPerPod int64
	Lookback   time.Duration
	// AwaitsDeadLettering is true until failed messages are known to be kept. It is not from the spec.
	AwaitsDeadLettering bool
}

// PolicyOf needs a spec with workers and scaling.
func PolicyOf(spec *v1alpha1.WorkQueueSpec) Policy {
	s, w := spec.Scaling, spec.Workers
	p := Policy{
		Min: s.MinReplicas, Max: s.MaxReplicas, Fallback: s.FallbackReplicas,
		Concurrency: int64(w.EffectiveConcurrency()), Prefetch: int64(w.EffectivePrefetch()),
		AutoAck: w.AckMode == v1alpha1.AckAuto, Paused: w.Paused,
		MessagesPerPod: int64(ptr.Deref(s.MessagesPerPod, 0)), JobsPerPod: int64(ptr.Deref(w.JobsPerPod, 0)),
		TargetWait:     s.TargetWait.Or(v1alpha1.DefaultTargetWait),
		ScaleDownDelay: s.ScaleDownDelay.Or(v1alpha1.DefaultScaleDownDelay),
		DrainTimeout:   w.EffectiveDrainTimeout(),
		ExtraQueues:    s.ExtraQueues, Schedules: s.Schedules,
	}
	if p.DrainTimeout == 0 {
		// Without a sidecar nothing drains, but a no-ack worker needs as long for the messages in its buffer.
		p.DrainTimeout = v1alpha1.DefaultSidecarDrainTimeout
	}
	if w.RateLimit != nil {
		p.Rate = w.RateLimit.PerSecond()
	}
	if s.Anticipate != nil {
		p.Lookback = s.Anticipate.Lookback.Or(v1alpha1.DefaultLookback)
	}
	return p
}

func (p Policy) targetOf(q QueueCounts) time.Duration {
	for _, extra := range p.ExtraQueues {
		if extra.Name == q.Name && extra.Pattern == q.Pattern {
			return extra.TargetWait.Or(p.TargetWait)
		}
	}
	return p.TargetWait
}
