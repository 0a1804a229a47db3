package v1alpha1

// Scaling sizes the workers' Deployment from the messages that wait and those that are being worked on.
//
// +kubebuilder:validation:XValidation:rule="self.?minReplicas.orValue(0) <= self.maxReplicas",fieldPath=".minReplicas",message="must not be more than maxReplicas"
// +kubebuilder:validation:XValidation:rule="self.?fallbackReplicas.orValue(0) <= self.maxReplicas",fieldPath=".fallbackReplicas",message="must not be more than maxReplicas"
// +kubebuilder:validation:XValidation:rule="!has(self.targetWait) || !has(self.messagesPerPod)",fieldPath=".messagesPerPod",reason=FieldValueForbidden,message="set either targetWait or messagesPerPod, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.anticipate) || !has(self.messagesPerPod)",fieldPath=".anticipate",reason=FieldValueForbidden,message="anticipate keeps a targetWait; remove messagesPerPod, or anticipate"
// +kubebuilder:validation:XValidation:rule="!has(self.schedules) || self.schedules.all(s, s.minReplicas <= self.maxReplicas)",fieldPath=".schedules",message="a schedule's minReplicas must not be more than maxReplicas"
type Scaling struct {
	// The minimum number of pods. Default: 0, which lets the workers scale to zero.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	// +optional
	MinReplicas int32 `json:"minReplicas,omitempty"`
	// The maximum number of pods.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	MaxReplicas int32 `json:"maxReplicas"`
	// How long a message should wait for a worker at most. The operator measures how long a job takes, keeps
	// enough pods for the messages that arrive, and adds enough to clear a backlog in this time. Default: 5s.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('720h')",message="must be a duration from 1ms to 720h, such as 5s (the units are ms, s, m and h)"
	// +optional
	TargetWait Duration `json:"targetWait,omitempty"`
	// Scales by queue length instead of targetWait. The Deployment gets one pod for this many messages,
	// counting both waiting and unacked ones.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MessagesPerPod *int32 `json:"messagesPerPod,omitempty"`
	// The longest that pods are kept after they are no longer needed (the cooldown period). Default: 1m.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s') && duration(self) <= duration('720h')",message="must be a duration from 0s to 720h, such as 30s (the units are ms, s, m and h)"
	// +optional
	ScaleDownDelay Duration `json:"scaleDownDelay,omitempty"`
	// The minimum number of pods while the operator cannot read the broker. No pod is removed during that
	// time, whatever this is set to.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	// +optional
	FallbackReplicas int32 `json:"fallbackReplicas,omitempty"`
	// Other queues in the same vhost that these workers consume. The Deployment is scaled for all the queues
	// together.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))",reason=FieldValueDuplicate,message="a queue is named twice"
	// +listType=atomic
	// +optional
	ExtraQueues []QueueReference `json:"extraQueues,omitempty"`

	// Turns on predictive scaling. The operator keeps warm pods, or starts pods ahead of the work, so that
	// targetWait is met even if pods start slowly. That costs idle pods. Set it to {} for the defaults.
	// +optional
	Anticipate *Anticipate `json:"anticipate,omitempty"`

	// Cron schedules that raise the minimum number of pods at certain times. If several overlap, the highest
	// minimum applies.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Schedules []Schedule `json:"schedules,omitempty"`
}

// Anticipate is predictive scaling, which keeps warm pods for the work that past arrivals predict.
type Anticipate struct {
	// How far back the operator looks at arrivals to decide on warm pods. This is also the longest that warm
	// pods stay without work. Periodic bursts are learned whatever this is set to. Default: 24h.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1m') && duration(self) <= duration('24h')",message="must be a duration from 1m to 24h, such as 15m (the units are ms, s, m and h)"
	// +optional
	Lookback Duration `json:"lookback,omitempty"`
}

// A Schedule raises minReplicas for a while.
type Schedule struct {
	// When the schedule begins, as a cron expression such as "0 8 * * MON-FRI". Its fields are the minute,
	// hour, day of the month, month and day of the week.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Cron string `json:"cron"`

	// How long the schedule lasts each time.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1m') && duration(self) <= duration('744h')",message="must be a duration from 1m to 744h, such as 10h (the units are ms, s, m and h)"
	Duration Duration `json:"duration"`

	// The IANA time zone of the cron expression, such as Europe/Berlin. Default: UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// The minimum number of pods while the schedule lasts.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	MinReplicas int32 `json:"minReplicas"`
}

// Learned is what scaling has measured. The operator starts from it after a restart.
type Learned struct {
	// The 95th percentile of the time from a message's publication to the start of its job, over five minutes.
	// With extraQueues, it is the longest of any queue. It is absent when there were no jobs, and while
	// messages wait inside pods that have no sidecar.
	// +optional
	WaitP95 Duration `json:"waitP95,omitempty"`

	// How long a pod takes from its creation to taking work.
	// +optional
	PodStartDuration Duration `json:"podStartDuration,omitempty"`

	// How long the slowest of the recent pods took. Pods for a foreseen burst are asked for this much earlier.
	// +optional
	SlowestPodStartDuration Duration `json:"slowestPodStartDuration,omitempty"`

	// The recent arrivals and bursts that scaling.anticipate uses, in a format that only the operator reads.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Arrivals string `json:"arrivals,omitempty"`
}
