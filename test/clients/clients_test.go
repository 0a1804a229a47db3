//go:build clients

// Package clients runs the recipes of the docs, on real client libraries, through the built sidecar.
package clients

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/broker"
)

const queue = "tasks"

var (
	rig sidecartest.Rig
	// tools is where install.sh puts everything.
	tools string
)

func TestMain(m *testing.M) {
	var err error
	if tools, err = filepath.Abs("../../.tools/clients"); err == nil {
		_, err = os.Stat(filepath.Join(tools, "pins"))
	}
	if err != nil {
		log.Fatalf("run test/clients/install.sh first: %v", err)
	}
	if err := rig.Run(m); err != nil {
		log.Fatal(err)
	}
}

// A pod has the sidecar, and a queue of its own.
type pod struct {
	*sidecartest.Pod
	t     *testing.T
	vhost *broker.Vhost
}

func newPod(t *testing.T, prefetch int) *pod {
	v := rig.Broker.NewVhost(t)
	v.Declare(queue, nil)
	p := &pod{sidecartest.NewPod(t, v.URL()), t, v}
	p.SetSettings(sidecartest.Settings(sidecartest.Prefetch(uint16(prefetch))))
	rig.Serve(p.Pod)
	return p
}

func (p *pod) command(recipe, url string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = filepath.Join("recipes", recipe)
	cmd.Env = append(os.Environ(), contract.EnvURL+"="+url, contract.EnvQueue+"="+queue, contract.EnvConcurrency+"=1",
		"NODE_PATH="+tools+"/npm/node_modules", "PYTHONDONTWRITEBYTECODE=1")
	return cmd
}

func (p *pod) run(cmd *exec.Cmd) {
	p.t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// startWorker runs a recipe, which dials localhost as guest.
func (p *pod) startWorker(recipe, query string) *sidecartest.Process {
	p.t.Helper()
	var args []string
	switch bin := tools + "/bin/"; recipe {
	case "go":
		args = []string{filepath.Join(p.t.TempDir(), "worker")}
		p.run(p.command(recipe, "", "go", "build", "-o", args[0], "."))
	case "pika":
		args = []string{bin + "python", "worker.py"}
	case "java":
		jars := tools + "/debian/usr/share/java/"
		args = []string{bin + "java", "-XX:TieredStopAtLevel=1", "-cp", jars + "amqp-client.jar:" + jars + "slf4j-api.jar:" + jars + "slf4j-nop.jar", "Worker.java"}
	case "amqplib":
		args = []string{bin + "node", "worker.cjs"}
	case "celery":
		args = []string{bin + "python", "-m", "celery", "-A", "tasks", "worker"}
	}
	return p.Start(p.command(recipe, fmt.Sprintf("amqp://guest:guest@localhost:%d/%%2F%s", p.Port, query), args...))
}

// sendCeleryTasks runs Python, with the recipe's task in scope, straight against the broker.
func (p *pod) sendCeleryTasks(python string) {
	p.t.Helper()
	p.run(p.command("celery", p.vhost.URL(), tools+"/bin/python", "-c", "from tasks import work\n"+python))
}

func (p *pod) drain() {
	p.t.Helper()
	hook := p.PreStop()
	rig.Drain(p.Pod)
	hook.Blocks()
	hook.Returns("drained")
}

// drainAndKill leaves the worker no time after its hook, so that an early return would show.
func (p *pod) drainAndKill(worker *sidecartest.Process) {
	p.t.Helper()
	p.drain()
	worker.Signal(syscall.SIGKILL)
	worker.ExitCode()
}

func (p *pod) hasDone(jobs, left int) {
	p.t.Helper()
	if done := strings.Count(p.Log(), "done job"); done != jobs {
		p.t.Errorf("%d jobs were done, want %d", done, jobs)
	}
	sidecartest.Settles(p.t, p.vhost, queue, left, 0)
}

func TestAnUnchangedWorkerGetsTheSpecsPrefetchAndDrains(t *testing.T) {
	t.Parallel()
	const job = "job....."
	// They mostly sleep, so all run at once, however few cores there are.
	var all sync.WaitGroup
	defer all.Wait()
	for _, recipe := range []string{"go", "pika", "java", "amqplib", "celery"} {
		all.Go(func() {
			t.Run(recipe, func(t *testing.T) {
				p := newPod(t, 2)
				if recipe == "celery" {
					p.sendCeleryTasks(fmt.Sprintf("for _ in range(12): work.delay(%q)", job))
				} else {
					p.vhost.Publish(queue, slices.Repeat([]string{job}, 12)...)
				}
				worker := p.startWorker(recipe, "")
				sidecartest.Settles(t, p.vhost, queue, 10, 1)
				p.drainAndKill(worker)
				p.hasDone(2, 10)
			})
		})
	}
}

func TestACeleryETATaskBlocksNoOtherAndHoldsTheDrain(t *testing.T) {
	t.Parallel()
	p := newPod(t, 1)
	worker := p.startWorker("celery", "")
	sidecartest.Settles(t, p.vhost, queue, 0, 1)
	p.sendCeleryTasks(`work.apply_async(["job later"], countdown=8); work.delay("job now")`)
	p.AwaitLog("done job now")
	p.drainAndKill(worker)
	p.hasDone(2, 0)
}

// As PID 1 a script ignores SIGTERM, so this test sends none.
func TestPikaOutlivesItsHeartbeatAndExitsUnasked(t *testing.T) {
	t.Parallel()
	p := newPod(t, 1)
	p.vhost.Publish(queue, "job........", "job")
	worker := p.startWorker("pika", "?heartbeat=2")
	sidecartest.Settles(t, p.vhost, queue, 1, 1)
	p.drain()
	worker.ExitCode()
	p.hasDone(1, 1)
}
