package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/internal/operator/consumers"
)

// RemoveFirst is the deletion cost of a pod that should be the one to go.
const RemoveFirst = "-1000000"

const (
	// schedulingPatience lets the pods of a scale-down or a rollout make room.
	schedulingPatience = 15 * time.Second
	// A container that has crashed this often, the last time this recently, is in a loop even while it runs.
	crashes, crashMemory = 2, time.Minute
	// restartMemory is how long a sidecar's restart is shown.
	restartMemory = 15 * time.Minute
)

// The reasons for which a container waits when all is well.
var starting = []string{"", "ContainerCreating", "PodInitializing"}

// A Pod is what matters of a worker pod.
type Pod struct {
	consumers.Pod
	UID       types.UID
	CreatedAt time.Time
	Template  string
	Sidecar   Sidecar
	// Drains is true if its worker gets SIGTERM only after the sidecar's drain. Hasty are the other
	// containers that do not wait for it.
	Drains bool
	Hasty  []string
	// Marked is true if its deletion cost is RemoveFirst.
	Marked bool
	// Failing is why it cannot work, or "". Crashing is true if that is a loop of crashes.
	Failing  string
	Crashing bool
	// Exited is true while its worker has ended without an error, and waits to be started again.
	Exited bool
	// SidecarEnded is how its sidecar was lately restarted, or "".
	SidecarEnded string
	// GracePeriod is how long it really gets to terminate, which admission may have set below its template's.
	GracePeriod time.Duration
	// CredentialsStamp is the value of its CredentialsAnnotation, or "".
	CredentialsStamp string
}

// DeploymentOf names a pod's Deployment, or is "". A ReplicaSet's name is its Deployment's and a hash.
func DeploymentOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
			return name
		}
	}
	return ""
}

// ReadPod works on a whole pod, and on one that TrimPod has cut down. With oneShot, a worker may exit when it is done.
func ReadPod(pod *corev1.Pod, worker string, oneShot bool, now time.Time) Pod {
	p := Pod{
		Pod: consumers.Pod{Name: pod.Name, Terminating: pod.DeletionTimestamp != nil},
		UID: pod.UID, CreatedAt: pod.CreationTimestamp.Time, Sidecar: SidecarOf(&pod.Spec),
		Template: pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], Marked: pod.Annotations[corev1.PodDeletionCost] == RemoveFirst,
		GracePeriod:      time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second,
		CredentialsStamp: pod.Annotations[CredentialsAnnotation],
	}
	for _, c := range pod.Spec.Containers {
		switch {
		case !p.Sidecar.Exists():
		case c.Name == worker:
			p.Drains = awaitsDrain(c)
		case !awaitsDrain(c):
			p.Hasty = append(p.Hasty, c.Name)
		}
	}
	for _, ip := range pod.Status.PodIPs {
		p.IPs = append(p.IPs, ip.IP)
	}
	for _, c := range pod.Status.Conditions {
		if isReady(c) {
			if p.ReadySince = c.LastTransitionTime.Time; p.ReadySince.IsZero() {
				p.ReadySince = pod.CreationTimestamp.Time
			}
		} else if isUnscheduled(c) && now.Sub(c.LastTransitionTime.Time) >= schedulingPatience {
			p.Failing = "cannot be scheduled: " + strings.TrimSuffix(c.Message, ".")
		}
	}
	for i, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		last := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		if c.Name == SidecarName && c.RestartCount > 0 && last != nil && now.Sub(last.FinishedAt.Time) < restartMemory {
			p.SidecarEnded = fmt.Sprintf("%s, exit code %d", last.Reason, last.ExitCode)
		}
		switch {
		case last != nil && last.ExitCode == 0 && oneShot && c.Name == worker:
			p.Exited = c.State.Running == nil
		case c.State.Terminated != nil && last.ExitCode == 0 && i < len(pod.Status.InitContainerStatuses):
			// An init container has done its work, at whatever try.
		case last != nil && c.State.Running == nil && c.RestartCount+1 >= crashes,
			last != nil && c.RestartCount >= crashes && now.Sub(last.FinishedAt.Time) < crashMemory:
			p.Failing, p.Crashing = fmt.Sprintf("keeps crashing in container %q (%s, exit code %d)", c.Name, last.Reason, last.ExitCode), true
		case isStuck(c):
			p.Failing = fmt.Sprintf("cannot start container %q (%s)", c.Name, c.State.Waiting.Reason)
		}
	}
	return p
}

// TrimPod drops all that ReadPod and DeploymentOf do not read.
func TrimPod(pod *corev1.Pod) {
	kept := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}}
	defer func() { *pod = kept }()
	if DeploymentOf(pod) == "" {
		return
	}
	kept.CreationTimestamp, kept.DeletionTimestamp, kept.OwnerReferences = pod.CreationTimestamp, pod.DeletionTimestamp, pod.OwnerReferences
	kept.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]}
	if pod.Annotations[corev1.PodDeletionCost] == RemoveFirst {
		kept.Annotations = map[string]string{corev1.PodDeletionCost: RemoveFirst}
	}
	if stamp := pod.Annotations[CredentialsAnnotation]; stamp != "" {
		metav1.SetMetaDataAnnotation(&kept.ObjectMeta, CredentialsAnnotation, stamp)
	}
	kept.Spec.TerminationGracePeriodSeconds = pod.Spec.TerminationGracePeriodSeconds
	for _, c := range keep(pod.Spec.InitContainers, isSidecar) {
		kept.Spec.InitContainers = append(kept.Spec.InitContainers, corev1.Container{Name: c.Name, Image: c.Image, Args: keep(c.Args, isQueueFlag)})
		for _, c := range pod.Spec.Containers {
			kept.Spec.Containers = append(kept.Spec.Containers, corev1.Container{Name: c.Name, Lifecycle: c.Lifecycle})
		}
	}
	troubled := func(c corev1.ContainerStatus) bool {
		return c.RestartCount > 0 || isStuck(c) || c.State.Terminated != nil && !c.Ready
	}
	kept.Status = corev1.PodStatus{
		Phase: pod.Status.Phase, PodIPs: pod.Status.PodIPs,
		Conditions:            keep(pod.Status.Conditions, func(c corev1.PodCondition) bool { return isReady(c) || isUnscheduled(c) }),
		InitContainerStatuses: keep(pod.Status.InitContainerStatuses, troubled), ContainerStatuses: keep(pod.Status.ContainerStatuses, troubled),
	}
}

// keep copies, so that the rest can be freed.
func keep[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

func isUnscheduled(c corev1.PodCondition) bool {
	return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
}

func isStuck(c corev1.ContainerStatus) bool {
	return c.State.Waiting != nil && !slices.Contains(starting, c.State.Waiting.Reason)
}
