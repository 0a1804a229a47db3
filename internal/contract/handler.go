package contract

import "time"

// The environment variables of a sidecar whose pod was made for a handler.
const (
	// EnvHandlerDir is a folder that the sidecar may write to. Without it, no handler is served.
	EnvHandlerDir = "WORKQUEUE_HANDLER_DIR"
	// EnvRunner is where the sidecar is to put a copy of its program, for the worker's container to run.
	EnvRunner = "WORKQUEUE_RUNNER"
	// EnvProbes is the JSON of the worker's Probes, in the order in which they pass. EnvPodIP is where they go.
	EnvProbes = "WORKQUEUE_PROBES"
	EnvPodIP  = "WORKQUEUE_POD_IP"
)

// A Handler does the jobs of a worker that has no AMQP client.
type Handler struct {
	// Port is that of a web service. Without one, jobs go to the runner, whose command is in the pod
	// template so that it changes together with the image.
	Port uint16 `json:"port,omitempty"`
	Path string `json:"path,omitempty"`

	// Only the sidecars of the first release read these two. Timeout is Settings.JobTimeout, and Classic
	// names the queues that are known to count no deliveries.
	Timeout time.Duration `json:"timeout"`
	Classic []string      `json:"classic,omitempty"`
}

// A Probe is the startup or the readiness probe of a handler's container.
type Probe struct {
	// Name is "startup" or "readiness".
	Name string `json:"name"`
	// Kind is empty for a probe that the sidecar cannot run. That one passes after its Delay.
	Kind ProbeKind `json:"kind,omitempty"`
	// Delay is how long the container runs before the probe can pass, and Timeout is for one try.
	Delay   time.Duration `json:"delay,omitempty"`
	Timeout time.Duration `json:"timeout"`

	Port uint16 `json:"port,omitempty"`
	// Path and Headers are for HTTP, Service is for gRPC, and Command for exec.
	Path    string              `json:"path,omitempty"`
	Headers map[string][]string `json:"headers,omitempty"`
	Service string              `json:"service,omitempty"`
	Command []string            `json:"command,omitempty"`
}

// A ProbeKind is how a probe asks.
type ProbeKind string

// The kinds. The first two are also the schemes of their URLs.
const (
	ProbeHTTP  ProbeKind = "http"
	ProbeHTTPS ProbeKind = "https"
	ProbeTCP   ProbeKind = "tcp"
	ProbeGRPC  ProbeKind = "grpc"
	ProbeExec  ProbeKind = "exec"
)
