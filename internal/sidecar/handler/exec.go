//go:build unix

package handler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"workqueue.dev/operator/internal/sidecar/runner"
)

// A command is run in the worker's container, by the runner at this address.
type command struct {
	runner string
	// dir takes the files for the command's standard input.
	dir string
}

func (c command) probe() error {
	conn, err := runner.Open(c.runner)
	if err != nil {
		return err
	}
	conn.Close()
	return nil
}

func (c command) run(ctx context.Context, j job) error {
	stdin, err := c.inputFile(j.body)
	if err != nil {
		return notStartedError{error: fmt.Errorf("cannot store the command's input: %w", err)}
	}
	if stdin != j.body.file {
		defer stdin.Close()
	}

	conn, err := runner.Open(c.runner)
	if err != nil {
		return notStartedError{error: err}
	}
	defer conn.Close()
	outcome, err := conn.Run(ctx, stdin, j.metadata.environment())
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errBrokeOff, err)
	case outcome.NotStarted != "":
		return notStartedError{error: errors.New(outcome.NotStarted)}
	case outcome.Failed != "":
		return errors.New(outcome.Failed)
	}
	return nil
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
