//go:build unix

package handler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"workqueue.dev/operator/internal/sidecar/handler/outcome"
	"workqueue.dev/operator/internal/sidecar/runner"
)

// A command is run in the worker's container, by the runner at this address.
type command struct {
	runner string
	// dir takes the files for the command's standard input.
	dir string
	// timeout is when a command is ended, or 0 for never.
	timeout time.Duration
}

func (c command) reach() error {
	conn, err := runner.Open(c.runner)
	if err != nil {
		return err
	}
	conn.Close()
	return nil
}

func (c command) run(ctx context.Context, j job) outcome.Outcome {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	stdin, err := c.inputFile(j.body)
	if err != nil {
		return outcome.NotOffered(fmt.Sprint("cannot store the command's input: ", err))
	}
	if stdin != j.body.file {
		defer stdin.Close()
	}

	conn, err := runner.Open(c.runner)
	if err != nil {
		return outcome.NotOffered(err.Error())
	}
	defer conn.Close()
	result, err := conn.Run(ctx, stdin, j.metadata.environment())
	stderr := string(result.Stderr)
	switch {
	case result.NotStarted != "":
		return outcome.NotOffered(result.NotStarted)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return outcome.TimedOut(c.timeout, stderr)
	case err != nil:
		return outcome.BrokeOff("the worker's container ended during the job")
	case result.Failed != "":
		return outcome.Undeliverable(result.Failed)
	case result.Signal != 0:
		return outcome.Killed(fmt.Sprintf("signal %d (%s)", result.Signal, result.Signal), stderr)
	}
	return outcome.OfExit(result.ExitCode, stderr)
}

// inputFile gives the body's own file if it has one, and otherwise a new one. Either is at its start.
func (c command) inputFile(b body) (*os.File, error) {
	if b.file != nil {
		_, err := b.file.Seek(0, io.SeekStart)
		return b.file, err
	}
	file, err := scratchFile(c.dir)
	if err != nil {
		return nil, err
	}
	if _, err := file.WriteAt(b.bytes, 0); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
