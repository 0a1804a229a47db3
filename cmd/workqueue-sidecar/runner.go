//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/runner"
)

// runJobs is the first process of the worker's container. Its arguments are flags, -- and the command.
func runJobs(args []string) error {
	var command []string
	if at := slices.Index(args, "--"); at >= 0 {
		command = args[at+1:]
		args = args[:at]
	}
	var drainPort uint16
	flags := newFlags("run", &drainPort)
	probe := flags.String("probe", "", "the `name` of the probe whose command this is, if it is not the handler's")
	if err := parse(flags, args); err != nil {
		return err
	}
	if len(command) == 0 {
		return errors.New("give the command after --")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	address := runner.Address(drainPort)
	if *probe != "" {
		address = runner.ProbeAddress(address, *probe)
	}
	return runner.Serve(ctx, address, command)
}

// startProbeRunners leaves a runner in the worker's container for each of its exec probes. Its arguments
// are the probes and then flags. The runners get none of its files, since the kubelet waits for a
// hook's output to end.
func startProbeRunners(args []string) error {
	if len(args) == 0 {
		return errors.New("give the probes as JSON")
	}
	probes, err := parseProbes(args[0])
	if err != nil {
		return err
	}
	for _, probe := range probes {
		if probe.Kind != contract.ProbeExec {
			continue
		}
		cmd := exec.Command(os.Args[0], slices.Concat([]string{"run", "--probe=" + probe.Name}, args[1:], []string{"--"}, probe.Command)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := cmd.Start(); err != nil {
			return fmt.Errorf("cannot start a runner for the %s probe: %w", probe.Name, err)
		}
	}
	return nil
}

func parseProbes(text string) (probes []contract.Probe, err error) {
	if err := json.Unmarshal([]byte(text), &probes); err != nil {
		return nil, fmt.Errorf("cannot read the probes of the worker's container: %w", err)
	}
	return probes, nil
}
