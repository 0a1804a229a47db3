package session

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/retry"
)

// steady is how long a mover must run for its last error to count as over.
const steady = 10 * time.Second

// Movers runs the tasks that move a session's failed and dead messages.
type Movers struct {
	ctx     context.Context //nolint:containedctx // tasks outlive the calls that start them
	shared  sharedConnection
	changed func(Key)

	running  sync.WaitGroup
	mu       sync.Mutex
	stopped  bool
	moves    map[Key][]*moveTask
	redrives map[Key]*redriveTask
}

type moveTask struct {
	route retry.Route
	end   context.CancelFunc
	// stalled is why it has failed twice in a row, or nil.
	stalled error
}

// A Stall is why messages stay in a failed queue.
type Stall struct {
	Queue string
	Cause error
}

func newMovers(ctx context.Context, client *rabbitmq.Client, changed func(Key)) *Movers {
	return &Movers{
		ctx: ctx, shared: sharedConnection{client: client}, changed: changed,
		moves: map[Key][]*moveTask{}, redrives: map[Key]*redriveTask{},
	}
}

func (m *Movers) wait() {
	<-m.ctx.Done()
	m.mu.Lock()
	m.stopped = true
	m.mu.Unlock()
	m.running.Wait()
}

// Move keeps the failed messages of a WorkQueue's routes moving, and stops any other route of its.
// It gives a Stall for each route that does not move.
func (m *Movers) Move(key Key, routes []retry.Route, moved func(retry.Destination)) (stalls []Stall) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.moves[key]
	delete(m.moves, key)
	for _, route := range routes {
		var task *moveTask
		if at := slices.IndexFunc(before, func(t *moveTask) bool { return reflect.DeepEqual(t.route, route) }); at >= 0 {
			task = before[at]
			before = slices.Delete(before, at, at+1)
		} else {
			task = m.startMove(key, route, moved)
		}
		if m.moves[key] = append(m.moves[key], task); task.stalled != nil {
			stalls = append(stalls, Stall{route.Failed, task.stalled})
		}
	}
	for _, task := range before {
		task.end()
	}
	return stalls
}

func (m *Movers) startMove(key Key, route retry.Route, moved func(retry.Destination)) *moveTask {
	task, failures := &moveTask{route: route}, 0
	task.end = m.start(func(ctx context.Context) bool {
		recovered := time.AfterFunc(steady, func() { m.update(key, func() { failures, task.stalled = 0, nil }) })
		err := m.shared.use(ctx, func(conn *client.Conn) error { return retry.Move(ctx, conn, route, moved) })
		recovered.Stop()
		m.update(key, func() {
			if failures++; failures > 1 && err != nil {
				task.stalled = err
			}
		})
		return false
	})
	return task
}

// Withdraw stops both kinds of task.
func (m *Movers) Withdraw(key Key) {
	m.Move(key, nil, nil)
	m.EndRedrive(key)
}

func (m *Movers) update(key Key, change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.changed(key)
}

// start repeats try until it is done or the task is ended. It needs the lock.
func (m *Movers) start(try func(context.Context) (done bool)) context.CancelFunc {
	ctx, end := context.WithCancel(m.ctx)
	if !m.stopped {
		m.running.Go(func() {
			for !try(ctx) {
				select {
				case <-ctx.Done():
					return
				case <-time.After(retryPause):
				}
			}
		})
	}
	return end
}
