package simulation

import (
	"cmp"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/workload"
)

const (
	workerContainer    = "worker"
	defaultGracePeriod = 30 * time.Second

	// A container's first restart takes restartTime. Each further one waits for a back-off, which doubles
	// from minRestartBackoff to maxRestartBackoff, and is forgotten once the container has run for backoffMemory.
	restartTime       = time.Second
	minRestartBackoff = 10 * time.Second
	maxRestartBackoff = 5 * time.Minute
	backoffMemory     = 10 * time.Minute

	// sidecarStopTime is how long the sidecar of a terminating pod outlives the worker.
	sidecarStopTime = time.Second

	exitCodeKilled = 137
)

// A removalReason is why a pod was deleted.
type removalReason string

const (
	removedByScaling   removalReason = "a scale-down"
	removedByRollout   removalReason = "a rollout"
	replacedByOperator removalReason = "the operator"
	removedByEviction  removalReason = "an eviction"
)

// A program is what runs in the worker's container.
type program interface {
	// terminate is SIGTERM.
	terminate()
	// kill ends it at once, and closes its sockets.
	kill()
}

// A pod is one of the Deployment's, together with what the kubelet does for it.
type pod struct {
	*world
	name, address string
	replicaSet    *replicaSet
	// object is the pod as the operator reads it.
	object corev1.Pod

	// sidecar and program are nil while their containers do not run.
	sidecar *sidecar
	program program
	jobs    []*job
	// longestJob is of those that have been done there.
	longestJob time.Duration
	// batchTimedOut is true once a job that was done has passed its timeout there, waiting for its ack.
	batchTimedOut bool

	started, ready     bool
	readinessChangedAt time.Duration
	// loaded is whether the program in the container has finished starting.
	loaded         bool
	loadTime       time.Duration
	programStarted time.Duration
	backoff        time.Duration

	deletedAt time.Duration
	removedBy removalReason
	gone      bool
}

func (p *pod) String() string { return p.name }

// podSpec has the parts of the operator's pod template that it reads back from a pod.
func podSpec(spec *v1alpha1.WorkQueueSpec) corev1.PodSpec {
	grace := cmp.Or(spec.Workers.EffectiveDrainTimeout(), defaultGracePeriod)
	pod := corev1.PodSpec{
		Containers:                    []corev1.Container{{Name: workerContainer}},
		TerminationGracePeriodSeconds: new(int64(grace.Seconds())),
	}
	if spec.Workers.EffectiveSidecar() != nil {
		pod.InitContainers = []corev1.Container{{Name: workload.SidecarName, Image: "sidecar"}}
		drained := &corev1.HTTPGetAction{Path: contract.DrainedPath, Port: intstr.FromInt32(contract.DrainPort)}
		pod.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{HTTPGet: drained}}
	}
	return pod
}

func newPod(w *world, rs *replicaSet, number int) *pod {
	p := &pod{
		world:      w,
		name:       fmt.Sprintf("pod-%03d", number),
		address:    fmt.Sprintf("10.0.%d.%d", number/256, number%256),
		replicaSet: rs,
		loadTime:   w.scenario.worker.loadTimeOf(number),
		deletedAt:  never,
	}
	p.object = corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:              p.name,
			Namespace:         namespace,
			UID:               types.UID(p.name),
			CreationTimestamp: p.timestamp(),
			Labels:            map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: rs.template()},
		},
		Spec:   w.deployment.object.Spec.Template.Spec,
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	w.log("%s is created, of release %d", p, rs.revision)
	spread := cmp.Or(w.scenario.podStartSpread, w.scenario.podStartTime)
	w.after(w.scenario.podStartTime-spread/2+w.random.upTo(spread), p.start)
	return p
}

// timestamp is in whole seconds, as the API server stores it.
func (p *pod) timestamp() metav1.Time { return metav1.NewTime(p.timeOfDay().Truncate(time.Second)) }

func (p *pod) terminating() bool { return p.deletedAt != never }

func (p *pod) gracePeriod() time.Duration {
	return time.Duration(*p.object.Spec.TerminationGracePeriodSeconds) * time.Second
}

func (p *pod) isMarkedForRemoval() bool {
	return p.object.Annotations[corev1.PodDeletionCost] == workload.RemoveFirst
}

func (p *pod) markForRemoval(remove bool) {
	delete(p.object.Annotations, corev1.PodDeletionCost)
	if remove {
		metav1.SetMetaDataAnnotation(&p.object.ObjectMeta, corev1.PodDeletionCost, workload.RemoveFirst)
	}
}

func (p *pod) start() {
	if p.terminating() {
		return
	}
	p.started = true
	status := &p.object.Status
	status.Phase = corev1.PodRunning
	status.PodIPs = []corev1.PodIP{{IP: p.address}}
	status.ContainerStatuses = []corev1.ContainerStatus{{Name: workerContainer}}
	if p.scenario.hasSidecar() {
		status.InitContainerStatuses = []corev1.ContainerStatus{{Name: workload.SidecarName}}
		p.startSidecar()
	}
	p.startProgram()
}

func (p *pod) startSidecar() {
	p.markRunning(&p.object.Status.InitContainerStatuses[0])
	p.sidecar = newSidecar(p)
	p.sidecar.start()
	p.updateReadiness()
}

