package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/internal/operator/pods"
)

// RemoveFirst is the deletion cost of a pod that should be the one to go.
const RemoveFirst = "-1000000"

const (
	// schedulingTimeout lets the pods of a scale-down or a rollout make room.
	schedulingTimeout = 15 * time.Second
	// A container that has crashed crashesForLoop times, the last within crashMemory, is in a loop even while it runs.
	crashesForLoop = 2
	crashMemory    = time.Minute
	// restartMemory is how long a sidecar's restart is shown.
	restartMemory = 15 * time.Minute

	// The kubelet restarts a container at once the first time. After that it waits, from firstRestartDelay
	// and doubling to longestRestartDelay, until the container has run for restartDelayReset.
	firstRestartDelay   = 10 * time.Second
	longestRestartDelay = 5 * time.Minute
	restartDelayReset   = 10 * time.Minute
)

// startingReasons are those for which a container waits when all is well.
var startingReasons = []string{"", "ContainerCreating", "PodInitializing"}

// DeploymentOf names a pod's Deployment, or is "". A ReplicaSet's name is its Deployment's and a hash.
func DeploymentOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
			return name
		}
	}
	return ""
}

// ReadPod takes what the pod tracker needs from a whole pod, or from one that TrimPod has cut down.
// worker names the worker's container. With mayExit, that may end when it has done its jobs.
func ReadPod(pod *corev1.Pod, worker string, mayExit bool, now time.Time) *pods.Pod {
	p := &pods.Pod{
		Name:             pod.Name,
		UID:              pod.UID,
		CreatedAt:        pod.CreationTimestamp.Time,
		Terminating:      pod.DeletionTimestamp != nil,
		Template:         pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey],
		SidecarImage:     SidecarImage(&pod.Spec),
		GracePeriod:      gracePeriodOf(&pod.Spec),
		MarkedForRemoval: pod.Annotations[corev1.PodDeletionCost] == RemoveFirst,
		CredentialsStamp: pod.Annotations[CredentialsAnnotation],
	}
	for _, ip := range pod.Status.PodIPs {
		p.IPs = append(p.IPs, ip.IP)
	}
	if p.HasSidecar() {
		readDrainHooks(p, pod.Spec.Containers, worker)
	}
	readConditions(p, pod.Status.Conditions, now)
	p.HasUnreadyContainer = slices.ContainsFunc(pod.Status.ContainerStatuses, isUnreadyAndNotSidecar) ||
		slices.ContainsFunc(pod.Status.InitContainerStatuses, isUnreadyAndNotSidecar)

	for _, container := range pod.Status.InitContainerStatuses {
		if container.Name == SidecarName {
			p.SidecarEnded = recentRestart(container, now)
		}
		// An init container that has ended well has done its work, at whatever try.
		if ended := container.State.Terminated; ended == nil || ended.ExitCode != 0 {
			readFailure(p, container, now)
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		if container.Name == worker {
			readWorker(p, container, mayExit, now)
		} else {
			readFailure(p, container, now)
		}
	}
	return p
}

func readWorker(p *pods.Pod, container corev1.ContainerStatus, mayExit bool, now time.Time) {
	ended := lastEnd(container)
	if ended != nil {
		p.StoppedAt = ended.FinishedAt.Time
	}
	if ended != nil && container.State.Running == nil {
		p.RestartsAt = p.StoppedAt.Add(restartDelay(container.RestartCount, ended))
	}
	endedWell := ended != nil && ended.ExitCode == 0
	if endedWell && mayExit {
		p.Exited = container.State.Running == nil
		return
	}
	p.KeepsFinishing = endedWell && isInCrashLoop(container, now)
	readFailure(p, container, now)
}

// restartDelay is how long the kubelet waits before it starts the container again. It is too long for a
// container whose earlier restarts are long past, which at worst gets an idle pod replaced once.
func restartDelay(restarts int32, ended *corev1.ContainerStateTerminated) time.Duration {
	ranLong := !ended.StartedAt.IsZero() && ended.FinishedAt.Sub(ended.StartedAt.Time) >= restartDelayReset
	if restarts == 0 || ranLong {
		return 0
	}
	const doublingsToLongest = 5
	return min(firstRestartDelay<<min(restarts-1, doublingsToLongest), longestRestartDelay)
}

func readDrainHooks(p *pods.Pod, containers []corev1.Container, worker string) {
	for _, container := range containers {
		switch {
		case container.Name == worker:
			p.Drains = awaitsDrain(container)
		case !awaitsDrain(container):
			p.SkipsDrain = append(p.SkipsDrain, container.Name)
		}
	}
}

func readConditions(p *pods.Pod, conditions []corev1.PodCondition, now time.Time) {
	for _, condition := range conditions {
		since := condition.LastTransitionTime.Time
		switch {
		case isReady(condition) && since.IsZero():
			p.ReadySince = p.CreatedAt
		case isReady(condition):
			p.ReadySince = since
		case isUnscheduled(condition) && now.Sub(since) >= schedulingTimeout:
			p.Failing = "cannot be scheduled: " + strings.TrimSuffix(condition.Message, ".")
		}
	}
}

func readFailure(p *pods.Pod, container corev1.ContainerStatus, now time.Time) {
	switch {
	case isInCrashLoop(container, now):
		p.Failing = fmt.Sprintf("keeps crashing in container %q (%s)", container.Name, describeEnd(lastEnd(container)))
		p.Crashing = true
	case isStuck(container):
		p.Failing = fmt.Sprintf("cannot start container %q (%s)", container.Name, container.State.Waiting.Reason)
	}
}

func isInCrashLoop(container corev1.ContainerStatus, now time.Time) bool {
	ended := lastEnd(container)
	switch {
	case ended == nil:
		return false
	case container.State.Running == nil:
		return container.RestartCount+1 >= crashesForLoop // its last crash has not led to a restart yet
	}
	return container.RestartCount >= crashesForLoop && now.Sub(ended.FinishedAt.Time) < crashMemory
}

// recentRestart says how a container ended if it was lately restarted, or is "".
func recentRestart(container corev1.ContainerStatus, now time.Time) string {
	ended := lastEnd(container)
	if container.RestartCount == 0 || ended == nil || now.Sub(ended.FinishedAt.Time) >= restartMemory {
		return ""
	}
	return describeEnd(ended)
}

// lastEnd is nil for a container that has never ended.
func lastEnd(container corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	if container.State.Terminated != nil {
		return container.State.Terminated
	}
	return container.LastTerminationState.Terminated
}

func describeEnd(ended *corev1.ContainerStateTerminated) string {
	return fmt.Sprintf("%s, exit code %d", ended.Reason, ended.ExitCode)
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

func isUnscheduled(c corev1.PodCondition) bool {
	return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
}

func isUnreadyAndNotSidecar(c corev1.ContainerStatus) bool { return !c.Ready && c.Name != SidecarName }

func isStuck(c corev1.ContainerStatus) bool {
	return c.State.Waiting != nil && !slices.Contains(startingReasons, c.State.Waiting.Reason)
}

func gracePeriodOf(spec *corev1.PodSpec) time.Duration {
	seconds := ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return time.Duration(seconds) * time.Second
}
