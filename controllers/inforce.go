package controllers

import (
	"cmp"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// This file has what follows for the pods from status.declared.inForce: from what the broker really does
// with a queue's failures and ack timeout, which need not be what the spec says.

const discardAdvice = "To run without keeping them, set spec.failures.action to Discard."

// These two say what the operator holds back. The condition QueueDeclared has the cause.
var (
	startsNoPod = problem.New(v1alpha1.ReasonFailuresNotKept,
		"No pod is started until failed messages are kept, and pods that already run stay. %s", discardAdvice)
	configuresNoPod = problem.New(v1alpha1.ReasonFailuresNotKept,
		"The Deployment is left as it is until failed messages are kept. %s", discardAdvice)
)

// mayStartPods is false until the broker has been seen to keep the failures of each declared queue, unless
// the spec discards them. Until then a new pod could reject messages into nothing. A status from a release
// that did not check says nothing either way, and stops no pod.
func mayStartPods(wq *v1alpha1.WorkQueue, declared *v1alpha1.Declared) bool {
	if wq.Spec.Failures.Action == v1alpha1.FailureDiscard {
		return true
	}
	neverKept := func(queue v1alpha1.DeclaredQueue) bool { return queue.InForce.Failures == v1alpha1.FailuresNeverKept }
	return declared != nil && !slices.ContainsFunc(declared.All(), neverKept)
}

// awaitsDeadLettering reports whether the Deployment's first configuration must wait. That would start a
// rollout, whose pods would have the broker's address and no sidecar to hold back their rejects.
func awaitsDeadLettering(wq *v1alpha1.WorkQueue, f facts) bool {
	d := f.target.deployment
	if d == nil || hasSidecar(wq) || !promisesAcks(wq) {
		return false
	}
	// A Deployment that was restored from a backup has the operator's fields, but not its ownership of them.
	wasConfigured := workload.IsConfigured(d) || workload.ReadsWorkersSecret(d)
	wouldStartPods := !wasConfigured && *d.Spec.Replicas > 0
	return wouldStartPods && !mayStartPods(wq, f.queue.declared)
}

// whileFailuresAreDropped says what the operator and the sidecars do about a queue that drops its failures.
func whileFailuresAreDropped(wq *v1alpha1.WorkQueue, declared *v1alpha1.Declared, list pods.List) problem.Problem {
	drops := func(queue v1alpha1.DeclaredQueue) bool { return queue.InForce.Failures.Dropped() }
	if !slices.ContainsFunc(declared.All(), drops) || wq.Spec.Failures.Action == v1alpha1.FailureDiscard {
		return problem.Problem{}
	}
	var measures problem.Problem
	if wq.Spec.Scaling != nil && !mayStartPods(wq, declared) {
		measures = startsNoPod
	}
	if !hasSidecar(wq) {
		return measures
	}
	var held int64
	for _, pod := range list {
		held += pod.HeldRejects
	}
	return measures.And(problem.New(v1alpha1.ReasonFailuresNotKept,
		"Failures were not kept when last checked, so the sidecars leave rejected messages unacknowledged. They hold %d.", held))
}

// outdatedAckTimeouts names the pods whose consumers keep an earlier ack timeout. A sidecar restarts
// its consumers by itself.
func outdatedAckTimeouts(wq *v1alpha1.WorkQueue, declared *v1alpha1.Declared, t target) problem.Problem {
	if t.deployment == nil {
		return problem.Problem{}
	}
	for _, queue := range declared.All() {
		changed := queue.InForce.AckTimeoutChangeTime
		if changed == nil {
			continue
		}
		outdated := t.staying().Where(func(pod *pods.Pod) bool { return !pod.HasSidecar() && startedBefore(pod, changed.Time) })
		if len(outdated) == 0 {
			continue
		}
		// The queues share one spec and one remedy, so the first stands for all.
		timeout := cmp.Or(string(queue.InForce.AckTimeout), "the broker's default")
		return problem.New(v1alpha1.ReasonSettingsNotInForce,
			"The ack timeout of queue %q became %s at %s, but from RabbitMQ 4.3 a consumer keeps the timeout that it started with. "+
				"So the old one still applies to %s. When it is safe to restart them, run: kubectl rollout restart deployment/%s -n %s",
			queue.Name, timeout, changed.UTC().Format(time.RFC3339), outdated, t.deployment.Name, wq.Namespace)
	}
	return problem.Problem{}
}

// startedBefore goes by readiness where it can, since a pod may wait long for its node or its image,
// and its container may have been restarted.
func startedBefore(pod *pods.Pod, moment time.Time) bool {
	if pod.ReadySince.IsZero() {
		return pod.TakesWork && pod.CreatedAt.Before(moment)
	}
	return pod.ReadySince.Before(moment)
}
