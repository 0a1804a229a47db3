//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar"
	"workqueue.dev/operator/internal/sidecar/handler"
	"workqueue.dev/operator/internal/sidecar/runner"
)

// runSidecar runs the proxy, and the handler's consumers in a pod that was made for them.
func runSidecar(ctx context.Context, config sidecar.Config) error {
	// This comes first, because the kubelet starts the worker as soon as the proxy listens.
	if path := os.Getenv(contract.EnvRunner); path != "" {
		if err := runner.Install(path); err != nil {
			return fmt.Errorf("cannot copy the runner for the worker's container: %w", err)
		}
	}
	s := sidecar.New(config)
	var consuming sync.WaitGroup
	defer consuming.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if dir := os.Getenv(contract.EnvHandlerDir); dir != "" {
		consuming.Go(func() {
			handler.Run(ctx, handler.Config{Sidecar: s, Dir: dir, Runner: runner.Address(config.DrainPort), Log: config.Log})
		})
	}
	return s.Run(ctx)
}

// runJobs is the first process of the worker's container. Its arguments are flags, -- and the command.
func runJobs(args []string) error {
	var command []string
	if at := slices.Index(args, "--"); at >= 0 {
		command = args[at+1:]
		args = args[:at]
	}
	var drainPort uint16
	if err := parse(newFlags("run", &drainPort), args); err != nil {
		return err
	}
	if len(command) == 0 {
		return errors.New("give the command after --")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	return runner.Serve(ctx, runner.Address(drainPort), command)
}
