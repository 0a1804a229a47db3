//go:build unix

package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar"
)

func parseServe(args []string, getenv func(string) string) (sidecar.Config, error) {
	c := sidecar.Config{Port: contract.SidecarPort}
	flags := newFlags("serve", &c.DrainPort)
	flags.Func("port", fmt.Sprintf("the AMQP `port`, on the loopback (default %d)", c.Port), parsePort(&c.Port))
	if err := parse(flags, args); err != nil {
		return c, err
	}
	for _, name := range []string{contract.EnvSecretDir, contract.EnvPodNamespace, contract.EnvPodName} {
		if getenv(name) == "" {
			return c, fmt.Errorf("the environment variable %s must be set", name)
		}
	}
	c.SecretDir = getenv(contract.EnvSecretDir)
	c.Pod = getenv(contract.EnvPodNamespace) + "/" + getenv(contract.EnvPodName)
	c.Template = getenv(contract.EnvPodTemplate)
	return c, nil
}

// newFlags has the one flag that every command takes.
func newFlags(command string, drainPort *uint16) *flag.FlagSet {
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	*drainPort = contract.DrainPort
	flags.Func("drain-port", fmt.Sprintf("the `port` of the worker's preStop hook (default %d)", *drainPort), parsePort(drainPort))
	return flags
}

func parse(flags *flag.FlagSet, args []string) error {
	flags.SetOutput(io.Discard) // main prints an error, once
	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		flags.SetOutput(nil)
		flags.Usage()
	}
	if err == nil && flags.NArg() > 0 {
		return fmt.Errorf("%s takes only flags, not %q", flags.Name(), flags.Arg(0))
	}
	return err
}

func parsePort(into *uint16) func(string) error {
	return func(text string) error {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || port == 0 {
			return errors.New("must be a whole number from 1 to 65535")
		}
		*into = uint16(port)
		return nil
	}
}
