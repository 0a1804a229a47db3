package poller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/time/rate"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/problem"
)

const (
	// probePeriod is how often each queue is asked, as long as the budget lasts.
	probePeriod = 200 * time.Millisecond
	// calmProbePeriod is for a queue that nothing is scaled by.
	calmProbePeriod = 2 * time.Second
	// probesPerSecond costs a broker 0.08 cores for classic queues, and twice that for quorum queues.
	probesPerSecond = 400
	// probeBatch requests are made in a row, since waking up costs more than asking.
	probeBatch = 40
	probeLimit = 2 * time.Second
	// A queue that blocks, or is refused, is left alone for a while: either costs a channel.
	slowPause, refusedPause = 15 * time.Second, 2 * time.Second
	redialPause             = time.Second
)

// NewBudget limits the passive declares for one broker.
func NewBudget() *rate.Limiter { return rate.NewLimiter(probesPerSecond, probeBatch) }

// A probe is a passive declare, the only source of a fresh ready count.
type probe struct {
	// at is zero unless the last one succeeded.
	at               time.Time
	ready, consumers int64
	backlogAt        time.Time
	failure          problem.Problem
	notBefore        time.Time
}

func (s *Poller) probeLoop(ctx context.Context) {
	link := s.login.Link
	defer link.Close()
	for {
		next := time.After(untilNext(probePeriod))
		if err := s.sweep(ctx, link); err != nil {
			s.lostConnection(err)
			next = time.After(redialPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-next:
		}
	}
}

func (s *Poller) sweep(ctx context.Context, link Link) error {
	if err := link.Connect(ctx); err != nil {
		return err
	}
	for batch := range slices.Chunk(s.due(), probeBatch) {
		if err := s.awaitBudget(ctx, len(batch)); err != nil {
			return err
		}
		for _, q := range batch {
			began := time.Now()
			answer, err := link.Inspect(ctx, q.name)
			if err != nil && !aboutTheQueue(err, link) {
				return err
			}
			s.probed(q, began, answer, err)
		}
	}
	return nil
}

// awaitBudget ends on a beat that all logins share, so that their probes are one batch to the broker.
func (s *Poller) awaitBudget(ctx context.Context, probes int) error {
	const beat = probeBatch * time.Second / probesPerSecond
	now := time.Now()
	allowed := now.Add(s.login.Budget.ReserveN(now, probes).DelayFrom(now))
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(allowed.Truncate(beat).Sub(now)):
		return nil
	}
}

func aboutTheQueue(err error, link Link) bool {
	return link.Connected() && problem.From(err, v1alpha1.ReasonBrokerUnreachable).Reason != v1alpha1.ReasonBrokerUnreachable
}

// due lists the queues to ask, in a steady order so that each waits one sweep. It is called with a
// connection.
func (s *Poller) due() []*queue {
	s.lister.mu.Lock()
	defer s.lister.mu.Unlock()
	s.changeHealth(func(h *health) { h.connected, h.amqp = true, problem.Problem{} })
	now, due := time.Now(), map[string]*queue{}
	for _, w := range s.watchers {
		for _, name := range w.probed() {
			q := s.queues[name]
			// Each classic queue on a node that is down would hold up the sweep.
			down := q.listed.down()
			if (w.Urgent || now.Sub(q.probe.at) >= calmProbePeriod) && !down && now.After(q.probe.notBefore) {
				due[name] = q
			}
		}
	}
	queues := make([]*queue, 0, len(due))
	for _, name := range slices.Sorted(maps.Keys(due)) {
		queues = append(queues, due[name])
	}
	return queues
}

func (s *Poller) probed(q *queue, began time.Time, answer amqp.Queue, err error) {
	s.lister.mu.Lock()
	defer s.lister.mu.Unlock()
	before, pairedBefore := q.probe, q.paired
	q.probe = probe{backlogAt: before.backlogAt, failure: problem.From(err, v1alpha1.ReasonQueueUnavailable)}
	switch {
	case errors.Is(err, rabbitmq.ErrSlow):
		q.probe.notBefore = time.Now().Add(slowPause)
	case err != nil:
		q.probe.notBefore = time.Now().Add(refusedPause)
	default:
		q.probe.at, q.probe.ready, q.probe.consumers = began, int64(answer.Messages), int64(answer.Consumers)
		if answer.Messages > 0 {
			q.probe.backlogAt = began
		}
	}
	if q.listed.receivedAt.Before(began) {
		q.paired = q.listed
	}
	if !before.at.IsZero() && q.probe.failure.Reason == v1alpha1.ReasonQueueNotFound {
		s.lister.events.Vanished()
	}
	if before.at.IsZero() != q.probe.at.IsZero() || before.ready != q.probe.ready || before.consumers != q.probe.consumers ||
		before.failure != q.probe.failure || pairedBefore.counts != q.paired.counts {
		s.notify(q, q.probe.ready > before.ready)
	}
}

func (s *Poller) lostConnection(err error) {
	s.lister.mu.Lock()
	defer s.lister.mu.Unlock()
	s.failures++
	for _, q := range s.queues {
		q.probe = probe{backlogAt: q.probe.backlogAt}
	}
	s.changeHealth(func(h *health) { h.connected, h.amqp = false, problem.From(err, v1alpha1.ReasonBrokerUnreachable) })
}
