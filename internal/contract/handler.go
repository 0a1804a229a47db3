package contract

import "time"

// The environment variables of a sidecar whose pod was made for a handler.
const (
	// EnvHandlerDir is a folder that the sidecar may write to. Without it, no handler is served.
	EnvHandlerDir = "WORKQUEUE_HANDLER_DIR"
	// EnvRunner is where the sidecar is to put a copy of its program, for the worker's container to run.
	EnvRunner = "WORKQUEUE_RUNNER"
)

// A Handler does the jobs of a worker that has no AMQP client.
type Handler struct {
	// Port is that of a web service. Without one, jobs go to the runner, whose command is in the pod
	// template so that it changes together with the image.
	Port    uint16        `json:"port,omitempty"`
	Path    string        `json:"path,omitempty"`
	Timeout time.Duration `json:"timeout"`
	// Classic names the queues that are known to count no deliveries.
	Classic []string `json:"classic,omitempty"`
}
