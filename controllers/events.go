package controllers

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/internal/operator/status"
)

// maxNoteBytes is the API server's limit for the text of an event.
const maxNoteBytes = 1024

// An eventKind is all of an event but its objects and its text.
type eventKind struct {
	eventType string
	reason    string
	action    string
}

// These are the events for what the operator does. A problem's event has the reason of its condition.
var (
	eventDeleted          = eventKind{corev1.EventTypeNormal, "Deleted", "DeleteQueue"}
	eventQueueLeft        = eventKind{corev1.EventTypeWarning, "QueueLeft", "DeleteQueue"}
	eventRedriven         = eventKind{corev1.EventTypeNormal, "Redriven", "Redrive"}
	eventRedriveCancelled = eventKind{corev1.EventTypeNormal, "RedriveCancelled", "Redrive"}
	eventConfigured       = eventKind{corev1.EventTypeNormal, "Configured", "ConfigureDeployment"}
	eventReleased         = eventKind{corev1.EventTypeNormal, "Released", "ConfigureDeployment"}
	eventRestarted        = eventKind{corev1.EventTypeNormal, "Restarted", "RestartDeployment"}
	eventScaled           = eventKind{corev1.EventTypeNormal, "Scaled", "ScaleDeployment"}
	eventReplaced         = eventKind{corev1.EventTypeWarning, "Replaced", "DeletePod"}
)

func declaredEvent(created declarer.ObjectKind) eventKind {
	return eventKind{corev1.EventTypeNormal, "Declared", "Declare" + string(created)}
}

func repairedEvent(created declarer.ObjectKind) eventKind {
	return eventKind{corev1.EventTypeWarning, "Repaired", "Declare" + string(created)}
}

func problemEvent(finding status.Finding) eventKind {
	return eventKind{corev1.EventTypeWarning, string(finding.Reason), "Check" + finding.Condition}
}

// emit records an event on the WorkQueue. related is the Deployment or pod that was changed, or nil.
// Events that are alike in all but their text are counted as one series, so related also keeps two
// changes apart.
func (p *pass) emit(kind eventKind, related runtime.Object, format string, args ...any) {
	note := status.Clip(fmt.Sprintf(format, args...), maxNoteBytes)
	p.recorder.Eventf(p.wq, related, kind.eventType, kind.reason, kind.action, "%s", note)
}
