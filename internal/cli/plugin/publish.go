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
	publishBatch = 256
	confirmLimit = time.Minute
)

func (p *plugin) publishCommand() *cobra.Command {
	var at addresses
	var queue, contentType string
	cmd := &cobra.Command{
		Use:   "publish NAME [MESSAGE...]",
		Short: "Publish persistent messages, from the arguments or the lines of standard input",
		Example: "  kubectl workqueue publish tasks 'first task' 'second task'\n" +
			"  kubectl workqueue publish tasks --content-type application/json <tasks.jsonl\n" +
			"  kubectl workqueue publish tasks <saved-by-purge.jsonl",
		Args: func(cmd *cobra.Command, args []string) error {
			return oneName(cmd, args[:min(len(args), 1)])
		},
		ValidArgsFunction: p.completeOneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := context.WithCancelCause(cmd.Context())
			defer stop(nil)
			c, wq, err := p.open(ctx, args[0])
			if err != nil {
				return err
			}
			if queue = cmp.Or(queue, wq.QueueName()); !slices.Contains(wq.ConsumedQueues(), queue) {
				return fmt.Errorf("WorkQueue %q has no queue %q, only %q", wq.Name, queue, wq.ConsumedQueues())
			}
			conn, err := c.dialBroker(ctx, wq, at, "publish")
			if err != nil {
				return err
			}
			defer conn.close()
			out := &publisher{conn: conn.Conn, queue: queue, abort: stop}
			in := &feed{contentType: contentType, user: conn.client.Endpoint.Username}
			in.start(ctx, args[1:], p.In)
			if err := out.run(ctx, in); err != nil {
				return fmt.Errorf("%w. The broker had confirmed %s", cmp.Or(context.Cause(ctx), err), plural(out.confirmed, "message"))
			}
			say(p.Out, "published %s to queue %q", plural(out.confirmed, "message"), out.queue)
			return nil
		},
	}
	at.addURLFlag(cmd)
	cmd.Flags().StringVar(&queue, "queue", "", "One of the extraQueues, in place of the main queue")
	cmd.Flags().StringVar(&contentType, "content-type", "", "The messages' content type, such as application/json")
	return cmd
}

type publisher struct {
	conn  *client.Conn
	queue string
	// abort ends the run's context, with the reason.
	abort context.CancelCauseFunc

	confirmed int
}

func (p *publisher) run(ctx context.Context, in *feed) error {
	conn := p.conn.Connection
	// Only closing the connection ends a call that waits for the broker.
	defer context.AfterFunc(ctx, func() { rabbitmq.Hangup(conn) })()
	blocked := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	go func() {
		for alarm := range blocked {
			p.abort(fmt.Errorf("the broker takes no messages while it is %s; those sent last may yet be stored", alarm.Reason))
		}
	}()
	out := &client.Publisher{Conn: conn, MaxBatch: publishBatch}
	for {
		batch, err := in.next(ctx)
		if len(batch) == 0 {
			return err
		}
		if err := p.send(out, batch); err != nil {
			return err
		}
	}
}

func (p *publisher) send(out *client.Publisher, batch []client.Message) error {
	late := time.AfterFunc(confirmLimit, func() {
		p.abort(fmt.Errorf("queue %q has not answered for %s; the messages sent last may yet be stored", p.queue, confirmLimit))
	})
	defer late.Stop()
	// The messages before one that cannot be packed are still sent.
	var outgoing []client.Outgoing
	var packErr error
	for _, message := range batch {
		packed, err := transfer.Pack(p.conn, message)
		if err != nil {
			packErr = err
			break
		}
		outgoing = append(outgoing, client.Outgoing{Queue: p.queue, Message: packed})
	}

	var firstErr error
	confirmedBefore := p.confirmed
	for i, err := range out.Publish(outgoing) {
		if err == nil {
			p.confirmed++
		} else if firstErr == nil {
			firstErr = p.explain(err, confirmedBefore+i+1)
		}
	}
	return cmp.Or(firstErr, packErr)
}

// explain words the error of the message with this number for the user.
func (p *publisher) explain(err error, number int) error {
	if closed, ok := errors.AsType[*amqp.Error](err); ok {
		return errors.New("the broker broke off: " + closed.Reason)
	}
	switch {
	case errors.Is(err, client.ErrNoQueue):
		return fmt.Errorf("there is no queue %q; kubectl workqueue why tells the cause", p.queue)
	case errors.Is(err, client.ErrRefused):
		return fmt.Errorf("queue %q refused message %d: it is full or unavailable", p.queue, number)
	}
	return err
}
