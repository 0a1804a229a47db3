package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Redrive is a request to move the dead messages of all declared queues back.
type Redrive struct {
	// The value of the annotation workqueue.dev/redrive, or its SHA-256 if it is longer than 64 bytes.
	// Empty once the annotation has been removed.
	// +kubebuilder:validation:MaxLength=64
	Request string `json:"request"`
	// When it began. Absent until then.
	// +optional
	StartTime metav1.Time `json:"startTime,omitzero"`
	// How many messages were dead when it began. No more are moved.
	Total int64 `json:"total"`
	// How many have been moved.
	Moved int64 `json:"moved"`
	// Both counts for each queue.
	// +kubebuilder:validation:MaxItems=65
	// +listType=atomic
	// +optional
	Queues []RedrivenQueue `json:"queues,omitempty"`
	// When it ended. Absent while it runs.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
	// Why it is held up, if it is. It goes on by itself.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
}

// RedrivenQueue is one queue's part of a redrive.
type RedrivenQueue struct {
	// The work queue.
	// +kubebuilder:validation:MaxLength=255
	Name string `json:"name"`
	// Its dead messages at the start.
	Total int64 `json:"total"`
	// Those moved.
	Moved int64 `json:"moved"`
}
