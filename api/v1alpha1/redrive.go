package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Redrive is a request to move the dead-lettered messages of all declared queues back.
type Redrive struct {
	// The value of the annotation workqueue.dev/redrive, or its SHA-256 if it is longer than 64 bytes. It is
	// empty once the annotation has been removed.
	// +kubebuilder:validation:MaxLength=64
	Request string `json:"request"`
	// When the redrive began. It is absent until then.
	// +optional
	StartTime metav1.Time `json:"startTime,omitzero"`
	// How many messages were in the dead-letter queues when the redrive began. It moves no more than that.
	Total int64 `json:"total"`
	// How many messages have been moved.
	Moved int64 `json:"moved"`
	// The same counts for each queue.
	// +kubebuilder:validation:MaxItems=65
	// +listType=atomic
	// +optional
	Queues []RedrivenQueue `json:"queues,omitempty"`
	// When the redrive ended. It is absent while the redrive runs.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
	// Why the redrive is held up, if it is. It resumes by itself.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
}

// RedrivenQueue is one queue's part of a redrive.
type RedrivenQueue struct {
	// The work queue's name.
	// +kubebuilder:validation:MaxLength=255
	Name string `json:"name"`
	// How many messages were in its dead-letter queue when the redrive began.
	Total int64 `json:"total"`
	// How many of them have been moved.
	Moved int64 `json:"moved"`
}
