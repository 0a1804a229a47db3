package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
)

// SettingsAnnotation is changed on a pod to have the kubelet refresh its Secret's files at once.
const SettingsAnnotation = "workqueue.dev/settings"

// The keys that environment variables refer to where a change must start no rollout.
const keyPrefetch, keyAckMode = "prefetch", "ack-mode"

// singleActiveConsumer is the queue argument with which users ask for messages in order.
const singleActiveConsumer = "x-single-active-consumer"

// Settings are those for a WorkQueue's sidecars, or nil if it has none. They rest on the spec and on
// what the status says was declared. After a restart of the operator, the shares and the evidence are
// worked out from the settings that were last stored.
func Settings(wq *v1alpha1.WorkQueue, declared *v1alpha1.Declared, shares map[string]float64, evidence []contract.Evidence) *contract.Settings {
	workers := wq.Spec.Workers
	if workers.EffectiveSidecar() == nil {
		return nil
	}
	s := &contract.Settings{
		Version:      contract.SettingsVersion,
		Queues:       workQueues(wq, declared),
		Mode:         mode(workers),
		AckMode:      ackMode(workers),
		Concurrency:  uint16(workers.EffectiveConcurrency()),
		JobTimeout:   workers.EffectiveJobTimeout(),
		DrainTimeout: workers.EffectiveDrainTimeout(),
		Paused:       workers.Paused,
		JobsPerPod:   int(ptr.Deref(workers.JobsPerPod, 0)),
		Evidence:     evidence,
		Handler:      handlerSettings(wq),
	}
	if workers.Prefetch != nil {
		s.Prefetch = new(uint16(*workers.Prefetch))
	}
	if workers.RateLimit != nil {
		// A pod that the operator cannot give a share takes what it would get if there were the most pods.
		pods := max(ptr.Deref(wq.Spec.Scaling, v1alpha1.Scaling{}).MaxReplicas, int32(len(shares)), 1)
		s.Rate = &contract.Rate{Shares: shares, Fallback: workers.RateLimit.PerSecond() / float64(pods)}
	}
	if b := wq.Spec.Failures.Breaker; b != nil {
		s.Breaker = &contract.Breaker{
			Failures: int(ptr.Deref(b.ConsecutiveFailures, v1alpha1.DefaultBreakerFailures)),
			Probe:    b.ProbeInterval.Or(v1alpha1.DefaultProbeInterval),
		}
	}
	s.Revision = revision(*s)
	return s
}

// WithRollout puts the rollout guard's verdicts and allowances into s, and updates its revision to match.
// It changes nothing if either is nil.
func WithRollout(s *contract.Settings, rollout *contract.Rollout) *contract.Settings {
	if s != nil && rollout != nil {
		s.Rollout = rollout
		s.Revision = revision(*s)
	}
	return s
}

func revision(s contract.Settings) string {
	s.Revision = ""
	return digest(s)
}

func workQueues(wq *v1alpha1.WorkQueue, declared *v1alpha1.Declared) (queues []contract.Queue) {
	failures := wq.Spec.Failures
	shouldKeep := failures.Action != v1alpha1.FailureDiscard
	targets := targetWaits(wq)
	for i, reference := range wq.QueueReferences() {
		queue := contract.Queue{Name: reference.Name, Pattern: reference.Pattern, Declared: reference.Declare, TargetWait: targets[i]}
		if reference.Declare {
			inForce := declared.Queue(reference.Name).InForce
			queue.RejectPoison = !shouldKeep || inForce.Failures == v1alpha1.FailuresKept
			queue.DeliveryLimit = failures.DeliveryLimit
			queue.Ordered = string(wq.Spec.Queue.Arguments[singleActiveConsumer].Raw) == "true"
			// Before anything is declared, nothing says that a reject would be kept.
			queue.HoldRejects = shouldKeep && (declared == nil || inForce.Failures.Dropped())
			queue.AckTimeout = inForce.AckTimeout.Or(0)
		}
		queues = append(queues, queue)
	}
	return queues
}

// targetWaits has an element for each of the QueueReferences. All are 0 unless they differ, so that a
// target which says nothing of urgency is no change to the settings.
func targetWaits(wq *v1alpha1.WorkQueue) []time.Duration {
	references := wq.QueueReferences()
	targets := make([]time.Duration, len(references))
	if wq.Spec.Scaling == nil {
		return targets
	}
	policy := config.PolicyOf(&wq.Spec)
	for i, reference := range references {
		targets[i] = policy.TargetWaitOf(reference.Name, reference.Pattern)
	}
	if slices.Min(targets) == slices.Max(targets) {
		clear(targets)
	}
	return targets
}

// SecretData is the content of the workers' Secret. Settings are nil without a sidecar.
func SecretData(workers *v1alpha1.Workers, login contract.Login, settings *contract.Settings) map[string][]byte {
	data := map[string][]byte{}
	credentials := map[string]string{
		contract.KeyURL:  login.URL,
		contract.KeyCA:   login.CA,
		contract.KeyCert: login.Cert,
		contract.KeyKey:  login.Key,
	}
	for key, value := range credentials {
		if value != "" {
			data[key] = []byte(value)
		}
	}
	if settings != nil {
		data[contract.KeySettings], _ = json.Marshal(settings) // cannot fail
		data[keyPrefetch] = fmt.Append(nil, workers.EffectivePrefetch())
		data[keyAckMode] = []byte(settings.AckMode)
	}
	return data
}

// ReadSecretData is the reverse of SecretData. The settings are nil if somebody else has edited them.
func ReadSecretData(data map[string][]byte) (contract.Login, *contract.Settings) {
	login := contract.Login{
		URL:  string(data[contract.KeyURL]),
		CA:   string(data[contract.KeyCA]),
		Cert: string(data[contract.KeyCert]),
		Key:  string(data[contract.KeyKey]),
	}
	var settings contract.Settings
	err := json.Unmarshal(data[contract.KeySettings], &settings)
	if err != nil || settings.Revision != revision(settings) {
		return login, nil
	}
	return login, &settings
}

func mode(workers *v1alpha1.Workers) contract.Mode {
	return contract.Mode(cmp.Or(workers.EffectiveSidecar().Mode, v1alpha1.SidecarEnforce))
}

// Enforces tells whether a sidecar imposes the prefetch and the ack mode.
func Enforces(workers *v1alpha1.Workers) bool {
	return workers.EffectiveSidecar() != nil && mode(workers) == contract.Enforce
}

func ackMode(workers *v1alpha1.Workers) contract.AckMode {
	if workers.AckMode == v1alpha1.AckAuto {
		return contract.AckAuto
	}
	return contract.AckManual
}

func digest[T any](value T) string {
	text, _ := json.Marshal(value) // cannot fail for our types
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}
