//go:build integration

package controllers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// The worker of these images fails every job, at once. That of any other takes releaseJobTime, and succeeds.
const (
	rejectingImage = "rejects"
	crashingImage  = "crashes"
	releaseJobTime = 50 * time.Millisecond
)

// templateInEnv is what the kubelet would put in the sidecar's environment.
func templateInEnv(pod *corev1.Pod) string {
	if !slices.ContainsFunc(pod.Spec.InitContainers[0].Env, func(e corev1.EnvVar) bool { return e.Name == contract.EnvPodTemplate }) {
		return ""
	}
	return pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
}

// followProbe makes the pod ready once its sidecar's readiness probe passes.
func (p *sidecarPod) followProbe(ctx context.Context, pod *corev1.Pod, ip string, probe *corev1.Probe) {
	unready := fmt.Appendf(nil, `{"status":{"phase":"Running","podIP":%q}}`, ip)
	_ = api.Status().Patch(ctx, pod, client.RawPatch(types.MergePatchType, unready)) // it may be gone already
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		response, err := http.Get(fmt.Sprint("http://127.0.0.1:", p.DrainPort, probe.HTTPGet.Path))
		if err != nil {
			continue
		}
		_ = response.Body.Close()
		if response.StatusCode == http.StatusOK {
			setRunning(ctx, pod, ip)
			return
		}
	}
}

// releases runs pods whose worker depends on their image.
type releases struct {
	*node
	failed    atomic.Int64
	published int
	// done has the bodies of the jobs that have succeeded.
	done sync.Map
}

func (w *world) runReleases() *releases {
	r := &releases{}
	f := w.newFleet(0)
	r.node = f.runWorkers(func(ctx context.Context, p *sidecarPod) {
		f.reconnect(ctx, p.URL(), func(conn *amqp.Connection) {
			for d := range consumeTasks(conn) {
				switch p.image {
				case rejectingImage:
					r.failed.Add(1)
					_ = d.Reject(false) // a lost connection ends the loop
				case crashingImage:
					r.failed.Add(1)
					_ = conn.CloseDeadline(time.Now())
					return
				default:
					time.Sleep(releaseJobTime)
					// The stand-in kubelet kills a pod without a drain, so a job can run twice.
					if _, isRepeat := r.done.LoadOrStore(string(d.Body), true); !isRepeat {
						f.count(&f.acked)
					}
					_ = d.Ack(false) // a lost connection ends the loop
				}
			}
		})
	})
	return r
}

// releaseImage starts a rollout, and gives the number of its revision.
func (r *releases) releaseImage(image string) (revision int64) {
	r.t.Helper()
	before := r.wq(tasks).Status.Revisions[0].Revision
	r.kubectl("", "set", "image", "deployment/worker", "app="+image)
	return before + 1
}

// publishDistinct keeps the sidecar from taking the messages for one that keeps coming back.
func (r *releases) publishDistinct(count int) {
	r.t.Helper()
	var bodies []string
	for i := range count {
		bodies = append(bodies, fmt.Sprint(time.Now().UnixNano(), i))
	}
	r.Publish(tasks, bodies...)
	r.published += count
}

// awaitVerdict keeps up a backlog until the revision has the verdict, however slowly its pods start.
func (r *releases) awaitVerdict(revision int64, want v1alpha1.Verdict) {
	r.t.Helper()
	const backlog = 200
	r.until(func() error {
		if r.published-r.read(&r.acked) < backlog {
			r.publishDistinct(backlog)
		}
		newest := r.wq(tasks).Status.Revisions[0]
		isFinal := newest.Revision == revision && newest.Verdict != v1alpha1.VerdictJudging
		if isFinal && newest.Verdict != want {
			r.t.Fatalf("revision %d is %s, want %s: %s", revision, newest.Verdict, want, newest.Message)
		}
		return errors.Join(equal("the revision", newest.Revision, revision), equal("its verdict", newest.Verdict, want))
	})
}

// awaitImages waits for just so many pods of each image.
func (r *releases) awaitImages(want map[string]int) {
	r.t.Helper()
	r.until(func() error {
		var list corev1.PodList
		must(r.t, api.List(r.t.Context(), &list, client.InNamespace(r.ns)))
		got := map[string]int{}
		for _, pod := range list.Items {
			got[pod.Spec.Containers[0].Image]++
		}
		return equal("the pods", fmt.Sprint(got), fmt.Sprint(want))
	})
}

