//go:build unix

// The sidecar of a worker's pod: an AMQP proxy on its loopback, its two hooks, and the runner of a command.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar"
	"workqueue.dev/operator/internal/sidecar/handler"
	"workqueue.dev/operator/internal/sidecar/runner"
)

const usage = `Usage: workqueue-sidecar COMMAND [flags]

  serve   pass AMQP between the worker and the broker
  wait    return once serve is listening (the postStart hook)
  drain   make serve take no more work (the preStop hook)
  run     run the command after -- for each job, in the worker's container
  probes  let the sidecar run the exec probes of the worker's container (its postStart hook)

The operator puts these in a worker's pod. For a command's flags, add --help.`

const hookTimeout = 30 * time.Second

func main() {
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "workqueue-sidecar:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("no command\n\n%s", usage)
	}
	switch args[0] {
	case "serve":
		return serve(args[1:])
	case "wait":
		return hook(args, sidecar.Wait)
	case "drain":
		return hook(args, sidecar.Drain)
	case "run":
		return runJobs(args[1:])
	case "probes":
		return startProbeRunners(args[1:])
	case "help", "-h", "--help":
		fmt.Println(usage)
		return nil
	}
	return fmt.Errorf("unknown command %q\n\n%s", args[0], usage)
}

func serve(args []string) error {
	config, err := parseServe(args, os.Getenv)
	if err != nil {
		return err
	}
	config.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))
	// Frames pass faster on one thread than between several, and the live heap is tiny.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(25)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	return runSidecar(ctx, config)
}

// runSidecar runs the proxy, and the handler's consumers in a pod that was made for them.
func runSidecar(ctx context.Context, config sidecar.Config) error {
	// This comes first, because the kubelet starts the worker as soon as the proxy listens.
	if path := os.Getenv(contract.EnvRunner); path != "" {
		if err := runner.Install(path); err != nil {
			return fmt.Errorf("cannot copy the runner for the worker's container: %w", err)
		}
	}
	probes, err := parseProbes(cmp.Or(os.Getenv(contract.EnvProbes), "[]"))
	if err != nil {
		return err
	}
	s := sidecar.New(config)
	var consuming sync.WaitGroup
	defer consuming.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if dir := os.Getenv(contract.EnvHandlerDir); dir != "" {
		consuming.Go(func() {
			handler.Run(ctx, handler.Config{
				Sidecar: s,
				Dir:     dir,
				Runner:  runner.Address(config.DrainPort),
				Probes:  probes,
				PodIP:   os.Getenv(contract.EnvPodIP),
				Log:     config.Log,
			})
		})
	}
	return s.Run(ctx)
}

func hook(args []string, call func(context.Context, uint16) error) error {
	var drainPort uint16
	if err := parse(newFlags(args[0], &drainPort), args[1:]); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), hookTimeout)
	defer cancel()
	return call(ctx, drainPort)
}
