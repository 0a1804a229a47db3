package plugin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/contract"
)

const (
	unlimited = math.MaxInt
	// slowestRate keeps a redrive's pauses well within the broker's ack timeout.
	slowestRate   = 0.01
	progressEvery = 2 * time.Second
)

// triage is the flags that dead, redrive and purge share.
type triage struct {
	filter
	at    addresses
	queue string
	limit int
	rate  float64
}

func (t *triage) addFlags(cmd *cobra.Command, limitUsage string) {
	t.filter.addFlags(cmd)
	t.at.addFlags(cmd)
	cmd.Flags().StringVar(&t.queue, "queue", "", "Only this queue's dead messages, and not those of all declared queues")
	cmd.Flags().IntVar(&t.limit, "limit", 0, limitUsage)
}

// check refuses a value that would widen the command, as an unset shell variable gives.
func (t *triage) check(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	switch {
	case !given("limit"):
		t.limit = unlimited
	case t.limit < 1:
		return usageError(cmd, fmt.Errorf("--limit is %d, but must be at least 1", t.limit))
	}
	switch {
	case given("queue") && t.queue == "":
		return usageError(cmd, errors.New("--queue is empty"))
	case given("rate") && !(t.rate >= slowestRate && t.rate <= math.MaxInt32):
		return usageError(cmd, fmt.Errorf("--rate is %v, but must be from %v to %d messages a second", t.rate, slowestRate, math.MaxInt32))
	}
	return nil
}

// A deadQueue holds the failures of a work queue.
type deadQueue struct {
	name, work string
	classic    bool
	// fragile is true if it has a delivery limit, or may have.
	fragile bool
}

// deadQueues also takes a dead queue's own name, and a failed queue's for a message that is stuck there.
func (t *triage) deadQueues(wq *v1alpha1.WorkQueue) (queues []deadQueue, err error) {
	for _, declared := range wq.Status.Declared.All() {
		name := contract.DeadQueue(declared.Name)
		if t.queue == contract.FailedQueue(declared.Name) {
			name = t.queue
		}
		if slices.Contains(declared.Helpers, name) && (t.queue == "" || t.queue == declared.Name || t.queue == name) {
			queues = append(queues, deadQueue{name: name, work: declared.Name, classic: declared.Type == v1alpha1.QueueClassic})
		}
	}
	switch known := wq.Status.Declared.WorkQueues(); {
	case len(queues) > 0:
		return queues, nil
	case t.queue != "" && len(known) > 0 && !slices.Contains(known, t.queue):
		return nil, fmt.Errorf("WorkQueue %q declares no queue %q, only %q", wq.Name, t.queue, known)
	}
	return nil, fmt.Errorf("WorkQueue %q has no dead queue: it is not declared yet, discards failures, or sends them to your own dead-letter exchange", wq.Name)
}

type purpose struct {
	verb string
	// passesOver is for a command that takes messages and gives them back.
	passesOver bool
	// alone is for one that would hide many messages from the operator's redrive.
	alone bool
}

// A sitting is a command at work on a WorkQueue's dead queues.
type sitting struct {
	*triage
	link
	p      *plugin
	wq     *v1alpha1.WorkQueue
	queues []deadQueue
}

func (p *plugin) startTriage(ctx context.Context, t *triage, name string, why purpose) (*sitting, error) {
	c, wq, err := p.open(ctx, name)
	if err != nil {
		return nil, err
	}
	if r := wq.Status.Redrive; why.alone && r != nil && r.CompletionTime == nil && !wq.Spec.Suspend {
		return nil, fmt.Errorf("the operator is redriving these messages: %s\nWait for it, or stop it with: kubectl annotate wq %s -n %s %s-",
			progress(r), wq.Name, wq.Namespace, v1alpha1.RedriveAnnotation)
	}
	s := &sitting{triage: t, p: p, wq: wq}
	if s.queues, err = t.deadQueues(wq); err != nil {
		return nil, err
	}
	if s.link, err = c.dialBroker(ctx, wq, t.at, why.verb); err != nil {
		return nil, err
	}
	for i, q := range s.queues {
		harm := s.harmOfLooking(ctx, wq, q.name)
		if s.queues[i].fragile = harm != nil; harm != nil && why.passesOver {
			s.close()
			return nil, fmt.Errorf("not reading queue %q, because %w\nWithout filters, redrive and purge --save take its messages safely", q.name, harm)
		}
	}
	return s, nil
}

// each sifts one queue after another up to the limit, and gives the number picked, also with an error.
func (s *sitting) each(done string, sift func(deadQueue, deadletter.Scanner) (int, error)) (picked int, err error) {
	for _, q := range s.queues {
		sieve := s.sieve(q, done)
		sieve.Limit = s.limit - picked
		n, err := sift(q, sieve)
		if picked += n; err != nil || picked == s.limit {
			return picked, err
		}
	}
	return picked, nil
}

// sieve is set up for one dead queue, but has no limit yet. Its progress calls the picked messages done.
func (s *sitting) sieve(q deadQueue, done string) deadletter.Scanner {
	sieve := deadletter.Scanner{
		Queue:            q.name,
		Rate:             s.rate,
		Classic:          q.classic,
		HasDeliveryLimit: q.fragile,
		ConfirmEmpty:     s.confirmEmpty,
		Report:           s.p.showProgress(q.name, done),
	}
	if s.filters() {
		sieve.Match = s.match
	}
	return sieve
}

// confirmEmpty asks the management API. A port-forward often has the AMQP port alone, and then no
// wait would bring an answer, so the command goes on and says what it could not check.
func (s *sitting) confirmEmpty(ctx context.Context, queue string) error {
	_, noAccess := s.client.RecentAccess(ctx)
	if noAccess == nil || ctx.Err() != nil {
		return s.client.ConfirmEmpty(ctx, queue)
	}
	say(s.p.ErrOut, "Queue %q reads as empty, as a quorum queue without a leader also does. "+
		"To have that checked, forward the management port too, or give --management-url. %v", queue, noAccess)
	return nil
}

// showProgress says nothing for a command that is soon done.
func (p *plugin) showProgress(queue, done string) func(deadletter.Progress) error {
	last, shown := time.Now(), ""
	return func(now deadletter.Progress) error {
		line := fmt.Sprintf("%s: read %d of %d, %s %d", queue, now.Seen, now.Total, done, now.Done)
		switch {
		case now.Waiting != nil && now.Total == 0: // The queue has not been counted yet.
			line = fmt.Sprintf("%s: waiting, as %v", queue, now.Waiting)
		case now.Waiting != nil:
			line += fmt.Sprintf("; waiting, as %v", now.Waiting)
		}
		if time.Since(last) >= progressEvery && line != shown {
			say(p.ErrOut, "%s", line)
			last, shown = time.Now(), line
		}
		return nil
	}
}
