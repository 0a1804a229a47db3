//go:build unix

package handler

import (
	"context"
	"errors"
	"fmt"
	"io"

	"workqueue.dev/operator/internal/sidecar/runner"
)

// A command is run in the worker's container, by the runner.
type command struct{ runner, dir string }

func (c command) reach() error {
	run, err := runner.Open(c.runner)
	if err == nil {
		run.Close()
	}
	return err
}

func (c command) do(ctx context.Context, j job) (err error) {
	stdin := j.body.file
	if stdin == nil {
		if stdin, err = scratchFile(c.dir); err == nil {
			defer stdin.Close()
			_, err = stdin.Write(j.body.bytes)
		}
	}
	if err == nil {
		_, err = stdin.Seek(0, io.SeekStart)
	}
	if err != nil {
		return notStarted{error: fmt.Errorf("cannot store the command's input: %w", err)}
	}

	run, err := runner.Open(c.runner)
	if err != nil {
		return notStarted{error: err}
	}
	defer run.Close()
	switch outcome, err := run.Run(ctx, stdin, j.about.variables()); {
	case err != nil:
		return fmt.Errorf("%w: %w", errLost, err)
	case outcome.NotStarted != "":
		return notStarted{error: errors.New(outcome.NotStarted)}
	case outcome.Failed != "":
		return errors.New(outcome.Failed)
	}
	return nil
}
