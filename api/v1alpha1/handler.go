package v1alpha1

// Handler is a web service or a program that does one job for each message.
//
// +kubebuilder:validation:XValidation:rule="has(self.http) != has(self.exec)",message="set either http or exec"
type Handler struct {
	// Sends each message as an HTTP POST to a web service in the pod. A 2xx response means that the job is
	// done.
	// +optional
	HTTP *HTTPHandler `json:"http,omitempty"`

	// Runs a command for each message, with the message's body as its standard input. Exit code 0 means that
	// the job is done.
	// +optional
	Exec *ExecHandler `json:"exec,omitempty"`

	// How long a job may run before it fails. Default: workers.jobTimeout, or else workers.drainTimeout.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('720h')",message="must be a duration from 1ms to 720h, such as 10m (the units are ms, s, m and h)"
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
}

// HTTPHandler is a web service in the worker's pod.
type HTTPHandler struct {
	// The port that the web service listens on.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// The path of the request, which may include a query string. Default: /.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^/([!\"$&-~]|%[0-9a-fA-F]{2})*$')",message="must start with /, and have spaces, #, % and other special characters percent-encoded"
	// +optional
	Path string `json:"path,omitempty"`
}

// ExecHandler is a program in the worker's image.
type ExecHandler struct {
	// The program and its arguments. It is run directly, without a shell.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=8192
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self[0] != ''",message="must begin with the program"
	// +listType=atomic
	Command []string `json:"command"`
}
