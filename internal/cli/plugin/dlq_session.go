package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/contract"
)

const (
	// progressInterval is the least time between two lines of progress, and before the first.
	progressInterval = 2 * time.Second
	// unmovedTimeout is how long a failed queue may take to be counted.
	unmovedTimeout = 2 * time.Second
)

// A deadLetterQueue holds the failures of one work queue.
type deadLetterQueue struct {
	name      string
	workQueue string
	classic   bool
	// hasDeliveryLimit is also true if that could not be ruled out.
	hasDeliveryLimit bool
}

// A dlqAccess says what a command is going to do, which decides when it is refused.
type dlqAccess struct {
	command string
	// requeues is for a command that takes messages and gives them back. It is refused on a queue
	// with a delivery limit, which could drop them.
	requeues bool
	// exclusive is for a command that removes or holds many messages. It is refused while the operator
	// is redriving, because it would hide them from that redrive.
	exclusive bool
}

// A dlqSession is one command at work on the dead-letter queues of a WorkQueue.
type dlqSession struct {
	flags  *dlqFlags
	wq     *v1alpha1.WorkQueue
	queues []deadLetterQueue
	broker brokerConn
	errOut io.Writer

	// held has the number of messages that others have left unacked, for each queue where that is known.
	held map[string]int64
	// notReached names the queues that the last scanEach did not come to, because of --limit.
	notReached []string
}

// openDLQSession connects to the broker, if the access is safe. The caller must close the session.
func openDLQSession(ctx context.Context, p *plugin, name string, flags *dlqFlags, access dlqAccess) (*dlqSession, error) {
	c, wq, err := connectAndGet(ctx, p, name)
	if err != nil {
		return nil, err
	}
	if access.exclusive && operatorIsRedriving(wq) {
		return nil, fmt.Errorf("the operator is redriving these messages: %s\n"+
			"Wait for it, or stop it with: kubectl annotate wq %s -n %s %s-",
			describeRedrive(wq.Status.Redrive), wq.Name, wq.Namespace, v1alpha1.RedriveAnnotation)
	}
	queues, err := findDeadLetterQueues(wq, flags.queues)
	if err != nil {
		return nil, err
	}
	broker, err := connectToBroker(ctx, c, wq, flags.broker, access.command)
	if err != nil {
		return nil, err
	}

	for i, q := range queues {
		risk := checkSafeToRequeue(ctx, broker, wq, q.name)
		if risk != nil && access.requeues {
			broker.close()
			return nil, fmt.Errorf("not reading queue %q, because %w\nWithout filters, redrive and purge --save take its messages safely",
				q.name, risk)
		}
		queues[i].hasDeliveryLimit = risk != nil
	}
	session := &dlqSession{flags: flags, wq: wq, queues: queues, broker: broker, errOut: p.ErrOut, held: map[string]int64{}}
	// Later on, the count would include the messages that this command holds.
	session.countHeld(ctx, queues...)
	return session, nil
}

func operatorIsRedriving(wq *v1alpha1.WorkQueue) bool {
	return isUnfinished(wq.Status.Redrive) && !wq.Spec.Suspend
}

func (s *dlqSession) close() { s.broker.close() }

