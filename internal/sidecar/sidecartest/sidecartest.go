// Package sidecartest plays the kubelet's part for tests of the sidecar.
package sidecartest

import "time"

const (
	// Patience is how long a test waits for what should happen.
	Patience = time.Minute
	// Glance is how long a test watches for what should not.
	Glance = 300 * time.Millisecond
)
