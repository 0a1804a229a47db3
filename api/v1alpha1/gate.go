package v1alpha1

// RateLimit is the number of jobs that may start in a period of time.
type RateLimit struct {
	// How many jobs may start in each period.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	Jobs int32 `json:"jobs"`

	// The length of the period. The starts are spread evenly over it. Default: 1s.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1ms') && duration(self) <= duration('24h')",message="must be a duration from 1ms to 24h, such as 1m (the units are ms, s, m and h)"
	// +optional
	Per Duration `json:"per,omitempty"`
}

// Breaker is a circuit breaker, which keeps an outage from failing every message. Each pod has its own.
type Breaker struct {
	// How many jobs must fail in a row for the circuit breaker to open. Default: 5.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +optional
	ConsecutiveFailures *int32 `json:"consecutiveFailures,omitempty"`

	// How often an open circuit breaker lets one job through. Default: 30s.
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('100ms') && duration(self) <= duration('24h')",message="must be a duration from 100ms to 24h, such as 30s (the units are ms, s, m and h)"
	// +optional
	ProbeInterval Duration `json:"probeInterval,omitempty"`
}
