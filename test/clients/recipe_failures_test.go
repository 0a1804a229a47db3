//go:build clients

package clients

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

func TestEachRecipeDeadLettersOnlyTheMessageThatIsAtFault(t *testing.T) {
	t.Parallel()
	deadLetters := contract.DeadQueue(queue)
	for _, recipe := range []string{"go", "pika", "java", "amqplib", "celery"} {
		t.Run(recipe, func(t *testing.T) {
			t.Parallel()
			p := newPod(t, 1)
			// Without retry delays, a message that runs twice must have been requeued.
			p.keepFailures(nil)
			if recipe == "celery" {
				p.sendCeleryTasks(`for job in "bad", "job", "down": work.delay(job)`)
			} else {
				p.vhost.Publish(queue, "bad", "job", "down")
			}
			worker := p.startWorker(recipe, "")

			p.AwaitLog("done job")
			p.awaitLogCount("failed: the database is down", 2)
			worker.Signal(syscall.SIGKILL)
			worker.ExitCode()

			sidecartest.Settles(t, p.vhost, deadLetters, 1, 0)
			p.hasDone(1, 1)
		})
	}

	// Symfony cannot requeue, so its one failure path is a retry.
	t.Run("symfony", func(t *testing.T) {
		t.Parallel()
		p := newPod(t, 1)
		p.keepFailures([]v1alpha1.Duration{"100ms"})
		p.sendSymfonyJobs("bad", "job")
		p.Start(p.symfony("messenger:consume", "tasks"))

		p.AwaitLog("done job")
		sidecartest.Settles(t, p.vhost, deadLetters, 1, 0)
		if attempts := strings.Count(p.Log(), "began bad"); attempts != 2 {
			t.Errorf("the bad job ran %d times, want 2", attempts)
		}
		p.hasDone(1, 0)
	})
}

// awaitLogCount waits until the log has the text at least so many times.
func (p *pod) awaitLogCount(text string, want int) {
	p.t.Helper()
	await.Until(p.t, sidecartest.Patience, func() error {
		if got := strings.Count(p.Log(), text); got < want {
			return fmt.Errorf("the log has %q %d times, want %d", text, got, want)
		}
		return nil
	})
}
