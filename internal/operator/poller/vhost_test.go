package poller_test

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"golang.org/x/time/rate"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/queuestats"
)

// A vhost answers as RabbitMQ does, on the test's clock.
type vhost struct {
	t      *testing.T
	poller *poller.VhostPoller
	budget *rate.Limiter

	mu               sync.Mutex
	queues           map[string]queue
	channels         []rabbitmq.Channel
	listings, probes int
	woken            map[string]bool
}

type queue struct {
	ready, unacked, leaving, finished int64
	singleActive                      bool
	// leaderless is left out of the listing, and answers a probe with 0. Starting is listed with no counts.
	leaderless, starting bool
}

type user struct {
	*vhost
	access rabbitmq.Access
	// refused is the management API's answer.
	refused error
	// totalsRefused is its answer to a request for the totals alone.
	totalsRefused error
}

func run(t *testing.T, queues map[string]queue, test func(*vhost)) {
	// Go 1.26's race detector can crash when two threads of one bubble fire timers that are already due.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		v := &vhost{t: t, budget: poller.NewBudget(), queues: queues, woken: map[string]bool{}}
		v.poller = poller.NewVhostPoller(poller.Events{Vanished: func() {}, Changed: func(key poller.Key, urgent bool) {
			v.change(func() { v.woken[key.Name] = v.woken[key.Name] || urgent })
		}})
		go v.poller.Run(t.Context())
		test(v)
	})
}

func (v *vhost) change(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

// watch takes names, and patterns that start with ^.
func (v *vhost) watch(l *user, key string, interest poller.Interest, consumed ...string) *poller.Poller {
	for _, name := range consumed {
		reference := v1alpha1.QueueReference{Name: name}
		if strings.HasPrefix(name, "^") {
			reference = v1alpha1.QueueReference{Pattern: name}
		}
		interest.Consumed = append(interest.Consumed, reference)
	}
	l.vhost = v
	s := v.poller.Add(poller.Source{Management: l, Connection: l, Budget: v.budget})
	s.Watch(poller.Key{Name: key}, interest)
	go s.Run(v.t.Context())
	return s
}

// want lets the poller settle, and takes ready/unacked for the sum and each queue, with - for unknown.
func (v *vhost) want(s *poller.Poller, key, counts string) poller.Observation {
	v.t.Helper()
	time.Sleep(20 * time.Second)
	synctest.Wait()
	seen := s.Observe(poller.Key{Name: key})
	got := render(seen.Counts.Probe, seen.Counts.Listing)
	for _, q := range seen.Counts.Queues {
		got += " " + render(q.Probe, q.Listing)
	}
	if got != counts {
		v.t.Errorf("%s: got the counts %s, want %s", key, got, counts)
	}
	return seen
}

func render(probe *queuestats.Probe, listing *queuestats.Listing) string {
	ready, unacked := "-", "-"
	if probe != nil {
		ready = fmt.Sprint(probe.Ready)
	}
	if listing != nil {
		unacked = fmt.Sprint(listing.Unacked)
	}
	return ready + "/" + unacked
}

func (l *user) Access(context.Context) (rabbitmq.Access, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.access, l.refused
}

func (l *user) Totals(ctx context.Context) (rows []rabbitmq.QueueTotals, _ error) {
	// It takes a moment, or a probe of the same instant would be neither before nor after it.
	select {
	case <-ctx.Done():
	case <-time.After(time.Millisecond):
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listings++; l.refused != nil || l.totalsRefused != nil {
		return nil, cmp.Or(l.refused, l.totalsRefused)
	}
	for name, q := range l.queues {
		row := rabbitmq.QueueTotals{Name: name, Type: topology.Quorum, Leaving: q.leaving, SingleActive: q.singleActive}
		if !q.starting {
			row.Ready, row.Unacked = &q.ready, &q.unacked
		}
		if !q.leaderless {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (l *user) Finished(context.Context) (map[string]int64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	finished := map[string]int64{}
	for name, q := range l.queues {
		finished[name] = q.finished
	}
	return finished, l.refused
}

func (l *user) Channels(context.Context, string) ([]rabbitmq.Channel, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.channels, l.refused
}

func (l *user) Inspect(_ context.Context, name string) (amqp.Queue, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.probes++
	switch q, exists := l.queues[name]; {
	case !exists:
		return amqp.Queue{}, rabbitmq.Error{Kind: rabbitmq.QueueNotFound, Message: "no queue " + name}
	case q.leaderless:
		return amqp.Queue{}, nil
	default:
		return amqp.Queue{Messages: int(q.ready)}, nil
	}
}

func (*user) InAlarm(context.Context) bool  { return false }
func (*user) Connect(context.Context) error { return nil }
func (*user) Connected() bool               { return true }
func (*user) Close()                        {}
