package health

import (
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	// reconnectTime is how long a fault may last and be no more than a reconnect.
	reconnectTime = 10 * time.Second
	// shortestStall is how long work may stand still, however quick jobs and pods are.
	shortestStall = time.Minute
	// firstJobTimeout is for a first job in a worker that may be waiting for more messages than it gets.
	firstJobTimeout = 2 * time.Minute
	// A job, and a pod's start, may take so many times the usual.
	jobSlack   = 10
	startSlack = 3

	// settingsTimeout is how long a pod may take to apply new settings.
	settingsTimeout = 20 * time.Second
	// exitTimeout is how long a worker may take to exit once it has had SIGTERM.
	exitTimeout = 30 * time.Second

	// quietTime is how long the queues must be empty for earlier failures to be no longer news.
	quietTime = time.Minute

	// defaultAckTimeout is RabbitMQ's.
	defaultAckTimeout = 30 * time.Minute
	// shortestAckTimeoutMemory outlasts the waits that a timed-out job has caused.
	shortestAckTimeoutMemory = 15 * time.Minute
)

// startTimeout is how long it may take until a pod takes work.
func startTimeout(in Input) time.Duration {
	return max(shortestStall, startSlack*in.Usual.PodStart)
}

// jobTimeout is how long it may be that no job ends. starved is true if the worker gets fewer messages than it asked for.
func jobTimeout(in Input, starved bool) time.Duration {
	// Until a job has ended, only the drain timeout says how long one can be.
	longest := in.Spec.Workers.EffectiveDrainTimeout()
	if longest == 0 {
		longest = v1alpha1.DefaultSidecarDrainTimeout
	}
	// A drain timeout above the default is the user's word that jobs are long.
	expectsLongJobs := longest > v1alpha1.DefaultSidecarDrainTimeout
	switch {
	case in.Usual.Job > 0:
		longest = jobSlack * in.Usual.Job
	case starved && !expectsLongJobs:
		longest = firstJobTimeout
	}
	// A first job that lasts until the messages behind it expire is too long, whatever it may need.
	if ttl := in.Spec.Queue.MessageTTL.Or(0); ttl > 0 && in.Usual.Job == 0 {
		longest = min(longest, ttl)
	}
	return max(longest, shortestStall) + rateLimitGap(in)
}

// rateLimitGap is the longest that a rate limit may keep all pods from starting a job.
func rateLimitGap(in Input) time.Duration {
	limit := in.Spec.Workers.RateLimit
	if limit == nil {
		return 0
	}
	seconds := float64(max(in.Replicas, 1)) / limit.PerSecond()
	return time.Duration(seconds * float64(time.Second))
}

// ackTimeoutOf is the timeout that the spec asks for, on a broker with the default one.
func ackTimeoutOf(spec *v1alpha1.WorkQueueSpec) time.Duration {
	return spec.Queue.AckTimeout.Or(max(defaultAckTimeout, spec.Workers.LongestJob()))
}
