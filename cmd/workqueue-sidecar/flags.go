//go:build unix

package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar"
)

func parseServe(args []string, getenv func(string) string) (sidecar.Config, error) {
	c := sidecar.Config{
		Settings: contract.Settings{Version: contract.SettingsVersion, Mode: contract.Enforce, Prefetch: new(uint16(1)), AckMode: contract.AckManual},
		Port:     contract.SidecarPort,
	}
	s := &c.Settings
	flags := newFlags("serve", &c.DrainPort)
	flags.Func("queue", "the `name` of a queue that holds work; repeat it for each. The Secret's "+contract.KeySettings+" overrides this, --prefetch, --ack-mode and --mode", func(name string) error {
		if name == "" || len(name) > 255 {
			return errors.New("must be 1 to 255 bytes long")
		}
		s.Queues = append(s.Queues, contract.Queue{Name: name})
		return nil
	})
	flags.Func("prefetch", "the `number` of messages that a consumer may hold; 0 is unlimited (default 1)", number(s.Prefetch, 0))
	flags.Func("ack-mode", "`manual` or auto (default manual)", oneOf(&s.AckMode, contract.AckManual, contract.AckAuto))
	flags.Func("mode", "`Enforce` or DrainOnly (default Enforce)", oneOf(&s.Mode, contract.Enforce, contract.DrainOnly))
	flags.Func("port", fmt.Sprintf("the AMQP `port`, on the loopback (default %d)", c.Port), number(&c.Port, 1))
	if err := parse(flags, args); err != nil {
		return c, err
	}
	for _, name := range []string{contract.EnvSecretDir, contract.EnvPodNamespace, contract.EnvPodName} {
		if getenv(name) == "" {
			return c, fmt.Errorf("the variable %s must be set", name)
		}
	}
	c.SecretDir = getenv(contract.EnvSecretDir)
	c.Pod = getenv(contract.EnvPodNamespace) + "/" + getenv(contract.EnvPodName)
	return c, nil
}

// newFlags has the one flag that every command takes.
func newFlags(command string, drainPort *uint16) *flag.FlagSet {
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	*drainPort = contract.DrainPort
	flags.Func("drain-port", fmt.Sprintf("the `port` of the worker's preStop hook (default %d)", *drainPort), number(drainPort, 1))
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

func number(into *uint16, least uint64) func(string) error {
	return func(text string) error {
		n, err := strconv.ParseUint(text, 10, 16)
		if err != nil || n < least {
			return fmt.Errorf("must be a whole number from %d to 65535", least)
		}
		*into = uint16(n)
		return nil
	}
}

func oneOf[T ~string](into *T, allowed ...T) func(string) error {
	return func(text string) error {
		if !slices.Contains(allowed, T(text)) {
			return fmt.Errorf("must be one of %q", allowed)
		}
		*into = T(text)
		return nil
	}
}
