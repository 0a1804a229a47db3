//go:build integration

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/runner"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

// startRunner is the worker's container. Its working folder is the pod's.
func (p *handlerPod) startRunner(command ...string) *sidecartest.Process {
	cmd := exec.Command(p.runner(), append([]string{"run", p.drainPort(), "--"}, command...)...)
	cmd.Dir, cmd.Env = p.dir, []string{"PATH=" + os.Getenv("PATH"), "WORKQUEUE_QUEUE=the container's"}
	return p.Start(cmd)
}

// startShell starts both containers. Each message is a script.
func (p *handlerPod) startShell() *sidecartest.Process {
	p.startSidecar()
	return p.startRunner("sh")
}

// awaitEnd waits for the end of the process whose id a job has logged as "name=id".
func (p *handlerPod) awaitEnd(name string) {
	p.t.Helper()
	p.AwaitLog(name + "=")
	await.Until(p.t, sidecartest.Patience, func() error {
		stat, _ := os.ReadFile("/proc/" + regexp.MustCompile(name + `=(\d+)`).FindStringSubmatch(p.Log())[1] + "/stat")
		if len(stat) > 0 && !strings.Contains(string(stat), ") Z ") {
			return errors.New(name + " is still running")
		}
		return nil
	})
}

func TestACommandIsToldAboutItsMessage(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, classic)
	p.vhost.PublishMessages(queue, awkward)
	p.startSidecar()
	p.startRunner("sh", "-c", `cat /dev/stdin >body; cp /proc/$$/environ env; echo "out $#"; echo err >&2`)
	p.awaitOutcomes(1, 0)
	p.AwaitLog("out 0\nerr\n")
	if body, _ := os.ReadFile(filepath.Join(p.dir, "body")); string(body) != string(awkward.Body) {
		t.Errorf("the input was %q", body)
	}
	env, _ := os.ReadFile(filepath.Join(p.dir, "env"))
	if diff := cmp.Diff([]string{
		"", "PATH=" + os.Getenv("PATH"), "TRACEPARENT=" + traceparent, "TRACESTATE=shop=1", "WORKQUEUE_ATTEMPT=3", "WORKQUEUE_CONTENT_TYPE=text/plain  Evil: 1", "WORKQUEUE_EXCHANGE=events",
		"WORKQUEUE_HEADER_COUNT=7", `WORKQUEUE_HEADER_NESTED={"a":[true]}`,
		"WORKQUEUE_HEADER_TRACEPARENT=" + traceparent, "WORKQUEUE_HEADER_TRACESTATE=shop=1", "WORKQUEUE_HEADER_TRACE_ID=x y EVIL=1",
		"WORKQUEUE_MESSAGE_ID=a b", "WORKQUEUE_QUEUE=tasks", "WORKQUEUE_ROUTING_KEY=a.b",
	}, slices.Sorted(strings.SplitSeq(string(env), "\x00"))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestACommandsExitDecidesTheOutcome(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	p.vhost.Publish(queue, "", "echo no such order >&2; exit 3", "exit 65",
		// This one is large, and reads itself whole each time.
		"#"+strings.Repeat("x", 50_000)+"\necho >>tries; test $(wc -l <tries) -gt 1 || exit 75; echo attempt $WORKQUEUE_ATTEMPT")
	p.startShell()
	p.awaitOutcomes(2, 2)
	p.holds("dead", 2)
	for _, text := range []string{"exited with 3: no such order", "exited with 65", "exits with 75", "attempt 1"} {
		p.AwaitLog(text)
	}
}

func TestAFloodOrADaemonOnStandardErrorHoldsUpNoJob(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, classic)
	p.vhost.Publish(queue,
		`{ head -c 1000000 /dev/zero | tr '\0' x; echo the end; } >&2; exit 1`,
		// The daemon has left the job's process group, and ends with the test's folder at the latest.
		`setsid sh -c 'touch left; while test -e "$PWD/left" -a ! -e go; do sleep 0.05; done; echo daemon >&2' &
		until test -e left; do sleep 0.05; done; echo before >&2; exit 2`)
	p.startShell()
	p.awaitOutcomes(0, 2)
	p.AwaitLog("xxxthe end\n")
	p.AwaitLog("exited with 2: before")
	cause := regexp.MustCompile(`the command exited with 1: x+the end`).FindString(p.Log())
	if logged := strings.Count(p.Log(), "x"); len(cause) != contract.MaxErrorBytes || logged < 1_000_000 {
		t.Errorf("the cause has %d bytes, and the log %d of the output", len(cause), logged)
	}
	must(t, os.WriteFile(filepath.Join(p.dir, "go"), nil, 0o600))
	p.AwaitLog("daemon\n")
}

