package contract

import "time"

const (
	// EnvPodTemplate is the pod's pod-template-hash label. Only a sidecar under the rollout guard has it.
	EnvPodTemplate = "WORKQUEUE_POD_TEMPLATE"
	// ReadyPath, on DrainPort, is the sidecar's readiness probe under the rollout guard.
	ReadyPath = "/ready"

	// CanaryLease is how long a pod stays a canary without a sign of the operator. The operator changes
	// Rollout.Renewal every CanaryRenewal.
	CanaryLease   = time.Minute
	CanaryRenewal = 20 * time.Second

	// CeleryClient is the Report.Client of Celery's AMQP library.
	CeleryClient = "py-amqp"
)

// The states of the gate under the rollout guard.
const (
	// GateCanary is a pod of a new revision that has used up its allowance for now.
	GateCanary Gate = "Canary"
	// GateHalted takes no message, since its revision is clearly worse than the old one.
	GateHalted Gate = "Halted"
)

// Rollout is what the rollout guard says of the Deployment's pod templates. A pod whose template is in
// neither list is a canary: it is not ready, and takes only what its allowance permits. So a new revision
// is held from its first moment, even before the operator has seen it.
type Rollout struct {
	// Pods of the Trusted templates are left alone. Those of the Halted ones are not ready, and take no message.
	Trusted []string `json:"trusted,omitempty"`
	Halted  []string `json:"halted,omitempty"`
	// Allowances limit the messages that a canary has taken and not acked, since its sidecar started.
	// They are by the pod's name without its namespace. A canary with none takes no message.
	Allowances map[string]int64 `json:"allowances,omitempty"`
	// Renewal keeps changing for as long as the operator holds a rollout.
	Renewal int64 `json:"renewal,omitempty"`
}
