//go:build unix

package handler

import (
	"context"

	"workqueue.dev/operator/internal/sidecar/handler/outcome"
)

// A target is what does the jobs: a web service or a command.
type target interface {
	// reach says why no job can be handed over, in words for the user.
	reach() error
	// run returns once the job has ended, or ctx has.
	run(context.Context, job) outcome.Outcome
}

// A job is one message, as a target gets it.
type job struct {
	metadata metadata
	body     body
}
