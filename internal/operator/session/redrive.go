package session

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/contract"
)

const (
	// progressPeriod is how often at most a running redrive has its WorkQueue reconciled.
	progressPeriod = time.Second
	// maxMessageLength is how much of an error goes into the status.
	maxMessageLength = 500
)

// A redriveTask moves a WorkQueue's dead-lettered messages back. It first counts each dead-letter queue, and
// then moves no more than that, so that it ends even if the messages fail again.
type redriveTask struct {
	client *rabbitmq.Client
	queues []string
	// resumedFrom is the start time of a redrive that was resumed from the status, or zero. Only a
	// stored count can be stale, so only such a redrive has to rely on clocks.
	resumedFrom time.Time
	moved       func(messages int64)
	// changed has the WorkQueue reconciled.
	changed func()
	stop    context.CancelFunc

	mu       sync.Mutex
	progress v1alpha1.Redrive
}

func (t *redriveTask) snapshot() v1alpha1.Redrive {
	t.mu.Lock()
	defer t.mu.Unlock()
	return *t.progress.DeepCopy()
}

// run is one attempt. It goes on from where the last one ended.
func (t *redriveTask) run(ctx context.Context, conn *client.Conn) error {
	if t.snapshot().StartTime.Time.IsZero() {
		if err := t.begin(ctx, conn); err != nil {
			return err
		}
	} else {
		t.listSingleQueue()
	}
	progress := t.snapshot()
	id := fmt.Sprint(progress.StartTime.Unix(), " ", progress.Request)
	for i, queue := range progress.Queues {
		if queue.Moved >= queue.Total {
			continue
		}
		if err := t.redriveQueue(ctx, conn, id, i, queue); err != nil {
			return err
		}
	}
	return nil
}

// begin counts the dead-lettered messages, and sets the start time.
func (t *redriveTask) begin(ctx context.Context, conn *client.Conn) error {
	var counted []v1alpha1.RedrivenQueue
	for _, work := range t.queues {
		count, err := t.count(ctx, conn, contract.DeadQueue(work))
		if err != nil {
			return err
		}
		counted = append(counted, v1alpha1.RedrivenQueue{Name: work, Total: int64(count)})
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, queue := range counted {
		t.progress.Queues = append(t.progress.Queues, queue)
		t.progress.Total += queue.Total
	}
	t.progress.StartTime = metav1.Now().Rfc3339Copy()
	t.progress.Message = ""
	t.changed()
	return nil
}

// listSingleQueue completes a stored redrive that has only its totals, which are the main queue's.
func (t *redriveTask) listSingleQueue() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.progress.Queues) == 0 {
		t.progress.Queues = []v1alpha1.RedrivenQueue{{Name: t.queues[0], Total: t.progress.Total, Moved: t.progress.Moved}}
	}
}

// count waits until a dead-letter queue can be counted, and meanwhile says why in the redrive's message.
func (t *redriveTask) count(ctx context.Context, conn *client.Conn, dead string) (int, error) {
	scanner := deadletter.Scanner{Queue: dead, ConfirmEmpty: t.client.ConfirmEmpty}
	scanner.Report = func(progress deadletter.Progress) error {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.progress.Message = redriveMessage(progress.Waiting)
		t.changed()
		return nil
	}
	return scanner.Count(ctx, conn)
}

// redriveQueue takes the queue's index in the progress, and its entry there when the attempt began.
func (t *redriveTask) redriveQueue(ctx context.Context, conn *client.Conn, id string, index int, queue v1alpha1.RedrivenQueue) error {
	dead := contract.DeadQueue(queue.Name)
	_, limited, limitErr := t.client.DeliveryLimit(ctx, dead)
	scanner := deadletter.Scanner{
		Queue: dead,
		Limit: int(queue.Total - queue.Moved),
		// A limit that cannot be ruled out counts as one.
		HasDeliveryLimit: limited || limitErr != nil,
		ConfirmEmpty:     t.client.ConfirmEmpty,
	}
	var notifiedAt time.Time
	scanner.Report = func(progress deadletter.Progress) error {
		t.recordMoved(index, queue.Moved+int64(progress.Done), progress.Waiting)
		if time.Since(notifiedAt) >= progressPeriod {
			notifiedAt = time.Now()
			t.changed()
		}
		return nil
	}
	_, err := scanner.Redrive(ctx, conn, deadletter.RedriveOptions{WorkQueue: queue.Name, ID: id, StartedAt: t.resumedFrom})
	return err
}

// recordMoved takes all that has been moved of one queue, and why the rest is waiting, if it is.
func (t *redriveTask) recordMoved(index int, moved int64, waiting error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	more := moved - t.progress.Queues[index].Moved
	t.progress.Queues[index].Moved = moved
	t.progress.Moved += more
	t.progress.Message = redriveMessage(waiting)
	t.moved(more)
}

// recordOutcome takes the result of an attempt.
func (t *redriveTask) recordOutcome(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress.Message = redriveMessage(err)
	if err == nil {
		t.progress.CompletionTime = new(metav1.Now().Rfc3339Copy())
	}
	t.changed()
}

func redriveMessage(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%.*s", maxMessageLength, err)
}
