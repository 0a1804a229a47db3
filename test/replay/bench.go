package main

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/cli/simulate/trace"
)

// A setup is a manifest of workers and their autoscaler, in which @NAME@ is the queue and @HOST@
// the broker. Its last object is the autoscaler, and must come to have the condition Ready.
type setup struct{ name, manifest string }

func bench(args []string) error {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	var to target
	to.addFlags(flags)
	host := flags.String("broker", "", "host of a broker on port 5672 with the user guest/guest")
	runs := flags.Int("runs", 1, "how many times to replay each trace on each setup")
	out := flags.String("out", ".", "folder for the results")
	var setups []setup
	flags.Func("setup", "a manifest like those in test/replay/setups; may be repeated", func(path string) error {
		manifest, err := os.ReadFile(path)
		setups = append(setups, setup{strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), string(manifest)})
		return err
	})
	_ = flags.Parse(args) // exits on error
	if *host == "" || len(setups) == 0 || *runs < 1 {
		return errors.New("-broker and -setup are required, and -runs must be at least 1")
	}
	traces, err := chooseTraces(flags.Args())
	if err != nil {
		return err
	}
	results, err := newReport(*out)
	if err != nil {
		return err
	}
	// Runs are the outer loop, so that a change in the machine's speed falls on all setups alike.
	for n := 1; n <= *runs; n++ {
		for _, t := range traces {
			for _, s := range setups {
				log.Printf("Replaying %s on %s, run %d of %d", t.Name, s.name, n, *runs)
				r, err := measure(to, *host, s, t)
				if err != nil {
					return err
				}
				if err := results.add(record{t.Name, s.name, n, r}); err != nil {
					return err
				}
			}
		}
	}
	fmt.Printf("\n%s\nThe table, each run and the plots are in %s\n", results.table(), results.dir)
	return nil
}

func chooseTraces(paths []string) ([]trace.Trace, error) {
	if len(paths) == 0 {
		return generatedTraces(), nil
	}
	traces := make([]trace.Trace, len(paths))
	for i, path := range paths {
		var err error
		if traces[i], err = trace.Read(path); err != nil {
			return nil, err
		}
	}
	return traces, nil
}

// measure uses a new namespace and queue, so that nothing learned in one run helps the next.
func measure(to target, host string, s setup, t trace.Trace) (_ result, err error) {
	name := "replay-" + strings.ToLower(rand.Text()[:8])
	to.url, to.queue, to.namespace = "amqp://guest:guest@"+host+":5672/%2F", name, name
	err = onChannel(to.url, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
		return err
	})
	if err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, tearDown(to)) }()
	if err := setUp(name, strings.NewReplacer("@NAME@", name, "@HOST@", host).Replace(s.manifest)); err != nil {
		return result{}, err
	}
	return replay(to, t.Jobs)
}

func setUp(namespace, manifest string) error {
	if _, err := kubectl("", "create", "namespace", namespace); err != nil {
		return err
	}
	applied, err := kubectl(manifest, "apply", "--namespace", namespace, "--output", "name", "--filename", "-")
	if err != nil {
		return err
	}
	autoscaler := applied[strings.LastIndex(applied, "\n")+1:]
	_, err = kubectl("", "wait", "--namespace", namespace, "--for", "condition=Ready", "--timeout", "2m", autoscaler)
	return err
}

func tearDown(to target) error {
	if _, err := kubectl("", "delete", "namespace", to.namespace, "--ignore-not-found", "--timeout", "5m"); err != nil {
		return err
	}
	return onChannel(to.url, func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete(to.queue, false, false, false)
		return err
	})
}

func kubectl(input string, args ...string) (string, error) {
	cmd := exec.Command("kubectl", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}

func onChannel(address string, do func(*amqp.Channel) error) error {
	conn, err := amqp.Dial(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return do(ch)
}
