package simulation

import (
	"fmt"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// A setting is one change to the spec, with its value drawn.
type setting struct {
	words string
	apply func(*v1alpha1.WorkQueueSpec)
}

// pickSettings gives the worker the spec that its user would write, and in half of the scenarios some more.
func pickSettings(r random, s *scenario) {
	k := &s.worker
	workers := &v1alpha1.Workers{}
	s.spec.Workers = workers
	switch {
	case k.style == webService:
		workers.Handler = &v1alpha1.Handler{HTTP: &v1alpha1.HTTPHandler{Port: 8080}}
	case k.style == command:
		workers.Handler = &v1alpha1.Handler{Exec: &v1alpha1.ExecHandler{Command: []string{"job"}}}
	case r.oneIn(10):
		// It has no sidecar.
	case r.oneIn(8):
		workers.Sidecar = &v1alpha1.Sidecar{Mode: v1alpha1.SidecarDrainOnly}
	default:
		workers.Sidecar = &v1alpha1.Sidecar{}
	}
	if !k.style.blocks() && !k.singleThreaded {
		workers.Concurrency = new(pick[int32](r, 1, 2, 4, 8))
	}
	if k.style == batchAcks {
		workers.Prefetch = new(int32(2 * batchSize))
	}
	if s.traffic.longestJob > 20*time.Minute && !r.oneIn(4) {
		workers.DrainTimeout = "2h"
	}
	// Only the sidecar can give it a channel-wide prefetch on the other brokers.
	takesChannelWidePrefetch := !s.broker.quorum && s.broker.version != rabbitMQ43
	if k.holdsForLater && !takesChannelWidePrefetch {
		workers.Sidecar = &v1alpha1.Sidecar{}
	}

	s.podStartTime = pick(r, 2*time.Second, 2*time.Second, 5*time.Second, 30*time.Second)
	s.replicas = pick[int32](r, 1, 1, 2, 3)
	if s.traffic.queues > 1 || !r.oneIn(4) {
		s.spec.Scaling = &v1alpha1.Scaling{MaxReplicas: pick[int32](r, 1, 2, 4, 4, 8)}
		s.replicas = pick[int32](r, 0, 1)
	}
	for _, name := range queueNames[1:s.traffic.queues] {
		extra := v1alpha1.QueueReference{Name: name, Declare: true, TargetWait: pick[v1alpha1.Duration](r, "", "2s", "5m")}
		s.spec.Scaling.ExtraQueues = append(s.spec.Scaling.ExtraQueues, extra)
	}

	if s.traffic.ttl > 0 {
		s.spec.Queue.MessageTTL = duration(s.traffic.ttl)
	}
	if k.failure == hangs && !r.oneIn(3) {
		// Its user knows that it can hang.
		timeoutSetting(r, s).apply(&s.spec)
	}
	for range pick(r, 0, 0, 0, 1, 2, 4) {
		pick(r, append(liveSettings(r, s), startSettings(r, s)...)...).apply(&s.spec)
	}
	if s.hasSidecar() && r.oneIn(6) {
		workers.RolloutGuard = &v1alpha1.RolloutGuard{}
	}
}

func duration(d time.Duration) v1alpha1.Duration {
	return v1alpha1.Duration(d.Round(time.Millisecond).String())
}

// timeoutSetting limits how long a job may take. The usual job ends well within that, but a long one may not.
func timeoutSetting(r random, s *scenario) setting {
	timeout := max(time.Duration(pick(r, 3, 10))*s.traffic.jobTime, 3*time.Second)
	switch {
	case s.worker.style.isHandler() && r.oneIn(2):
		return setting{
			words: fmt.Sprint("handler.timeout becomes ", timeout),
			apply: func(spec *v1alpha1.WorkQueueSpec) { spec.Workers.Handler.Timeout = duration(timeout) },
		}
	case s.hasSidecar() && !r.oneIn(4):
		if s.worker.style == batchAcks {
			// The sidecar sees a job end when it is acked, and this worker's user knows when that is.
			timeout = batchSize*timeout + batchFlushDelay
		}
		return setting{
			words: fmt.Sprint("jobTimeout becomes ", timeout),
			apply: func(spec *v1alpha1.WorkQueueSpec) { spec.Workers.JobTimeout = duration(timeout) },
		}
	}
	timeout = max(timeout, time.Minute)
	return setting{
		words: fmt.Sprint("ackTimeout becomes ", timeout),
		apply: func(spec *v1alpha1.WorkQueueSpec) { spec.Queue.AckTimeout = duration(timeout) },
	}
}

// liveSettings are the valid changes that a scenario may make at any time.
func liveSettings(r random, s *scenario) []setting {
	delays := pick(r, []v1alpha1.Duration{"1s"}, []v1alpha1.Duration{"10s", "1m"})
	settings := []setting{
		timeoutSetting(r, s),
		{fmt.Sprint("retryDelays become ", delays), func(spec *v1alpha1.WorkQueueSpec) { spec.Failures.RetryDelays = delays }},
	}
	if s.spec.Scaling != nil {
		settings = append(settings, scalingSettings(r)...)
	}
	if s.spec.Workers.Concurrency != nil {
		concurrency := pick[int32](r, 1, 3, 6)
		settings = append(settings, setting{
			words: fmt.Sprint("concurrency becomes ", concurrency),
			apply: func(spec *v1alpha1.WorkQueueSpec) { spec.Workers.Concurrency = &concurrency },
		})
	}
	if !s.hasSidecar() {
		return settings
	}

	prefetch := pick[int32](r, 0, 1, 3, 20)
	if s.worker.style.isHandler() {
		prefetch = max(prefetch, 1)
	}
	rate := pick(r, v1alpha1.RateLimit{Jobs: 10}, v1alpha1.RateLimit{Jobs: 1}, v1alpha1.RateLimit{Jobs: 6, Per: "1m"})
	return append(settings,
		setting{fmt.Sprint("prefetch becomes ", prefetch), func(spec *v1alpha1.WorkQueueSpec) { spec.Workers.Prefetch = &prefetch }},
		setting{fmt.Sprint("rateLimit becomes ", rate), func(spec *v1alpha1.WorkQueueSpec) { spec.Workers.RateLimit = &rate }},
		setting{"a breaker is added", func(spec *v1alpha1.WorkQueueSpec) { spec.Failures.Breaker = &v1alpha1.Breaker{} }},
	)
}

func scalingSettings(r random) []setting {
	most := pick[int32](r, 1, 2, 6)
	wait := pick[v1alpha1.Duration](r, "1s", "1m")
	delay := pick[v1alpha1.Duration](r, "0s", "10s", "3m")
	return []setting{
		{fmt.Sprint("maxReplicas becomes ", most), func(spec *v1alpha1.WorkQueueSpec) { spec.Scaling.MaxReplicas = most }},
		{"minReplicas becomes 1", func(spec *v1alpha1.WorkQueueSpec) { spec.Scaling.MinReplicas = 1 }},
		{fmt.Sprint("scaleDownDelay becomes ", delay), func(spec *v1alpha1.WorkQueueSpec) { spec.Scaling.ScaleDownDelay = delay }},
		{fmt.Sprint("targetWait becomes ", wait), func(spec *v1alpha1.WorkQueueSpec) {
			spec.Scaling.MessagesPerPod = nil
			spec.Scaling.TargetWait = wait
		}},
		{"messagesPerPod becomes 5", func(spec *v1alpha1.WorkQueueSpec) {
			spec.Scaling.TargetWait = ""
			spec.Scaling.Anticipate = nil
			spec.Scaling.MessagesPerPod = new(int32(5))
		}},
		{"anticipate is added", func(spec *v1alpha1.WorkQueueSpec) {
			spec.Scaling.MessagesPerPod = nil
			spec.Scaling.Anticipate = &v1alpha1.Anticipate{}
		}},
	}
}

// startSettings are the valid changes that a scenario makes only before its run.
func startSettings(r random, s *scenario) []setting {
	drainTimeout := duration(max(2*s.traffic.longestJob, time.Minute))
	settings := []setting{
		{apply: func(spec *v1alpha1.WorkQueueSpec) { spec.Workers.DrainTimeout = drainTimeout }},
		{apply: func(spec *v1alpha1.WorkQueueSpec) { spec.Failures.Action = v1alpha1.FailureDiscard }},
	}
	if s.broker.quorum {
		limit := pick[int32](r, 1, 5, 50)
		settings = append(settings, setting{apply: func(spec *v1alpha1.WorkQueueSpec) { spec.Failures.DeliveryLimit = &limit }})
	}
	if s.hasSidecar() {
		jobs := pick[int32](r, 1, 5, 20)
		settings = append(settings,
			setting{apply: func(spec *v1alpha1.WorkQueueSpec) { spec.Workers.JobsPerPod = &jobs }},
			setting{apply: func(spec *v1alpha1.WorkQueueSpec) { spec.Workers.AckMode = v1alpha1.AckAuto }},
		)
	}
	return settings
}

// ackTimeoutInForce is what the operator's policy sets, or "".
func ackTimeoutInForce(spec *v1alpha1.WorkQueueSpec, broker brokerKind) v1alpha1.Duration {
	longestJob := spec.Workers.EffectiveDrainTimeout()
	if handler := spec.Workers.Handler; handler != nil {
		longestJob = max(longestJob, handler.Timeout.Or(0)) + time.Minute
	}
	switch {
	case !broker.hasAckTimeout():
		return ""
	case spec.Queue.AckTimeout == "" && longestJob > brokerDefaultAckTimeout:
		return duration(longestJob)
	}
	return spec.Queue.AckTimeout
}

// declared is what the status says of queues that were declared without a fault.
func declared(s *scenario, spec *v1alpha1.WorkQueueSpec) *v1alpha1.Declared {
	inForce := v1alpha1.InForce{Failures: v1alpha1.FailuresKept, AckTimeout: ackTimeoutInForce(spec, s.broker)}
	if spec.Failures.Action == v1alpha1.FailureDiscard {
		inForce.Failures = ""
	}
	d := &v1alpha1.Declared{Type: v1alpha1.QueueClassic, Queues: []string{workQueueName, contract.DeadQueue(workQueueName)}, InForce: inForce}
	if s.broker.quorum {
		d.Type = v1alpha1.QueueQuorum
	}
	for _, name := range queueNames[1:s.traffic.queues] {
		d.ExtraQueues = append(d.ExtraQueues, v1alpha1.DeclaredQueue{Name: name, Type: d.Type, InForce: inForce})
	}
	return d
}
