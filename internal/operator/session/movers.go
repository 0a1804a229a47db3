package session

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/retry"
)

const (
	// retryDelay is the wait after a task has failed.
	retryDelay = 2 * time.Second
	// A route is stalled once it has failed failuresToStall times, until it has run for recoveryTime.
	failuresToStall = 2
	recoveryTime    = 10 * time.Second
)

// Movers runs the background tasks that move a session's messages: failed ones on to their retries,
// and dead ones back to their work queues.
type Movers struct {
	ctx        context.Context //nolint:containedctx // Tasks outlive the calls that start them.
	client     *rabbitmq.Client
	connection *sharedConnection
	changed    func(Key)
	running    sync.WaitGroup

	mu       sync.Mutex
	stopped  bool
	moves    map[Key][]*moveTask
	redrives map[Key]*redriveTask
}

// A moveTask keeps one failed queue moving. The mutex of its Movers guards it.
type moveTask struct {
	route    retry.Route
	stop     context.CancelFunc
	failures int
	// stalled is the last error of a route that is stalled, or nil.
	stalled error
}

// A Stall is why messages stay in a failed queue.
type Stall struct {
	Queue string
	Cause error
}

func newMovers(ctx context.Context, client *rabbitmq.Client, changed func(Key)) *Movers {
	return &Movers{
		ctx:        ctx,
		client:     client,
		connection: &sharedConnection{client: client},
		changed:    changed,
		moves:      map[Key][]*moveTask{},
		redrives:   map[Key]*redriveTask{},
	}
}

// Move keeps the failed messages of a WorkQueue's routes moving, and stops its other routes. It gives
// a Stall for each route that does not move. Moved is called for each message.
func (m *Movers) Move(key Key, routes []retry.Route, causes retry.Causes, moved func(retry.Destination)) []Stall {
	m.mu.Lock()
	defer m.mu.Unlock()
	obsolete := m.moves[key]
	delete(m.moves, key)
	var stalls []Stall
	for _, route := range routes {
		var task *moveTask
		if at := slices.IndexFunc(obsolete, func(t *moveTask) bool { return reflect.DeepEqual(t.route, route) }); at >= 0 {
			task = obsolete[at]
			obsolete = slices.Delete(obsolete, at, at+1)
		} else {
			task = m.startMove(key, route, causes, moved)
		}
		m.moves[key] = append(m.moves[key], task)
		if task.stalled != nil {
			stalls = append(stalls, Stall{Queue: route.Failed, Cause: task.stalled})
		}
	}
	for _, task := range obsolete {
		task.stop()
	}
	return stalls
}

// StopMoving stops all routes of a WorkQueue.
func (m *Movers) StopMoving(key Key) { m.Move(key, nil, nil, nil) }

// Redrive starts a redrive of the work queues if it has no start time, resumes one that has, and gives
// its progress. Moved is called with each further number of messages.
func (m *Movers) Redrive(key Key, queues []string, redrive v1alpha1.Redrive, moved func(int64)) v1alpha1.Redrive {
	m.mu.Lock()
	defer m.mu.Unlock()
	if task := m.redrives[key]; task != nil {
		return task.snapshot()
	}
	task := &redriveTask{
		client:      m.client,
		queues:      queues,
		resumedFrom: redrive.StartTime.Time,
		moved:       moved,
		changed:     func() { m.changed(key) },
		progress:    *redrive.DeepCopy(),
	}
	task.stop = m.repeatUntilDone(func(ctx context.Context) bool {
		err := m.connection.use(ctx, func(conn *client.Conn) error { return task.run(ctx, conn) })
		task.recordOutcome(err)
		return err == nil
	})
	m.redrives[key] = task
	return redrive
}

// EndRedrive stops a redrive, or forgets one that is complete.
func (m *Movers) EndRedrive(key Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if task := m.redrives[key]; task != nil {
		task.stop()
		delete(m.redrives, key)
	}
}

// Withdraw stops all tasks of a WorkQueue.
func (m *Movers) Withdraw(key Key) {
	m.StopMoving(key)
	m.EndRedrive(key)
}

// wait returns once the session has ended, and every task with it.
func (m *Movers) wait() {
	<-m.ctx.Done()
	m.mu.Lock()
	m.stopped = true
	m.mu.Unlock()
	m.running.Wait()
}

// startMove is called with the lock held.
func (m *Movers) startMove(key Key, route retry.Route, causes retry.Causes, moved func(retry.Destination)) *moveTask {
	task := &moveTask{route: route}
	task.stop = m.repeatUntilDone(func(ctx context.Context) bool {
		recovery := time.AfterFunc(recoveryTime, func() { m.recordRecovery(key, task) })
		err := m.connection.use(ctx, func(conn *client.Conn) error { return retry.Move(ctx, conn, route, causes, moved) })
		recovery.Stop()
		m.recordFailure(key, task, err)
		return false
	})
	return task
}

func (m *Movers) recordFailure(key Key, task *moveTask, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	task.failures++
	if err != nil && task.failures >= failuresToStall {
		task.stalled = err
	}
	m.changed(key)
}

func (m *Movers) recordRecovery(key Key, task *moveTask) {
	m.mu.Lock()
	defer m.mu.Unlock()
	task.failures = 0
	task.stalled = nil
	m.changed(key)
}

// repeatUntilDone calls try in the background until it is done or stopped. It is called with the lock held.
func (m *Movers) repeatUntilDone(try func(context.Context) (done bool)) (stop context.CancelFunc) {
	ctx, stop := context.WithCancel(m.ctx)
	if m.stopped {
		return stop
	}
	m.running.Go(func() {
		for !try(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(retryDelay):
			}
		}
	})
	return stop
}