// scanEach calls scan for one queue after another, until they have dealt with --limit messages in all.
// It returns that number, also with an error. The verb is for the progress, as in "moved 5".
func (s *dlqSession) scanEach(verb string, scan func(deadLetterQueue, deadletter.Scanner) (int, error)) (int, error) {
	total := 0
	s.notReached = nil
	for _, q := range s.queues {
		if total == s.flags.limit {
			s.notReached = append(s.notReached, q.name)
			continue
		}
		scanner := s.newScanner(q, verb)
		scanner.Limit = s.flags.limit - total
		n, err := scan(q, scanner)
		total += n
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// peek calls show for each message that matches, with at most bodyBytes of its body.
func (s *dlqSession) peek(ctx context.Context, bodyBytes int, show func(deadMessage)) error {
	_, err := s.scanEach("matched", func(q deadLetterQueue, scanner deadletter.Scanner) (int, error) {
		return scanner.Peek(ctx, s.broker.amqp, bodyBytes, func(m failure.Message) {
			show(deadMessage{Message: m, workQueue: q.workQueue})
		})
	})
	return err
}

// countAll returns the number of messages in all the queues, whether they match or not.
func (s *dlqSession) countAll(ctx context.Context) (int, error) {
	total := 0
	var errs []error
	for _, q := range s.queues {
		n, err := s.newScanner(q, "matched").Count(ctx, s.broker.amqp)
		total += n
		errs = append(errs, err)
	}
	return total, errors.Join(errs...)
}

// newScanner returns a scanner for one queue, with no Limit yet.
func (s *dlqSession) newScanner(q deadLetterQueue, verb string) deadletter.Scanner {
	progress := &progressPrinter{out: s.errOut, queue: q.name, verb: verb, lastPrinted: time.Now()}
	wait := &waitLimit{timeout: s.flags.leaderTimeout}
	scanner := deadletter.Scanner{
		Queue:            q.name,
		Rate:             s.flags.rate,
		Classic:          q.classic,
		HasDeliveryLimit: q.hasDeliveryLimit,
		ConfirmEmpty: func(ctx context.Context, _ string) error {
			return s.confirmEmpty(ctx, q)
		},
		Report: func(p deadletter.Progress) error {
			progress.report(p)
			return wait.check(p.Waiting, time.Now())
		},
	}
	if s.flags.filter.isSet() {
		scanner.Match = s.flags.filter.matches
	}
	return scanner
}

// confirmEmpty asks the management API. If that is out of reach, no wait would bring an answer, so
// the command goes on and says what it could not check.
func (s *dlqSession) confirmEmpty(ctx context.Context, q deadLetterQueue) error {
	_, accessErr := s.broker.management.RecentAccess(ctx)
	if accessErr != nil && ctx.Err() == nil {
		say(s.errOut, "Queue %q reads as empty, as a quorum queue without a leader also does. "+
			"To have that checked, forward the management port too, or give --management-url. %v", q.name, accessErr)
		return nil
	}
	if err := s.broker.management.ConfirmEmpty(ctx, q.name); err != nil {
		return err
	}
	// A quorum queue's totals lag, and have only now caught up with whoever took its messages.
	s.countHeld(ctx, q)
	return nil
}

// countHeld asks the management API, since AMQP counts only the messages that are ready. Without that
// API, the counts stay unknown.
func (s *dlqSession) countHeld(ctx context.Context, queues ...deadLetterQueue) {
	totals, err := s.broker.management.Totals(ctx)
	if err != nil {
		return
	}
	for _, row := range totals {
		isWanted := slices.ContainsFunc(queues, func(q deadLetterQueue) bool { return q.name == row.Name })
		if isWanted && row.Unacked != nil {
			s.held[row.Name] = *row.Unacked
		}
	}
}

func (s *dlqSession) someAreHeld() bool {
	return slices.ContainsFunc(s.queues, func(q deadLetterQueue) bool { return s.held[q.name] > 0 })
}

// mentionLeftOut names the messages and the queues that the last scanEach could not look at.
func (s *dlqSession) mentionLeftOut() {
	if len(s.notReached) > 0 {
		say(s.errOut, "The queues are read one after another, and the limit of %d was reached before %q. Choose a queue with --queue.",
			s.flags.limit, s.notReached)
	}
	for _, q := range s.queues {
		if held := s.held[q.name]; held > 0 {
			say(s.errOut, "Queue %q had %s held unacked a moment ago, as by a redrive or another command. "+
				"Held messages are left out, so run this again when that has ended.", q.name, plural(held, "message"))
		}
	}
	if operatorIsRedriving(s.wq) {
		say(s.errOut, "The operator is redriving, and the messages that it holds are left out: %s", describeRedrive(s.wq.Status.Redrive))
	}
}

// mentionUnmoved points to the failures that wait for an operator which is away or suspended.
func (s *dlqSession) mentionUnmoved(ctx context.Context) {
	conn := s.broker.management.NewConnection("plugin: dead", unmovedTimeout)
	defer conn.Close()
	for _, q := range s.queues {
		failed := contract.FailedQueue(q.workQueue)
		if q.name == failed || !slices.Contains(s.wq.Status.Declared.HelpersOf(q.workQueue), failed) {
			continue
		}
		if counts, err := conn.Inspect(ctx, failed); err == nil && counts.Messages > 0 && counts.Consumers == 0 {
			say(s.errOut, "Queue %q has %s for the operator to move on. To see those, add --queue %[1]q.",
				failed, plural(counts.Messages, "failed message"))
		}
	}
}

func (s *dlqSession) printNoMessages() {
	place := fmt.Sprintf("queue %q", s.queues[0].name)
	if len(s.queues) > 1 {
		place = plural(len(s.queues), "queue")
	}
	switch {
	case s.flags.filter.isSet():
		place += " match"
	case s.someAreHeld() || operatorIsRedriving(s.wq):
		place += " can be read just now"
	}
	say(s.errOut, "No dead messages in %s.", place)
}

// A progressPrinter shows how far the scan of one queue has come. It prints nothing for one that is soon done.
type progressPrinter struct {
	out   io.Writer
	queue string
	verb  string

	lastPrinted time.Time
	lastLine    string
}

func (p *progressPrinter) report(progress deadletter.Progress) {
	line := fmt.Sprintf("%s: read %d of %d, %s %d", p.queue, progress.Seen, progress.Total, p.verb, progress.Done)
	switch {
	case progress.Waiting != nil && progress.Total == 0: // The queue has not been counted yet.
		line = fmt.Sprintf("%s: waiting, as %v", p.queue, progress.Waiting)
	case progress.Waiting != nil:
		line += fmt.Sprintf("; waiting, as %v", progress.Waiting)
	}
	if time.Since(p.lastPrinted) >= progressInterval && line != p.lastLine {
		say(p.out, "%s", line)
		p.lastPrinted = time.Now()
		p.lastLine = line
	}
}

// A waitLimit ends a scan that has been held up for too long without a break.
type waitLimit struct {
	// timeout is 0 for no limit.
	timeout time.Duration
	// waitingSince is zero while the scan is not held up.
	waitingSince time.Time
}

// check takes what holds the scan up, or nil if nothing does.
func (w *waitLimit) check(obstacle error, now time.Time) error {
	switch {
	case obstacle == nil:
		w.waitingSince = time.Time{}
	case w.waitingSince.IsZero():
		w.waitingSince = now
	case w.timeout > 0 && now.Sub(w.waitingSince) >= w.timeout:
		return fmt.Errorf("gave up after the --leader-timeout of %s, as %w", w.timeout, obstacle)
	}
	return nil
}
