package v1alpha1

import "slices"

// The condition types.
const (
	// ConditionReady sums up the others, except ConditionConsumersConform.
	ConditionReady             = "Ready"
	ConditionBrokerReachable   = "BrokerReachable"
	ConditionQueueDeclared     = "QueueDeclared"
	ConditionWorkersConfigured = "WorkersConfigured"
	ConditionScalingActive     = "ScalingActive"
	ConditionFlowing           = "Flowing"
	ConditionConsumersConform  = "ConsumersConform"
)

// Reason is why a condition has its status.
type Reason string

// The reasons for which all is well, or not yet known.
const (
	ReasonReady      Reason = "Ready"
	ReasonConnected  Reason = "Connected"
	ReasonDeclared   Reason = "Declared"
	ReasonConfigured Reason = "Configured"
	ReasonScaling    Reason = "Scaling"
	ReasonConform    Reason = "Conform"
	ReasonPending    Reason = "Pending"
	ReasonSuspended  Reason = "Suspended"
)

// IsNominal tells the reasons that need no attention from those that do, even on a condition that is true.
func (r Reason) IsNominal() bool {
	return slices.Contains([]Reason{ReasonReady, ReasonConnected, ReasonDeclared, ReasonConfigured, ReasonScaling, ReasonConform, ReasonFlowing}, r)
}

// The reasons about reaching the broker.
const (
	ReasonSecretNotFound        Reason = "SecretNotFound"
	ReasonSecretInvalid         Reason = "SecretInvalid"
	ReasonAddressNotAllowed     Reason = "AddressNotAllowed"
	ReasonBrokerUnreachable     Reason = "BrokerUnreachable"
	ReasonManagementUnreachable Reason = "ManagementUnreachable"
	ReasonTLSFailed             Reason = "TLSFailed"
	ReasonLoginRefused          Reason = "LoginRefused"
	ReasonVhostNotFound         Reason = "VhostNotFound"
	ReasonPermissionDenied      Reason = "PermissionDenied"
	ReasonBrokerAlarm           Reason = "BrokerAlarm"
)

// The reasons about the queue.
const (
	ReasonQueueInUse       Reason = "QueueInUse"
	ReasonQueueConflict    Reason = "QueueConflict"
	ReasonQueueNotFound    Reason = "QueueNotFound"
	ReasonQueueUnavailable Reason = "QueueUnavailable"
	ReasonExchangeNotFound Reason = "ExchangeNotFound"
	ReasonDeclareRefused   Reason = "DeclareRefused"
	ReasonMayDropMessages  Reason = "MayDropMessages"
	ReasonFailuresNotKept  Reason = "FailuresNotKept"
	ReasonRetriesStalled   Reason = "RetriesStalled"
)

// The reasons about the Deployment.
const (
	ReasonDeploymentNotFound Reason = "DeploymentNotFound"
	ReasonDeploymentInUse    Reason = "DeploymentInUse"
	ReasonContainerNotFound  Reason = "ContainerNotFound"
	ReasonHostNetwork        Reason = "HostNetwork"
	ReasonOverridden         Reason = "Overridden"
	ReasonWriteRefused       Reason = "WriteRefused"
	ReasonRolloutStuck       Reason = "RolloutStuck"
	ReasonSidecarOutdated    Reason = "SidecarOutdated"
	ReasonSidecarBypassed    Reason = "SidecarBypassed"
	ReasonSidecarRestarted   Reason = "SidecarRestarted"
	ReasonSettingsNotInForce Reason = "SettingsNotInForce"
	ReasonReportsMissing     Reason = "ReportsMissing"
	ReasonIgnoresSIGTERM     Reason = "IgnoresSIGTERM"
	ReasonPodsFailing        Reason = "PodsFailing"
	ReasonGracePeriodLowered Reason = "GracePeriodLowered"
	ReasonOldCredentials     Reason = "OldCredentials"
)

// The reasons about scaling and consumers.
const (
	ReasonCountsUnknown       Reason = "CountsUnknown"
	ReasonOtherAutoscaler     Reason = "OtherAutoscaler"
	ReasonReplicasContested   Reason = "ReplicasContested"
	ReasonTargetMissed        Reason = "TargetMissed"
	ReasonDependencySaturated Reason = "DependencySaturated"
	ReasonScheduleInvalid     Reason = "ScheduleInvalid"
	ReasonSettingsDiffer      Reason = "SettingsDiffer"
	ReasonNotConsuming        Reason = "NotConsuming"
	ReasonConsumersUnknown    Reason = "ConsumersUnknown"
)

// The reasons about the flow of work, beside ReasonNotConsuming.
const (
	ReasonFlowing            Reason = "Flowing"
	ReasonPaused             Reason = "Paused"
	ReasonWorkerRefused      Reason = "WorkerRefused"
	ReasonConnectionLost     Reason = "ConnectionLost"
	ReasonWorkerCrashing     Reason = "WorkerCrashing"
	ReasonStalled            Reason = "Stalled"
	ReasonBreakerOpen        Reason = "BreakerOpen"
	ReasonJobsFailing        Reason = "JobsFailing"
	ReasonHandlerUnavailable Reason = "HandlerUnavailable"
	ReasonAckTimeoutExceeded Reason = "AckTimeoutExceeded"
	ReasonJobTimedOut        Reason = "JobTimedOut"
)

// RemarkEarlyAcks ends the message of a ConditionFlowing that is true. It has no reason of its own,
// since jobs may really be that quick.
const RemarkEarlyAcks = "Jobs seem to be acked before they run, since the acks come within milliseconds. " +
	"If so, their failures are not seen, and a pod's removal can cut them off. In Celery, set task_acks_late."
