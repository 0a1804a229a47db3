// Package session runs the broker I/O of all WorkQueues in the background, so that no reconciler
// waits for a broker and a hung one delays only its own WorkQueues.
package session

import (
	"context"
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/internal/operator/poller"
)

// Key names a WorkQueue.
type Key = types.NamespacedName

// A Session serves the WorkQueues of one endpoint over at most three AMQP connections.
type Session struct {
	Endpoint rabbitmq.Endpoint
	Client   *rabbitmq.Client
	Poller   *poller.Poller
	// Declarer is shared with the vhost's other logins.
	Declarer *declarer.Declarer
	Movers   *Movers

	site    *site
	budget  *rate.Limiter
	members int
	end     context.CancelFunc
}

// A site is a vhost at one management API. Its logins share its listings.
type site struct {
	lister   *poller.VhostPoller
	declarer *declarer.Declarer
	sessions int
	end      context.CancelFunc
}

// A Hub starts a session for its first WorkQueue, and ends it after its last.
type Hub struct {
	guard  rabbitmq.Guard
	notify func(key Key, urgent bool)
	turns  *declarer.VhostLocks

	ctx      context.Context //nolint:containedctx // sessions outlive the calls that start them
	stop     context.CancelFunc
	running  sync.WaitGroup
	mu       sync.Mutex
	sessions map[rabbitmq.Endpoint]*Session
	joined   map[Key]*Session
	checks   map[rabbitmq.Endpoint]*check
	checked  map[Key]*check
}

// NewHub calls notify, which must not block, when there is news for a WorkQueue.
func NewHub(guard rabbitmq.Guard, notify func(key Key, urgent bool)) *Hub {
	h := &Hub{
		guard: guard, notify: notify, turns: declarer.NewVhostLocks(),
		sessions: map[rabbitmq.Endpoint]*Session{}, joined: map[Key]*Session{}, checks: map[rabbitmq.Endpoint]*check{}, checked: map[Key]*check{},
	}
	h.ctx, h.stop = context.WithCancel(context.Background())
	return h
}

// Start waits for ctx to end, and then for every session to.
func (h *Hub) Start(ctx context.Context) error {
	<-ctx.Done()
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	h.running.Wait()
	return nil
}

// run needs the lock.
func (h *Hub) run(loop func()) {
	if h.ctx.Err() == nil {
		h.running.Go(loop)
	}
}

// Join puts a WorkQueue in its endpoint's session, and takes it out of any other.
func (h *Hub) Join(key Key, endpoint rabbitmq.Endpoint) *Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.joined[key]; s != nil && s.Endpoint == endpoint {
		return s
	}
	h.leave(key)
	if h.sessions[endpoint] == nil {
		h.sessions[endpoint] = h.open(endpoint)
	}
	h.joined[key] = h.sessions[endpoint]
	h.joined[key].members++
	return h.joined[key]
}

// Leave ends all work for a WorkQueue.
func (h *Hub) Leave(key Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leave(key)
	h.endCheck(key)
}

func (h *Hub) leave(key Key) {
	s := h.joined[key]
	if s == nil {
		return
	}
	delete(h.joined, key)
	s.Poller.Watch(key, poller.Interest{})
	s.Declarer.Withdraw(key)
	s.Movers.Withdraw(key)
	if s.members--; s.members > 0 {
		return
	}
	s.end()
	delete(h.sessions, s.Endpoint)
	if s.site.sessions--; s.site.sessions == 0 {
		s.site.end()
	}
}

func (h *Hub) open(endpoint rabbitmq.Endpoint) *Session {
	s := &Session{Endpoint: endpoint, Client: rabbitmq.NewClient(endpoint, h.guard), budget: poller.NewBudget()}
	for _, other := range h.sessions {
		if other.Endpoint.Address == endpoint.Address {
			s.budget = other.budget
		}
		if other.Endpoint.ManagementURL == endpoint.ManagementURL && other.Endpoint.Vhost == endpoint.Vhost {
			s.site = other.site
		}
	}
	if s.site == nil {
		s.site = h.openSite(endpoint)
	}
	s.site.sessions++
	s.Poller, s.Declarer = s.site.lister.Add(poller.LoginOf(s.Client, s.budget)), s.site.declarer

	var ctx context.Context
	ctx, s.end = context.WithCancel(h.ctx)
	client, changed := s.Client, h.changed
	s.Movers = newMovers(ctx, client, changed)
	h.run(func() {
		s.Poller.Run(ctx)
		s.Movers.wait()
		client.Close()
	})
	return s
}

func (h *Hub) openSite(endpoint rabbitmq.Endpoint) *site {
	s := &site{}
	s.lister = poller.NewVhostPoller(poller.Events{Changed: h.notify, Vanished: func() { s.declarer.Trigger() }})
	s.declarer = declarer.New(h.turns, declarer.Events{Changed: h.changed, Declared: s.lister.Declared})
	var ctx context.Context
	ctx, s.end = context.WithCancel(log.IntoContext(h.ctx, log.Log.WithValues("broker", endpoint.ManagementURL, "vhost", endpoint.Vhost)))
	h.run(func() { s.lister.Run(ctx) })
	h.run(func() { s.declarer.Run(ctx) })
	return s
}

func (h *Hub) changed(key Key) { h.notify(key, false) }
