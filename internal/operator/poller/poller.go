// Package poller polls a broker for its WorkQueues, and holds the latest observations. Each login
// has a Poller, which asks about its own queues. Those of one vhost share a VhostPoller.
package poller

import (
	"context"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/problem"
)

// Interest is what one WorkQueue needs to know.
type Interest struct {
	// Namespace is that of its pods.
	Namespace string
	// Consumed queues have their demand added up. The first is the main one.
	Consumed []v1alpha1.QueueReference
	// Auxiliary are only counted.
	Auxiliary []string
	// Urgent asks for ready counts as often as the budget allows.
	Urgent bool
	// HasPods is true while there are pods, whose consumers and acks then matter.
	HasPods bool
}

// Events are called from the poller's goroutines, and must not block.
type Events struct {
	// Changed says that a watcher's observation is not what it was. It is urgent if more messages wait.
	Changed func(watcher Key, urgent bool)
	// Vanished says that a queue that existed does not any more.
	Vanished func()
}

// A Login is one way to a vhost.
type Login struct {
	Endpoint   rabbitmq.Endpoint
	Management Management
	Link       Link
	// Budget limits the passive declares, and is shared by all logins of a broker.
	Budget *rate.Limiter
}

// Management is the part of a rabbitmq.Client that is polled.
type Management interface {
	Access(context.Context) (rabbitmq.Access, error)
	Totals(context.Context) ([]rabbitmq.QueueTotals, error)
	Finished(context.Context) (map[string]int64, error)
	Channels(ctx context.Context, property string) ([]rabbitmq.Channel, error)
	InAlarm(context.Context) bool
}

// Link is the part of a rabbitmq.Link that is polled.
type Link interface {
	Connect(context.Context) error
	Connected() bool
	Inspect(ctx context.Context, queue string) (amqp.Queue, error)
	Close()
}

// LoginOf polls through a client.
func LoginOf(client *rabbitmq.Client, budget *rate.Limiter) Login {
	return Login{client.Endpoint, client, client.NewLink("sampler", probeLimit), budget}
}

// A Poller has its own loops, so that a slow listing never delays a wake-up. The lister's lock guards it.
type Poller struct {
	login  Login
	lister *VhostPoller

	watchers map[Key]*watcher
	queues   map[string]*queue
	health   health
	failures int64
}

type health struct {
	// admitted is true while the broker shows the vhost to this login, which may then see the lister's.
	connected, admitted, listed, alarm bool
	amqp, management, monitoring       problem.Problem
}

type watcher struct {
	Interest
	// patterns are those of Consumed, in order.
	patterns []*pattern
}

type queue struct {
	name     string
	watchers map[Key]bool
	probe    probe
	// listed is the newest listing. It is copied to paired by the next probe, since a ready count
	// that is older than the unacked count could show a message in both.
	listed, paired listing
}

// gone needs both sources to agree: the listing also leaves out a queue that is unavailable.
func (q *queue) gone() bool {
	return q.probe.failure.Reason == v1alpha1.ReasonQueueNotFound && !q.listed.requestedAt.IsZero() && q.listed.counts.queueType == ""
}

// Run polls until ctx ends, and then leaves the lister.
func (s *Poller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { s.probeLoop(ctx) })
	loops.Go(func() { s.accessLoop(ctx) })
	<-ctx.Done()
	s.lister.remove(s)
	loops.Wait()
}

// Watch sets a watcher's interest. One with no queues ends it.
func (s *Poller) Watch(key Key, interest Interest) {
	s.lister.mu.Lock()
	defer s.lister.mu.Unlock()
	w := s.watchers[key]
	if w == nil {
		w = &watcher{}
	}
	sameQueues := slices.Equal(w.Consumed, interest.Consumed)
	if sameQueues && slices.Equal(w.Auxiliary, interest.Auxiliary) {
		w.Interest = interest
		return
	}
	s.rewatch(key, w, func() {
		if w.Interest = interest; !sameQueues {
			w.patterns = patternsOf(interest.Consumed, w.patterns)
		}
	})
	if s.watchers[key] = w; len(interest.Consumed)+len(interest.Auxiliary) == 0 {
		delete(s.watchers, key)
	}
}

// The methods below need the lock.

// probed are the queues that a watcher has asked about one by one.
func (w *watcher) probed() []string {
	var names []string
	for _, reference := range w.Consumed {
		if reference.Name != "" {
			names = append(names, reference.Name)
		}
	}
	for _, p := range w.patterns {
		names = append(names, p.doubted...)
	}
	return names
}

// rewatch keeps s.queues in step with a change to a watcher.
func (s *Poller) rewatch(key Key, w *watcher, change func()) {
	before := append(w.probed(), w.Auxiliary...)
	for _, name := range before {
		delete(s.queues[name].watchers, key)
	}
	change()
	for _, name := range append(w.probed(), w.Auxiliary...) {
		if s.queues[name] == nil {
			s.queues[name] = &queue{name: name, watchers: map[Key]bool{}}
		}
		s.queues[name].watchers[key] = true
	}
	for _, name := range before {
		if q := s.queues[name]; q != nil && len(q.watchers) == 0 {
			delete(s.queues, name)
		}
	}
}

func (s *Poller) notify(q *queue, urgent bool) {
	for key := range q.watchers {
		s.lister.events.Changed(key, urgent)
	}
}

func (s *Poller) changeHealth(change func(*health)) {
	before := s.health
	if change(&s.health); s.health != before {
		for key := range s.watchers {
			s.lister.events.Changed(key, false)
		}
	}
}

func (s *Poller) anyWatcher(is func(*watcher) bool) bool {
	for _, w := range s.watchers {
		if is(w) {
			return true
		}
	}
	return false
}

// Key names a WorkQueue.
type Key = types.NamespacedName