func TestACommandThatIsKilledIsACrashAndNoFailure(t *testing.T) {
	t.Parallel()
	p := newDeclaredPod(t, classic)
	p.vhost.Publish(queue, "test -e seen && exit; touch seen; kill -9 $$")
	p.startShell()
	if r := p.awaitOutcomes(1, 0); r.Crashes != 1 {
		t.Errorf("the report has %d crashes", r.Crashes)
	}
	p.AwaitLog("signal 9")
}

func TestNoProcessOutlivesItsJob(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, classic)
	p.vhost.Publish(queue, "sleep 600 & echo leftover=$!")
	p.startShell()
	p.awaitOutcomes(1, 0)
	p.awaitEnd("leftover")

	p.settings.JobTimeout = 3 * time.Second
	p.Configure(p.settings)
	p.vhost.Publish(queue, "trap '' TERM; sleep 600 & echo stubborn=$!; wait")
	p.awaitOutcomes(1, 1)
	p.awaitEnd("stubborn")

	// The message of a sidecar that dies is delivered again, so its job must not go on.
	p.settings.JobTimeout = time.Hour
	p.Configure(p.settings)
	p.vhost.Publish(queue, `test -e seen && exit; touch seen; sleep 600 & echo abandoned=$!; wait`)
	p.AwaitLog("abandoned=")
	p.sidecar.Signal(syscall.SIGKILL)
	p.awaitEnd("abandoned")
	p.startSidecar()
	p.awaitOutcomes(1, 0)
}

func TestNoMessageIsTakenWhileTheCommandCannotBeStarted(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	p.vhost.Publish(queue, "job")
	p.startSidecar()
	p.awaitTrouble("the worker's container takes no jobs")
	p.startRunner("./convert")
	p.awaitTrouble(`"./convert" cannot be started`)
	sidecartest.Settles(t, p.vhost, queue, 1, 0)

	script := func(interpreter string) {
		must(t, os.WriteFile(filepath.Join(p.dir, "new"), fmt.Appendf(nil, "#!%s\n", interpreter), 0o755))
		must(t, os.Rename(filepath.Join(p.dir, "new"), filepath.Join(p.dir, "convert")))
	}
	script("/no/such/shell")
	p.awaitTrouble("lacks its interpreter")
	script("/bin/sh")
	p.awaitOutcomes(1, 0)
}

func TestTheRunnerFinishesItsJobsAfterSIGTERM(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, nil)
	p.vhost.Publish(queue, "echo began; until test -e go; do sleep 0.05; done", "")
	first := p.startShell()
	p.AwaitLog("began")
	first.Signal(syscall.SIGTERM)
	await.Until(t, sidecartest.Patience, func() error {
		job, err := runner.Open(runner.Address(p.DrainPort))
		if err != nil {
			return nil //nolint:nilerr // the refusal is what is waited for
		}
		job.Close()
		return errors.New("the runner still takes jobs")
	})
	must(t, os.WriteFile(filepath.Join(p.dir, "go"), nil, 0o600))
	if code := first.ExitCode(); code != 0 {
		t.Errorf("the runner exited with %d", code)
	}
	p.awaitTrouble("the worker's container takes no jobs")
	p.startRunner("sh")
	p.awaitOutcomes(2, 0)
}

func TestAKilledRunnerIsACrashAndNoFailure(t *testing.T) {
	t.Parallel()
	p := newHandlerPod(t, classic)
	p.vhost.Publish(queue, "test -e seen && exit; touch seen; kill -9 $PPID")
	p.startShell().ExitCode()
	p.AwaitReport(func(r contract.Report) bool { return r.Crashes == 1 })
	p.startRunner("sh")
	p.awaitOutcomes(1, 0)
}
