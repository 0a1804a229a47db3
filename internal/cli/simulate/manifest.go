package simulate

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
)

// WorkQueuesIn picks the WorkQueues from YAML or JSON, which may hold other objects and lists.
func WorkQueuesIn(manifest io.Reader) (found []*v1alpha1.WorkQueue, err error) {
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(manifest)); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		if found, err = appendWorkQueues(found, document); err != nil {
			return nil, err
		}
	}
}

func appendWorkQueues(found []*v1alpha1.WorkQueue, document []byte) (_ []*v1alpha1.WorkQueue, err error) {
	var object struct {
		metav1.TypeMeta
		Items []runtime.RawExtension `json:"items"`
	}
	if err := yaml.Unmarshal(document, &object); err != nil {
		return nil, err
	}
	for _, item := range object.Items {
		if found, err = appendWorkQueues(found, item.Raw); err != nil {
			return nil, err
		}
	}
	if object.Kind != "WorkQueue" {
		return found, nil
	}
	// A misspelt field would be priced as if it were not there.
	wq := &v1alpha1.WorkQueue{}
	return append(found, wq), yaml.UnmarshalStrict(document, wq)
}

// check refuses what the API server would, where the run depends on it.
func check(wq *v1alpha1.WorkQueue) error {
	s, w, f := wq.Spec.Scaling, wq.Spec.Workers, wq.Spec.Failures
	if s == nil || w == nil {
		return errors.New("it needs spec.workers and spec.scaling")
	}
	var all []error
	require := func(holds bool, format string, args ...any) {
		if !holds {
			all = append(all, fmt.Errorf(format, args...))
		}
	}
	within := func(field string, d v1alpha1.Duration, least, most time.Duration) {
		require(d == "" || least <= d.Or(-1) && d.Or(-1) <= most, "spec.%s is %q; want a duration from %s to %s", field, d, least, most)
	}
	const month = 744 * time.Hour
	require(0 <= s.MinReplicas && max(s.MinReplicas, 1) <= s.MaxReplicas && s.MaxReplicas <= 10000, "spec.scaling.maxReplicas must be from 1 to 10000, and no less than minReplicas")
	require(ptr.Deref(s.MessagesPerPod, 1) > 0 && w.EffectiveConcurrency() > 0 && ptr.Deref(w.JobsPerPod, 1) > 0 && w.EffectivePrefetch() >= 0,
		"messagesPerPod, concurrency and jobsPerPod must be at least 1, and prefetch at least 0")
	require(s.MessagesPerPod == nil || s.TargetWait == "" && s.Anticipate == nil, "spec.scaling.messagesPerPod goes with neither targetWait nor anticipate")
	require(w.EffectiveSidecar() != nil || w.RateLimit == nil && w.JobsPerPod == nil && f.Breaker == nil, "rateLimit, jobsPerPod and breaker need spec.workers.sidecar: {}")
	within("scaling.targetWait", s.TargetWait, time.Millisecond, month)
	within("scaling.scaleDownDelay", s.ScaleDownDelay, 0, month)
	within("workers.drainTimeout", w.DrainTimeout, time.Second, month)
	within("scaling.anticipate.lookback", ptr.Deref(s.Anticipate, v1alpha1.Anticipate{}).Lookback, time.Minute, 6*time.Hour)
	within("failures.breaker.probeInterval", ptr.Deref(f.Breaker, v1alpha1.Breaker{}).ProbeInterval, 100*time.Millisecond, 24*time.Hour)
	if w.RateLimit != nil {
		require(w.RateLimit.Jobs > 0, "spec.workers.rateLimit.jobs must be at least 1")
		within("workers.rateLimit.per", w.RateLimit.Per, time.Millisecond, 24*time.Hour)
	}
	for _, delay := range f.RetryDelays {
		within("failures.retryDelays", delay, time.Millisecond, month)
	}
	for _, schedule := range s.Schedules {
		within("scaling.schedules.duration", cmp.Or(schedule.Duration, "unset"), time.Minute, month)
	}
	for _, extra := range s.ExtraQueues {
		_, err := regexp.Compile(extra.Pattern)
		require(err == nil, "spec.scaling.extraQueues: %v", err)
		within("scaling.extraQueues.targetWait", extra.TargetWait, time.Millisecond, month)
	}
	return errors.Join(all...)
}
