//go:build unix

package handler

import (
	"context"
	"errors"
	"time"
)

// A target is what does the jobs: a web service or a command.
type target interface {
	// probe says why no job can be handed over, in words for the user.
	probe() error
	// run returns nil for a job that is done. Any error but a notStartedError or errBrokeOff is a failure.
	run(context.Context, job) error
}

// A job is one message, as a target gets it.
type job struct {
	metadata metadata
	body     body
}

// A notStartedError says why the target takes no job at present. The message spends no attempt.
type notStartedError struct {
	error
	// retryAfter is how long the target has asked to be left alone, or 0.
	retryAfter time.Duration
}

// errBrokeOff is for a job that got no answer. The target may have died.
var errBrokeOff = errors.New("the handler broke off")
