package v1alpha1

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"
)

// Defaults are worked out here and not stored, because several depend on other fields, and because
// a stated value overrides a Deployment's or an administrator's where a default does not.
const (
	DefaultTargetWait          = 5 * time.Second
	DefaultScaleDownDelay      = time.Minute
	DefaultLookback            = 24 * time.Hour
	DefaultBreakerFailures     = 5
	DefaultProbeInterval       = 30 * time.Second
	DefaultSidecarDrainTimeout = 30 * time.Minute
)

// QueueName is the name of the work queue.
func (wq *WorkQueue) QueueName() string { return cmp.Or(wq.Spec.Queue.Name, wq.Name) }

// ConsumedQueues are the work queue and the extra queues that have a name, each once.
func (wq *WorkQueue) ConsumedQueues() []string {
	names := []string{wq.QueueName()}
	if wq.Spec.Scaling != nil {
		for _, extra := range wq.Spec.Scaling.ExtraQueues {
			if extra.Name != "" && !slices.Contains(names, extra.Name) {
				names = append(names, extra.Name)
			}
		}
	}
	return names
}

// EffectiveConcurrency is Concurrency or its default.
func (w *Workers) EffectiveConcurrency() int32 { return ptr.Deref(w.Concurrency, 1) }

// EffectivePrefetch is Prefetch or its default.
func (w *Workers) EffectivePrefetch() int32 { return ptr.Deref(w.Prefetch, w.EffectiveConcurrency()) }

// EffectiveAckMode is AckMode or its default.
func (w *Workers) EffectiveAckMode() AckMode { return cmp.Or(w.AckMode, AckManual) }

// EffectiveDrainTimeout is DrainTimeout or its default, and 0 where the pod's own period holds.
func (w *Workers) EffectiveDrainTimeout() time.Duration {
	if w.EffectiveSidecar() != nil {
		return w.DrainTimeout.Or(DefaultSidecarDrainTimeout)
	}
	return w.DrainTimeout.Or(0)
}

// EffectiveJobTimeout is how long a job may run, or 0 for no limit. A handler always has one.
func (w *Workers) EffectiveJobTimeout() time.Duration {
	if w.Handler != nil {
		return w.Handler.Timeout.Or(w.JobTimeout.Or(w.EffectiveDrainTimeout()))
	}
	return w.JobTimeout.Or(0)
}

// LongestJob is how long a worker may hold a message, to which the default ack timeout is raised. It is 0
// without workers. Its margin lets the job timeout end a job before the broker's does.
func (w *Workers) LongestJob() time.Duration {
	const jobTimeoutMargin = time.Minute
	switch {
	case w == nil:
		return 0
	case w.EffectiveJobTimeout() > 0:
		return max(w.EffectiveDrainTimeout(), w.EffectiveJobTimeout()) + jobTimeoutMargin
	}
	return w.EffectiveDrainTimeout()
}

// EffectiveSidecar is Sidecar, or the one that a handler implies, or nil.
func (w *Workers) EffectiveSidecar() *Sidecar {
	if w.Sidecar == nil && w.Handler != nil {
		return &Sidecar{}
	}
	return w.Sidecar
}

// PerSecond is the job starts that the limit allows in a second.
func (r *RateLimit) PerSecond() float64 { return float64(r.Jobs) / r.Per.Or(time.Second).Seconds() }
