package session

import (
	"context"
	"sync"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/problem"
)

// A Hub starts a session for its first WorkQueue, and ends it after its last.
type Hub struct {
	guard  rabbitmq.Guard
	notify func(key Key, urgent bool)
	locks  *declarer.VhostLocks

	ctx     context.Context //nolint:containedctx // Sessions outlive the calls that start them.
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	sessions  map[rabbitmq.Endpoint]*Session
	sessionOf map[Key]*Session
	checks    map[rabbitmq.Endpoint]*credentialCheck
	checkOf   map[Key]*credentialCheck
}

// NewHub calls notify, which must not block, when there is news for a WorkQueue.
func NewHub(guard rabbitmq.Guard, notify func(key Key, urgent bool)) *Hub {
	ctx, stop := context.WithCancel(context.Background())
	return &Hub{
		guard:     guard,
		notify:    notify,
		locks:     declarer.NewVhostLocks(),
		ctx:       ctx,
		stop:      stop,
		sessions:  map[rabbitmq.Endpoint]*Session{},
		sessionOf: map[Key]*Session{},
		checks:    map[rabbitmq.Endpoint]*credentialCheck{},
		checkOf:   map[Key]*credentialCheck{},
	}
}

// Start makes the hub a manager's Runnable. It waits for ctx to end, and then for every session to.
func (h *Hub) Start(ctx context.Context) error {
	<-ctx.Done()
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	h.running.Wait()
	return nil
}

// Join puts a WorkQueue in its endpoint's session, and takes it out of any other.
func (h *Hub) Join(key Key, endpoint rabbitmq.Endpoint) *Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.sessionOf[key]; s != nil && s.Endpoint == endpoint {
		return s
	}
	h.leaveSession(key)
	s := h.sessions[endpoint]
	if s == nil {
		s = h.startSession(endpoint)
		h.sessions[endpoint] = s
	}
	s.workQueues++
	h.sessionOf[key] = s
	return s
}

// Leave ends all work for a WorkQueue.
func (h *Hub) Leave(key Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leaveSession(key)
	h.leaveCheck(key)
}

// CheckCredentials says if the broker refuses the credentials that a WorkQueue gives its workers, and
// whether they have been tried yet.
func (h *Hub) CheckCredentials(key Key, endpoint rabbitmq.Endpoint) (refused problem.Problem, tried bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if check := h.checkOf[key]; check != nil && check.endpoint == endpoint {
		return check.result()
	}
	h.leaveCheck(key)
	check := h.checks[endpoint]
	if check == nil {
		check = h.startCheck(endpoint)
		h.checks[endpoint] = check
	}
	check.add(key)
	h.checkOf[key] = check
	return check.result()
}

// StopCheckingCredentials is for a WorkQueue whose workers have no usable credentials of their own.
func (h *Hub) StopCheckingCredentials(key Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leaveCheck(key)
}

func (h *Hub) changed(key Key) { h.notify(key, false) }

func (h *Hub) countChecks() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.checks)
}

// The methods below are called with the lock held.

// spawn starts a goroutine that Start waits for, unless the hub has stopped.
func (h *Hub) spawn(run func()) {
	if h.ctx.Err() == nil {
		h.running.Go(run)
	}
}

func (h *Hub) startSession(endpoint rabbitmq.Endpoint) *Session {
	ctx, stop := context.WithCancel(h.ctx)
	client := rabbitmq.NewClient(endpoint, h.guard)
	budget := h.probeBudgetFor(endpoint)
	v := h.vhostFor(endpoint)
	v.sessions++
	s := &Session{
		Endpoint:    endpoint,
		Client:      client,
		Poller:      v.poller.Add(poller.SourceOf(client, budget)),
		Declarer:    v.declarer,
		Movers:      newMovers(ctx, client, h.changed),
		vhost:       v,
		probeBudget: budget,
		stop:        stop,
	}
	h.spawn(func() {
		s.Poller.Run(ctx)
		s.Movers.wait()
		client.Close()
	})
	return s
}

func (h *Hub) probeBudgetFor(endpoint rabbitmq.Endpoint) *rate.Limiter {
	for _, other := range h.sessions {
		if other.Endpoint.Address == endpoint.Address {
			return other.probeBudget
		}
	}
	return poller.NewBudget()
}

// vhostFor starts the vhost's poller and declarer, unless another session has.
func (h *Hub) vhostFor(endpoint rabbitmq.Endpoint) *vhost {
	for _, other := range h.sessions {
		if other.Endpoint.ManagementURL == endpoint.ManagementURL && other.Endpoint.Vhost == endpoint.Vhost {
			return other.vhost
		}
	}
	logger := log.Log.WithValues("broker", endpoint.ManagementURL, "vhost", endpoint.Vhost)
	ctx, stop := context.WithCancel(log.IntoContext(h.ctx, logger))
	v := &vhost{stop: stop}
	// A queue that vanishes is declared again at once, and one that is declared is counted at once.
	v.poller = poller.NewVhostPoller(poller.Events{Changed: h.notify, Vanished: func() { v.declarer.Trigger() }})
	v.declarer = declarer.New(h.locks, declarer.Events{Changed: h.changed, Declared: v.poller.Declared})
	h.spawn(func() { v.poller.Run(ctx) })
	h.spawn(func() { v.declarer.Run(ctx) })
	return v
}

func (h *Hub) leaveSession(key Key) {
	s := h.sessionOf[key]
	if s == nil {
		return
	}
	delete(h.sessionOf, key)
	s.Poller.Watch(key, poller.Interest{})
	s.Declarer.Withdraw(key)
	s.Movers.Withdraw(key)

	s.workQueues--
	if s.workQueues > 0 {
		return
	}
	s.stop()
	delete(h.sessions, s.Endpoint)

	s.vhost.sessions--
	if s.vhost.sessions == 0 {
		s.vhost.stop()
	}
}

func (h *Hub) startCheck(endpoint rabbitmq.Endpoint) *credentialCheck {
	ctx, stop := context.WithCancel(h.ctx)
	check := &credentialCheck{endpoint: endpoint, changed: h.changed, stop: stop, workQueues: map[Key]bool{}}
	h.spawn(func() { check.run(ctx, h.guard, h.countChecks) })
	return check
}

func (h *Hub) leaveCheck(key Key) {
	check := h.checkOf[key]
	if check == nil {
		return
	}
	delete(h.checkOf, key)
	if remaining := check.remove(key); remaining == 0 {
		check.stop()
		delete(h.checks, check.endpoint)
	}
}