func TestTheGuardHaltsABadReleaseUntilAFixComes(t *testing.T) {
	w := newWorld(t)
	r := w.runReleases()
	const spec = "failures: {retryDelays: [1s, 1s, 1s]}\nworkers: {targetRef: {name: worker}, sidecar: {}, rolloutGuard: {}}\n" +
		"scaling: {minReplicas: %d, maxReplicas: %d, scaleDownDelay: 1s}"
	w.apply(tasks, fmt.Sprintf(spec, 4, 4))
	w.awaitPods(4, v1alpha1.PodIdle, v1alpha1.SourceReport)

	r.publishDistinct(200)
	bad := r.releaseImage(rejectingImage)
	r.awaitVerdict(bad, v1alpha1.VerdictHalted)
	undo := fmt.Sprintf("kubectl rollout undo deployment/worker -n %s --to-revision=%d", w.ns, bad-1)
	w.awaitTrouble(tasks, v1alpha1.ReasonRolloutHalted, fmt.Sprintf("Revision %d is halted", bad), undo)
	w.awaitEvent(corev1.EventTypeWarning, string(v1alpha1.ReasonRolloutHalted), undo)
	w.until(func() error {
		return errors.Join(
			equal("halted", w.operator.metric("workqueue_operator_rollout_halted"), 1),
			equal("the failures", w.operator.metric("workqueue_operator_revision_failure_ratio", fmt.Sprintf(`revision="%d"`, bad)), 1),
		)
	})
	r.awaitCount(&r.acked, r.published)
	r.awaitImages(map[string]int{"app": 3, rejectingImage: 2})
	failed := r.failed.Load()
	if failed > 20 {
		t.Errorf("%d attempts failed", failed)
	}

	// The halt holds through restarts, and for the pods that scaling adds.
	w.operator.kill()
	r.killSidecars()
	w.operator.start()
	w.apply(tasks, fmt.Sprintf(spec, 6, 6))
	r.awaitImages(map[string]int{"app": 5, rejectingImage: 3})
	r.publishDistinct(50)
	r.awaitCount(&r.acked, r.published)
	w.awaitTrouble(tasks, v1alpha1.ReasonRolloutHalted, undo)
	must(t, equal("the failed attempts", r.failed.Load(), failed))

	// At zero, every pod that came later would be of the halted revision.
	w.apply(tasks, fmt.Sprintf(spec, 0, 2))
	w.until(func() error {
		if decision := w.wq(tasks).Status.Decision; !containsAll(decision, "an old pod must stay") {
			return fmt.Errorf("the decision is %q", decision)
		}
		return nil
	})
	r.awaitImages(map[string]int{"app": 2, rejectingImage: 1})

	w.apply(tasks, fmt.Sprintf(spec, 2, 2))
	r.publishDistinct(200)
	r.awaitVerdict(r.releaseImage("fixed"), v1alpha1.VerdictPassed)
	r.awaitImages(map[string]int{"fixed": 2})
	w.awaitEvent(corev1.EventTypeNormal, "RolloutContinued", "Passed")
	w.awaitCondition(tasks, v1alpha1.ConditionWorkersConfigured, metav1.ConditionTrue, v1alpha1.ReasonConfigured)
}

func TestAReleaseThatCrashesIsHaltedUntilItIsUndoneOrLetThrough(t *testing.T) {
	w := newWorld(t)
	r := w.runReleases()
	w.apply(tasks, steered(2, "rolloutGuard: {}"))
	w.awaitPods(2, v1alpha1.PodIdle, v1alpha1.SourceReport)
	r.publishDistinct(200)
	bad := r.releaseImage(crashingImage)
	r.awaitVerdict(bad, v1alpha1.VerdictHalted)
	w.kubectl("", "rollout", "undo", "deployment/worker")
	r.awaitImages(map[string]int{"app": 2})
	w.awaitCondition(tasks, v1alpha1.ConditionWorkersConfigured, metav1.ConditionTrue, v1alpha1.ReasonConfigured)

	r.publishDistinct(200)
	r.releaseImage(crashingImage)
	bad += 2 // the undo has taken a number too
	r.awaitVerdict(bad, v1alpha1.VerdictHalted)
	accept := fmt.Sprint(v1alpha1.AcceptTemplateAnnotation, "=", w.wq(tasks).Status.Revisions[0].Template)
	w.awaitTrouble(tasks, v1alpha1.ReasonRolloutHalted, accept)

	w.kubectl("", "annotate", "workqueue/tasks", accept)
	r.awaitImages(map[string]int{crashingImage: 2})
}

func TestWithoutTheGuardTheStatusBlamesABadReleaseAndAnUndoClearsThat(t *testing.T) {
	w := newWorld(t)
	r := w.runReleases()
	w.apply(tasks, steered(1, ""))
	w.awaitPods(1, v1alpha1.PodIdle, v1alpha1.SourceReport)
	r.publishDistinct(20)
	w.until(func() error { return equal("the jobs counted", w.wq(tasks).Status.Revisions[0].Jobs, 20) })
	if probe := w.deployment("worker").Spec.Template.Spec.InitContainers[0].ReadinessProbe; probe != nil {
		t.Errorf("the sidecar has the probe %v", probe)
	}

	bad := r.releaseImage(rejectingImage)
	r.awaitImages(map[string]int{rejectingImage: 1})
	r.publishDistinct(20)
	toRevision := fmt.Sprint("--to-revision=", bad-1)
	w.awaitTrouble(tasks, v1alpha1.ReasonJobsFailing, fmt.Sprint("fail in revision ", bad), "kubectl rollout undo deployment/worker", toRevision)

	w.kubectl("", "rollout", "undo", "deployment/worker", toRevision)
	r.awaitImages(map[string]int{"app": 1})
	r.publishDistinct(25)
	w.awaitReady(tasks)
}