func (p *pod) startProgram() {
	p.markRunning(&p.object.Status.ContainerStatuses[0])
	p.programStarted = p.now
	if p.scenario.worker.style.isHandler() {
		p.program = startTarget(p)
	} else {
		p.program = startWorker(p)
	}
	p.updateReadiness()
}

// programLoaded is called by the program, once it could take a job.
func (p *pod) programLoaded() {
	p.loaded = true
	p.updateReadiness()
}

func (p *pod) markRunning(status *corev1.ContainerStatus) {
	if status.State.Terminated != nil {
		status.LastTerminationState = status.State
	}
	if status.LastTerminationState.Terminated != nil {
		status.RestartCount++
	}
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: p.timestamp()}}
}

func (p *pod) markEnded(status *corev1.ContainerStatus, exitCode int32) {
	ended := &corev1.ContainerStateTerminated{ExitCode: exitCode, Reason: "Error", FinishedAt: p.timestamp()}
	ended.StartedAt = status.State.Running.StartedAt
	switch exitCode {
	case 0:
		ended.Reason = "Completed"
	case exitCodeKilled:
		ended.Reason = "OOMKilled"
	}
	status.State = corev1.ContainerState{Terminated: ended}
}

func (p *pod) updateReadiness() {
	workerIsReady := p.program != nil && (p.loaded || !p.scenario.worker.hasReadinessProbe)
	sidecarIsReady := !p.scenario.hasSidecar() || p.sidecar != nil && p.sidecar.passesProbe()
	p.object.Status.ContainerStatuses[0].Ready = workerIsReady
	if ready := workerIsReady && sidecarIsReady; ready != p.ready {
		p.ready = ready
		p.readinessChangedAt = p.now
		p.object.Status.Conditions = nil
		if ready {
			p.object.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: p.timestamp()}}
		}
	}
	p.deployment.changed()
}

// exit ends the worker's container. The sidecar's goes on.
func (p *pod) exit(code int32) {
	p.killProgram()
	if p.terminating() {
		p.after(sidecarStopTime, p.remove)
		return
	}
	if p.now-p.programStarted >= backoffMemory {
		p.backoff = 0
	}
	delay := max(p.backoff, restartTime)
	p.backoff = min(max(2*p.backoff, minRestartBackoff), maxRestartBackoff)
	p.log("the container of %s exits with %d, and is restarted in %s", p, code, delay)
	status := &p.object.Status.ContainerStatuses[0]
	p.markEnded(status, code)
	if delay > restartTime {
		status.LastTerminationState = status.State
		status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	}
	p.updateReadiness()
	p.after(delay, func() {
		if !p.terminating() {
			p.startProgram()
		}
	})
}

func (p *pod) killProgram() {
	if p.program != nil {
		p.endJobs()
		p.program.kill()
		p.program = nil
		p.loaded = false
	}
}

// crashSidecar kills the sidecar's container, which the kubelet starts again.
func (p *pod) crashSidecar() {
	if p.sidecar == nil {
		return
	}
	for _, j := range p.jobs {
		j.outlivedSidecar = true
	}
	wasDraining := p.terminating() && !p.sidecar.drained
	p.sidecar.stop()
	p.sidecar = nil
	p.markEnded(&p.object.Status.InitContainerStatuses[0], exitCodeKilled)
	p.updateReadiness()
	if wasDraining {
		p.sendSIGTERM() // the preStop hook has failed
	}
	p.after(restartTime, func() {
		if !p.terminating() {
			p.startSidecar()
		}
	})
}

func (p *pod) delete(reason removalReason) { p.deleteWithin(p.gracePeriod(), reason) }

func (p *pod) deleteWithin(grace time.Duration, reason removalReason) {
	if p.terminating() {
		return
	}
	p.log("%s is deleted by %s", p, reason)
	p.deletedAt = p.now
	p.removedBy = reason
	p.object.DeletionTimestamp = new(metav1.NewTime(p.timeOfDay().Add(grace)))
	p.deployment.changed()
	p.after(grace, func() {
		if grace < p.gracePeriod() {
			p.judge.workerTerminated(p)
		}
		p.remove()
	})
	switch {
	case p.program == nil:
		// With no worker's container to wait for, the sidecar is stopped as soon as its own hook has begun the drain.
		p.after(sidecarStopTime, p.remove)
		if p.sidecar != nil {
			p.sidecar.drain()
		}
	case p.sidecar != nil:
		p.sidecar.drain()
	default:
		p.sendSIGTERM()
	}
}

// sendSIGTERM follows the worker's preStop hook.
func (p *pod) sendSIGTERM() {
	if p.program != nil {
		p.log("the worker in %s gets SIGTERM", p)
		p.judge.workerTerminated(p)
		p.program.terminate()
	}
}

func (p *pod) remove() {
	if p.gone {
		return
	}
	p.gone = true
	p.log("%s is gone", p)
	p.killProgram()
	if p.sidecar != nil {
		p.sidecar.stop()
		p.sidecar = nil
	}
	remove(&p.deployment.pods, p)
	p.deployment.changed()
}
