package v1alpha1

// Handler is a web service or a program that does one job for each message.
//
// +kubebuilder:validation:XValidation:rule="has(self.http) != has(self.exec)",message="set either http or exec"
type Handler struct {
	// Each message is posted to the pod's loopback. An answer of 2xx means done.
	// +optional
	HTTP *HTTPHandler `json:"http,omitempty"`

	// A command is run for each message, which is its standard input. Exit code 0 means done.
	// +optional
	Exec *ExecHandler `json:"exec,omitempty"`

	// A job that takes longer has failed. Default: jobTimeout, or else drainTimeout.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('720h')",message="must be a duration from 1ms to 720h, such as 10m (the units are ms, s, m and h)"
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
}

// HTTPHandler is a web service in the worker's pod.
type HTTPHandler struct {
	// The port that it listens on.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// The path, with any query. Default: /.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^/([!\"$&-~]|%[0-9a-fA-F]{2})*$')",message="must start with /, and have spaces, #, % and other special characters percent-encoded"
	// +optional
	Path string `json:"path,omitempty"`
}

// ExecHandler is a program in the worker's image.
type ExecHandler struct {
	// The program and its arguments. No shell reads them.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=8192
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self[0] != ''",message="must begin with the program"
	// +listType=atomic
	Command []string `json:"command"`
}
