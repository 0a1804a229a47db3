// Package contract is what the operator, the sidecar and package worker agree on. It imports
// nothing of Kubernetes, so that the last two stay small.
package contract

// The environment variables that a worker's container gets.
const (
	EnvURL         = "WORKQUEUE_URL"
	EnvQueue       = "WORKQUEUE_QUEUE"
	EnvPrefetch    = "WORKQUEUE_PREFETCH"
	EnvConcurrency = "WORKQUEUE_CONCURRENCY"
	EnvAckMode     = "WORKQUEUE_ACK_MODE"

	// EnvSecretDir is where the workers' Secret is mounted. A worker behind the sidecar has none.
	EnvSecretDir    = "WORKQUEUE_SECRET_DIR"
	EnvPodName      = "WORKQUEUE_POD_NAME"
	EnvPodNamespace = "WORKQUEUE_POD_NAMESPACE"
)

// AckMode is a value of EnvAckMode.
type AckMode string

// The ack modes.
const (
	AckManual AckMode = "manual"
	AckAuto   AckMode = "auto"
)

// Consumer arguments. The broker lists them, which is how the operator learns about a consumer.
const (
	// ArgPod is "namespace/name". It is also a client property, for workers that only use basic.get.
	ArgPod = "x-workqueue-pod"
	// ArgPrefetch (an integer) and ArgAckMode state what is in force for the worker, which need
	// not be what the broker was asked for.
	ArgPrefetch = "x-workqueue-prefetch"
	ArgAckMode  = "x-workqueue-ack-mode"
)

// PropertyEnforced is a server property of a sidecar that sets prefetch and ack mode for its worker.
const PropertyEnforced = "x-workqueue-enforced"

// The headers that a failed message gets when it is moved.
const (
	// HeaderAttempt is the attempt that the next delivery will be. Without it, that is 1.
	HeaderAttempt    = "x-workqueue-attempt"
	HeaderExchange   = "x-workqueue-exchange"
	HeaderRoutingKey = "x-workqueue-routing-key"
	// HeaderReason is why its last attempt failed.
	HeaderReason = "x-workqueue-reason"
)

// How the sidecar is reached.
const (
	SidecarProgram = "/workqueue-sidecar"
	// SidecarPort is the default AMQP port, on the pod's loopback.
	SidecarPort = 5672
	// DrainPort serves DrainedPath on the pod's IP, for the worker's preStop hook.
	DrainPort   = 15680
	DrainedPath = "/drained"
)
