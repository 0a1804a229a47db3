//go:build clients

package clients

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/dial"
	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/broker"
)

// keepFailures plays the operator's part: it gives the queue its delays and its dead queue, and moves what fails.
func (p *pod) keepFailures(delays []v1alpha1.Duration) {
	p.t.Helper()
	route := retry.Route{Work: queue, Failed: contract.FailedQueue(queue), Dead: contract.DeadQueue(queue)}
	p.vhost.Declare(route.Failed, nil)
	p.vhost.Declare(route.Dead, nil)
	for i, delay := range delays {
		route.Delays = append(route.Delays, contract.RetryQueue(queue, delay.Or(0)))
		p.vhost.Declare(route.Delays[i], amqp.Table{"x-message-ttl": delay.Or(0).Milliseconds(), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue})
	}
	policy := map[string]string{"dead-letter-exchange": "", "dead-letter-routing-key": route.Failed}
	p.vhost.Do(http.MethodPut, p.vhost.Path("policies", queue), map[string]any{"pattern": "^" + queue + "$", "definition": policy}, nil)

	conn, err := client.Open(func(filter client.Filter) (*amqp.Connection, error) {
		return dial.AMQP(p.t.Context(), contract.Login{URL: p.vhost.URL()}, dial.Options{Filter: filter})
	})
	if err != nil {
		p.t.Fatal(err)
	}
	moving := make(chan error)
	go func() { moving <- retry.Move(p.t.Context(), conn, route, nil, func(retry.Destination) {}) }()
	p.t.Cleanup(func() {
		if err := <-moving; err != nil {
			p.t.Error(err)
		}
		_ = conn.Close()
	})
}

// symfony runs bin/console of an application with the recipe's messenger.yaml.
func (p *pod) symfony(args ...string) *exec.Cmd {
	p.t.Helper()
	only := func(pattern string) string {
		found, _ := filepath.Glob(filepath.Join(tools, "../php", pattern))
		if len(found) != 1 {
			p.t.Fatalf("run test/clients/install.sh first: %s matches %q", pattern, found)
		}
		return found[0]
	}
	php := []string{only("usr/bin/php[0-9]*"), "-n", "-d", "include_path=" + only("usr/share/php"), "-d", "extension_dir=" + only("usr/lib/php/2*")}
	for _, extension := range []string{"amqp", "ctype", "dom", "iconv", "intl", "mbstring", "tokenizer", "xml"} {
		php = append(php, "-d", "extension="+extension)
	}
	cmd := p.command("symfony", p.URL(), append(append(php, "../../testdata/symfony/console.php"), args...)...)
	cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+only("usr/lib/*-linux-gnu"), "PROJECT_DIR="+p.t.TempDir())
	return cmd
}

func (p *pod) sendSymfonyJobs(jobs ...string) {
	p.t.Helper()
	for _, job := range jobs {
		body, err := p.symfony("encode", job).CombinedOutput()
		if err != nil {
			p.t.Fatalf("%v\n%s", err, body)
		}
		p.vhost.Publish(queue, string(body))
	}
}

func TestSymfonyDrains(t *testing.T) {
	t.Parallel()
	p := newPod(t, 1)
	p.sendSymfonyJobs("job.....", "job")
	worker := p.Start(p.symfony("messenger:consume", "tasks"))
	p.AwaitLog("began job")
	p.drainAndKill(worker)
	p.hasDone(1, 1)
}

// Symfony rejects a redelivered message without running it, so only a retry brings it back.
func TestTheJobOfAKilledSymfonyWorkerRunsAgainOnlyWithTheRecipesRetryDelays(t *testing.T) {
	t.Parallel()
	var recipe v1alpha1.WorkQueue
	text, err := os.ReadFile("recipes/symfony/workqueue.yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(text, &recipe)
	}
	if err != nil {
		t.Fatal(err)
	}
	for dead, delays := range [][]v1alpha1.Duration{recipe.Spec.Failures.RetryDelays, nil} {
		t.Run(fmt.Sprint(delays), func(t *testing.T) {
			t.Parallel()
			p := newPod(t, 1)
			p.keepFailures(delays)
			p.sendSymfonyJobs("job.....")
			worker := p.Start(p.symfony("messenger:consume", "tasks"))
			p.AwaitLog("began job")
			worker.Signal(syscall.SIGKILL)
			worker.ExitCode()

			p.Start(p.symfony("messenger:consume", "tasks"))
			if dead == 0 {
				p.AwaitLog("done job")
			}
			sidecartest.Settles(t, p.vhost, contract.DeadQueue(queue), dead, 0)
			p.hasDone(1-dead, 0)
		})
	}
}

func TestTheCeleryRecipeKeepsATaskThatRaises(t *testing.T) {
	t.Parallel()
	p := newPod(t, 1)
	p.keepFailures([]v1alpha1.Duration{"100ms"})
	p.sendCeleryTasks(`work.delay(None); work.delay("job")`)
	p.startWorker("celery", "")
	sidecartest.Settles(t, p.vhost, contract.DeadQueue(queue), 1, 0)
	p.AwaitLog("done job")
	if attempts := strings.Count(p.Log(), "raised unexpected"); attempts != 2 {
		t.Errorf("the task raised %d times, want 2", attempts)
	}
}

// RabbitMQ 4.3 refuses by default what this broker is told to refuse.
func TestTheCeleryRecipeNeedsNoDeprecatedFeature(t *testing.T) {
	t.Parallel()
	strict := broker.New(t, broker.Options{Config: "deprecated_features.permit.transient_nonexcl_queues = false\ndeprecated_features.permit.global_qos = false"})
	v := strict.NewVhost(t)
	if _, err := v.Channel().QueueDeclare("transient", false, false, false, false, nil); err == nil {
		t.Fatal("the broker takes a transient queue")
	}
	v.Declare(queue, nil)
	p := &pod{Pod: sidecartest.NewPod(t, v.URL()), t: t, vhost: v}
	p.SetSettings(sidecartest.Settings(sidecartest.Prefetch(1)))
	rig.Serve(p.Pod)
	p.sendCeleryTasks(`work.delay("job")`)
	p.startWorker("celery", "")
	p.AwaitLog("done job")
	if log := p.Log(); strings.Contains(log, "transient_nonexcl_queues") {
		t.Error("the broker refused one of Celery's queues")
	}
}
