package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/spf13/cobra"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/transfer"
)

const (
	// publishBatch is how many messages may await their confirms.
	publishBatch   = 256
	confirmTimeout = time.Minute
)

type publishCommand struct {
	plugin      *plugin
	broker      brokerFlags
	queue       string
	contentType string
}

func newPublishCommand(p *plugin) *cobra.Command {
	pc := &publishCommand{plugin: p}
	cmd := &cobra.Command{
		Use:   "publish NAME [MESSAGE...]",
		Short: "Publish persistent messages, from the arguments or the lines of standard input",
		Example: "  kubectl workqueue publish tasks 'first task' 'second task'\n" +
			"  kubectl workqueue publish tasks --content-type application/json <tasks.jsonl\n" +
			"  kubectl workqueue publish tasks <saved-by-purge.jsonl",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return nil // The others are messages.
			}
			return exactlyOneName(cmd, args)
		},
		ValidArgsFunction: completeOneWorkQueue(p),
		RunE:              pc.run,
	}
	pc.broker.addURLFlag(cmd)
	cmd.Flags().StringVar(&pc.queue, "queue", "", "Publish everything to this queue (default: the main queue, or for a saved message the one in which it failed)")
	cmd.Flags().StringVar(&pc.contentType, "content-type", "", "The messages' content type, such as application/json")
	refuseRepeats(cmd, "queue")
	return cmd
}

func (pc *publishCommand) run(cmd *cobra.Command, args []string) error {
	ctx, abort := context.WithCancelCause(cmd.Context())
	defer abort(nil)
	c, wq, err := connectAndGet(ctx, pc.plugin, args[0])
	if err != nil {
		return err
	}
	queue := cmp.Or(pc.queue, wq.QueueName())
	if !slices.Contains(wq.ConsumedQueues(), queue) {
		return fmt.Errorf("WorkQueue %q has no queue %q, only %q", wq.Name, queue, wq.ConsumedQueues())
	}
	broker, err := connectToBroker(ctx, c, wq, pc.broker, "publish")
	if err != nil {
		return err
	}
	defer broker.close()

	input := &publishInput{contentType: pc.contentType, user: broker.management.Endpoint.Username}
	input.start(ctx, args[1:], pc.plugin.In)
	publisher := &queuePublisher{conn: broker.amqp, defaultQueue: queue, abort: abort, confirmedIn: map[string]int{}}
	if pc.queue == "" {
		publisher.ownQueues = wq.ConsumedQueues()
	}
	if err := publisher.publishAll(ctx, input); err != nil {
		return fmt.Errorf("%w. The broker had confirmed %s", rootCause(ctx, err), plural(publisher.confirmed, "message"))
	}
	if publisher.confirmed == 0 {
		say(pc.plugin.Out, "published 0 messages to queue %q", queue)
	}
	for _, name := range wq.ConsumedQueues() {
		if count := publisher.confirmedIn[name]; count > 0 {
			say(pc.plugin.Out, "published %s to queue %q", plural(count, "message"), name)
		}
	}
	return nil
}

// A queuePublisher sends messages to a WorkQueue's queues, and stops at the first batch that has a failure.
type queuePublisher struct {
	conn *client.Conn
	// A saved message that failed in one of ownQueues goes back there. Any other goes to defaultQueue.
	ownQueues    []string
	defaultQueue string
	// abort ends the context of publishAll, with the reason.
	abort context.CancelCauseFunc

	// confirmed is the sum of confirmedIn, which has a count for each queue.
	confirmed   int
	confirmedIn map[string]int
}

func (p *queuePublisher) queueFor(message inputMessage) string {
	if slices.Contains(p.ownQueues, message.failedIn) {
		return message.failedIn
	}
	return p.defaultQueue
}

func (p *queuePublisher) publishAll(ctx context.Context, input *publishInput) error {
	conn := p.conn.Connection
	// Only closing the connection ends a call that waits for the broker.
	stop := context.AfterFunc(ctx, func() { rabbitmq.Hangup(conn) })
	defer stop()
	alarms := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	go func() {
		for alarm := range alarms {
			p.abort(fmt.Errorf("the broker takes no messages while it is %s; those sent last may yet be stored", alarm.Reason))
		}
	}()

	confirming := &client.Publisher{Conn: conn, MaxBatch: publishBatch}
	for {
		batch, err := input.nextBatch(ctx)
		if err != nil || len(batch) == 0 {
			return err
		}
		if err := p.publishBatch(confirming, batch); err != nil {
			return err
		}
	}
}

func (p *queuePublisher) publishBatch(confirming *client.Publisher, batch []inputMessage) error {
	timeout := time.AfterFunc(confirmTimeout, func() {
		p.abort(fmt.Errorf("a queue has not answered for %s; the messages sent last may yet be stored", confirmTimeout))
	})
	defer timeout.Stop()

	// The messages before one that cannot be packed are still sent.
	var outgoing []client.Outgoing
	var packErr error
	for _, message := range batch {
		packed, err := transfer.Pack(p.conn, message.Message)
		if err != nil {
			packErr = err
			break
		}
		outgoing = append(outgoing, client.Outgoing{Queue: p.queueFor(message), Message: packed})
	}

	var publishErr error
	firstNumber := p.confirmed + 1
	for i, err := range confirming.Publish(outgoing) {
		queue := outgoing[i].Queue
		if err == nil {
			p.confirmed++
			p.confirmedIn[queue]++
		} else if publishErr == nil {
			publishErr = explainPublishError(err, queue, firstNumber+i)
		}
	}
	return cmp.Or(publishErr, packErr)
}

// explainPublishError words the error of the message with this number for the user.
func explainPublishError(err error, queue string, number int) error {
	if closed, ok := errors.AsType[*amqp.Error](err); ok {
		return errors.New("the broker broke off: " + closed.Reason)
	}
	switch {
	case errors.Is(err, client.ErrNoQueue):
		return fmt.Errorf("there is no queue %q; kubectl workqueue why tells the cause", queue)
	case errors.Is(err, client.ErrRefused):
		return fmt.Errorf("queue %q refused message %d: it is full or unavailable", queue, number)
	}
	return err
}
