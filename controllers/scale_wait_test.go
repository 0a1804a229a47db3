//go:build integration

package controllers_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

func TestAMissedTargetIsNamedAndWhatWasLearnedOutlastsATrial(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0).runSidecars()
	spec := "workers: {targetRef: {name: worker}, sidecar: {}}\nscaling: {maxReplicas: 1, targetWait: 1s, scaleDownDelay: 1s, anticipate: {}}\n"
	w.apply(tasks, spec)
	w.awaitReady(tasks)
	w.publish(12, "1s")
	f.awaitCount(&f.acked, 12)
	w.awaitCondition(tasks, v1alpha1.ConditionScalingActive, metav1.ConditionTrue, v1alpha1.ReasonTargetMissed, "the target is 1s", "spec.scaling.")
	learned := func() error {
		s := w.wq(tasks).Status
		if job := s.JobDuration.Or(0); job < time.Second || job > 3*time.Second || s.WaitP95.Or(0) < 9*time.Second || s.PodStartDuration == "" || s.Arrivals == "" {
			return fmt.Errorf("it has learned %s and %+v", s.JobDuration, s.Learned)
		}
		return nil
	}
	w.until(learned)
	w.awaitReady(tasks)

	w.apply(tasks, spec+"suspend: true")
	w.awaitDecision("not applied")
	w.until(learned)
}

func TestAScheduleRaisesTheFloorAndABadOneIsNamed(t *testing.T) {
	w := newWorld(t)
	f := w.newFleet(0)
	w.apply(tasks, workers+`scaling:
  maxReplicas: 5
  schedules:
  - {cron: "0 * * * *", duration: 2h, timeZone: Asia/Kathmandu, minReplicas: 2}
  - {cron: "0 * * * *", duration: 2h, timeZone: Mars/Olympus, minReplicas: 5}`)
	w.awaitCondition(tasks, v1alpha1.ConditionScalingActive, metav1.ConditionTrue, v1alpha1.ReasonScheduleInvalid, "schedules[1]", "Mars/Olympus")
	f.awaitReplicas(2)
	w.awaitDecision(`the schedule "0 * * * *": 2 pods`)
}

func TestAGrowingWaitIsWrittenNoMoreOftenThanTheCounts(t *testing.T) {
	w := newWorld(t)
	w.newFleet(0).runSidecars()
	w.apply(tasks, "workers: {targetRef: {name: worker}, sidecar: {}}\nscaling: {minReplicas: 1, maxReplicas: 1, targetWait: 1s}")
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	w.publish(200, "200ms")
	w.awaitCondition(tasks, v1alpha1.ConditionScalingActive, metav1.ConditionTrue, v1alpha1.ReasonTargetMissed, "maxReplicas")
	before, began := w.operator.apiWrites(), time.Now()
	await.Throughout(t, 6*time.Second, func() error {
		// Counts are written every three seconds. The rest allows for events.
		if writes := w.operator.apiWrites() - before; writes > time.Since(began).Seconds()/3+4 {
			return fmt.Errorf("%.0f writes in %s", writes, time.Since(began))
		}
		return nil
	})
}
