package v1alpha1

// Scaling sizes the workers' Deployment from the messages that wait and those that are being worked on.
//
// +kubebuilder:validation:XValidation:rule="self.?minReplicas.orValue(0) <= self.maxReplicas",fieldPath=".minReplicas",message="must not be more than maxReplicas"
// +kubebuilder:validation:XValidation:rule="self.?fallbackReplicas.orValue(0) <= self.maxReplicas",fieldPath=".fallbackReplicas",message="must not be more than maxReplicas"
// +kubebuilder:validation:XValidation:rule="!has(self.targetWait) || !has(self.messagesPerPod)",fieldPath=".messagesPerPod",reason=FieldValueForbidden,message="set either targetWait or messagesPerPod, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.anticipate) || !has(self.messagesPerPod)",fieldPath=".anticipate",reason=FieldValueForbidden,message="anticipate keeps a targetWait; remove messagesPerPod, or anticipate"
// +kubebuilder:validation:XValidation:rule="!has(self.schedules) || self.schedules.all(s, s.minReplicas <= self.maxReplicas)",fieldPath=".schedules",message="a schedule's minReplicas must not be more than maxReplicas"
type Scaling struct {
	// The fewest pods. Default: 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	// +optional
	MinReplicas int32 `json:"minReplicas,omitempty"`
	// The most pods.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	MaxReplicas int32 `json:"maxReplicas"`
	// How long a message should wait for a worker. The operator learns how long a job takes, keeps
	// the pods that the arrivals need, and adds those that clear a backlog in this time. Default: 5s.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('720h')",message="must be a duration from 1ms to 720h, such as 5s (the units are ms, s, m and h)"
	// +optional
	TargetWait Duration `json:"targetWait,omitempty"`
	// Instead of targetWait: one pod for each so many messages, waiting and unacked.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MessagesPerPod *int32 `json:"messagesPerPod,omitempty"`
	// How long surplus pods are kept at most. Default: 1m.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s') && duration(self) <= duration('720h')",message="must be a duration from 0s to 720h, such as 30s (the units are ms, s, m and h)"
	// +optional
	ScaleDownDelay Duration `json:"scaleDownDelay,omitempty"`
	// The fewest pods while the broker cannot be read. No pod is removed in that time in any case.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	// +optional
	FallbackReplicas int32 `json:"fallbackReplicas,omitempty"`
	// Further queues of the same vhost that these workers consume. Their demand adds up.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))",reason=FieldValueDuplicate,message="a queue is named twice"
	// +listType=atomic
	// +optional
	ExtraQueues []QueueReference `json:"extraQueues,omitempty"`

	// When present, even as {}, pods are kept or started ahead of the work, so that targetWait holds
	// where they start slowly. That costs idle pods.
	// +optional
	Anticipate *Anticipate `json:"anticipate,omitempty"`

	// Times at which more pods are kept. Of those that overlap, the highest holds.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Schedules []Schedule `json:"schedules,omitempty"`
}

// Anticipate keeps pods warm for the work that past arrivals foretell.
type Anticipate struct {
	// How far back arrivals count for warm pods at most, and so the longest that those stay without work.
	// Periodic batches are learned whatever it is. Default: 24h.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1m') && duration(self) <= duration('24h')",message="must be a duration from 1m to 24h, such as 15m (the units are ms, s, m and h)"
	// +optional
	Lookback Duration `json:"lookback,omitempty"`
}

// A Schedule raises minReplicas for a while.
type Schedule struct {
	// When it begins: minute, hour, day of the month, month and day of the week, as in "0 8 * * MON-FRI".
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Cron string `json:"cron"`

	// How long it lasts.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1m') && duration(self) <= duration('744h')",message="must be a duration from 1m to 744h, such as 10h (the units are ms, s, m and h)"
	Duration Duration `json:"duration"`

	// An IANA time zone, such as Europe/Berlin. Default: UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// The fewest pods in that time.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	MinReplicas int32 `json:"minReplicas"`
}

// Learned is what scaling has measured. The operator starts from it after a restart.
type Learned struct {
	// The 95th percentile of the time from publish to job start, over five minutes. With extraQueues
	// it is the longest of any queue. Absent without jobs, and while messages wait inside pods that have no sidecar.
	// +optional
	WaitP95 Duration `json:"waitP95,omitempty"`

	// How long a pod takes from its creation to taking work.
	// +optional
	PodStartDuration Duration `json:"podStartDuration,omitempty"`

	// For anticipate: the latest arrivals and bursts, in a form that only the operator reads.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Arrivals string `json:"arrivals,omitempty"`
}
