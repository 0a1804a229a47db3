package session

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/contract"
)

// reportEvery is how often at most a redrive's count is passed on while it runs.
const reportEvery = time.Second

type redriveTask struct {
	end      context.CancelFunc
	progress v1alpha1.Redrive
}

// Redrive starts a redrive of the work queues if it has no start time, resumes one that has, and gives
// its progress. Moved is called with each further number of messages.
func (m *Movers) Redrive(key Key, queues []string, redrive v1alpha1.Redrive, moved func(int64)) v1alpha1.Redrive {
	m.mu.Lock()
	defer m.mu.Unlock()
	if task := m.redrives[key]; task != nil {
		return *task.progress.DeepCopy()
	}
	task := &redriveTask{progress: *redrive.DeepCopy()}
	m.redrives[key] = task
	run := redriveRun{
		client: m.shared.client, queues: queues, moved: moved,
		// Only a stored count can be stale, so only a resumed redrive has to rely on clocks.
		resumedFrom: redrive.StartTime.Time,
		change: func(tell bool, change func(*v1alpha1.Redrive)) v1alpha1.Redrive {
			m.mu.Lock()
			defer m.mu.Unlock()
			if change(&task.progress); tell {
				m.changed(key)
			}
			return *task.progress.DeepCopy()
		},
	}
	task.end = m.start(func(ctx context.Context) bool {
		err := m.shared.use(ctx, func(conn *client.Conn) error { return run.all(ctx, conn) })
		run.change(true, func(r *v1alpha1.Redrive) {
			if r.Message = redriveMessage(err); err == nil {
				r.CompletionTime = new(metav1.Now().Rfc3339Copy())
			}
		})
		return err == nil
	})
	return redrive
}

// EndRedrive stops a redrive, or forgets one that is complete.
func (m *Movers) EndRedrive(key Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if task := m.redrives[key]; task != nil {
		task.end()
		delete(m.redrives, key)
	}
}

type redriveRun struct {
	client      *rabbitmq.Client
	queues      []string
	resumedFrom time.Time
	moved       func(int64)
	// change edits the progress and gives a copy. With tell, the WorkQueue is reconciled.
	change func(tell bool, change func(*v1alpha1.Redrive)) v1alpha1.Redrive
}

func (run redriveRun) all(ctx context.Context, conn *client.Conn) error {
	now := run.change(false, func(r *v1alpha1.Redrive) {
		if !r.StartTime.IsZero() && len(r.Queues) == 0 { // it was stored when a redrive had one queue
			r.Queues = []v1alpha1.RedrivenQueue{{Name: run.queues[0], Total: r.Total, Moved: r.Moved}}
		}
	})
	if now.StartTime.IsZero() {
		for _, work := range run.queues {
			dead, err := run.count(ctx, conn, contract.DeadQueue(work))
			if err != nil {
				return err
			}
			now.Queues, now.Total = append(now.Queues, v1alpha1.RedrivenQueue{Name: work, Total: int64(dead)}), now.Total+int64(dead)
		}
		now.StartTime = metav1.Now().Rfc3339Copy()
		now.Message = ""
		run.change(true, now.DeepCopyInto)
	}
	for i, queue := range now.Queues {
		if queue.Moved < queue.Total {
			if err := run.one(ctx, conn, fmt.Sprint(now.StartTime.Unix(), " ", now.Request), i, queue); err != nil {
				return err
			}
		}
	}
	return nil
}

// count waits until a dead queue can be counted, and meanwhile says why in the redrive's message.
func (run redriveRun) count(ctx context.Context, conn *client.Conn, dead string) (int, error) {
	scanner := deadletter.Scanner{Queue: dead, ConfirmEmpty: run.client.ConfirmEmpty}
	scanner.Report = func(progress deadletter.Progress) error {
		run.change(true, func(r *v1alpha1.Redrive) { r.Message = redriveMessage(progress.Waiting) })
		return nil
	}
	return scanner.Count(ctx, conn)
}

func (run redriveRun) one(ctx context.Context, conn *client.Conn, id string, index int, queue v1alpha1.RedrivenQueue) error {
	dead, told := contract.DeadQueue(queue.Name), time.Time{}
	_, limited, unknown := run.client.DeliveryLimit(ctx, dead)
	scanner := deadletter.Scanner{
		Queue:            dead,
		Limit:            int(queue.Total - queue.Moved),
		HasDeliveryLimit: limited || unknown != nil,
		ConfirmEmpty:     run.client.ConfirmEmpty,
	}
	scanner.Report = func(p deadletter.Progress) error {
		tell := time.Since(told) >= reportEvery
		if tell {
			told = time.Now()
		}
		run.change(tell, func(r *v1alpha1.Redrive) {
			more := queue.Moved + int64(p.Done) - r.Queues[index].Moved
			r.Moved, r.Message = r.Moved+more, redriveMessage(p.Waiting)
			r.Queues[index].Moved += more
			run.moved(more)
		})
		return nil
	}
	_, err := scanner.Redrive(ctx, conn, deadletter.RedriveOptions{WorkQueue: queue.Name, ID: id, StartedAt: run.resumedFrom})
	return err
}

func redriveMessage(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%.500s", err)
}
