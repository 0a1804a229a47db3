package causes

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// relatedExitAge is how long before or after a crash an exit can be and still be worth a mention. A message
// is failed only after several crashes, and the kubelet waits at most this long between two.
const relatedExitAge = 5 * time.Minute

// An Exit is how a container ended, which only Kubernetes knows. The zero value is none.
type Exit struct {
	Container string
	// Reason is the kubelet's, such as Error or OOMKilled.
	Reason string
	Code   int32
	At     time.Time
}

// LastExitOf finds the latest end of any of a pod's containers, other than its init containers.
func LastExitOf(pod *corev1.Pod) (last Exit, found bool) {
	for _, container := range pod.Status.ContainerStatuses {
		ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		if ended != nil && ended.FinishedAt.After(last.At) {
			last = Exit{Container: container.Name, Reason: ended.Reason, Code: ended.ExitCode, At: ended.FinishedAt.Time}
			found = true
		}
	}
	return last, found
}

func (e Exit) isAt(moment time.Time) bool { return areClose(e.At, moment) }

// explain puts the exit before the sidecar's own text about a crash, if the two are related.
func (e Exit) explain(text string, crashedAt time.Time) string {
	var verb string
	switch {
	case e.isAt(crashedAt):
		verb = "ended"
	case crashedAt.Sub(e.At).Abs() <= relatedExitAge:
		verb = "last ended"
	default:
		return text
	}
	explained := fmt.Sprintf("container %q %s with exit code %d", e.Container, verb, e.Code)
	if e.Reason != "" {
		explained += " (" + e.Reason + ")"
	}
	if text != "" {
		explained += ": " + text
	}
	return cleanText(explained)
}
