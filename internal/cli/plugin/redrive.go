package plugin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/deadletter"
)

// A redriveCommand has the operator redrive everything, which needs no access to the broker and
// survives the command. It redrives a selection itself, because the operator takes no filters.
type redriveCommand struct {
	plugin  *plugin
	flags   dlqFlags
	wait    bool
	timeout time.Duration
}

func newRedriveCommand(p *plugin) *cobra.Command {
	r := &redriveCommand{plugin: p}
	cmd := &cobra.Command{
		Use:   "redrive NAME",
		Short: "Move messages from the dead-letter queue back to their work queue",
		Long: "Move messages from the dead-letter queue back to their work queue. By default, the operator moves them all.\n" +
			"With a filter, --queue, --limit or --rate, this command connects to the broker and moves them itself.",
		Example:           "  kubectl workqueue redrive tasks --header task=mail.send --since 2h --rate 20",
		Args:              exactlyOneName,
		ValidArgsFunction: completeOneWorkQueue(p),
		RunE:              r.run,
	}
	r.flags.addFlags(cmd, "Move at most this many messages, from one queue after another")
	cmd.Flags().Float64Var(&r.flags.rate, "rate", 0, "Move at most this many messages a second, so as not to overload the workers")
	cmd.Flags().BoolVar(&r.wait, "wait", true, "Show the progress until the redrive has ended")
	cmd.Flags().DurationVar(&r.timeout, "timeout", 0, "Stop waiting after this long; 0 is no limit")
	refuseRepeats(cmd, "rate")
	return cmd
}

func (r *redriveCommand) run(cmd *cobra.Command, args []string) error {
	if err := r.flags.complete(cmd); err != nil {
		return err
	}
	ctx := cmd.Context()
	ctxWithTimeout := ctx
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctxWithTimeout, cancel = context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("not done after %s", r.timeout))
		defer cancel()
	}

	if r.isSelective() {
		if !r.wait {
			return usageError(cmd, errors.New("--wait=false is only for a redrive of everything, which the operator does"))
		}
		return r.redriveSelected(ctxWithTimeout, args[0])
	}

	// The timeout ends only the wait, and never the request.
	c, wq, err := connectAndGet(ctx, r.plugin, args[0])
	if err != nil {
		return err
	}
	if err := requestRedrive(ctx, c, wq); err != nil {
		return err
	}
	warnOfStoppedOperators(r.plugin.ErrOut, listOperators(ctx, c), []v1alpha1.WorkQueue{*wq})
	if !r.wait {
		if _, err := findDeadLetterQueues(wq, nil); err != nil {
			r.plugin.warn("There may be nothing to move: %s", strings.ReplaceAll(err.Error(), "\n", " "))
		}
		say(r.plugin.Out, "%s redrive requested", qualifiedName(wq))
		return nil
	}
	return r.waitForOperator(ctxWithTimeout, c, wq)
}

func (r *redriveCommand) isSelective() bool {
	selectsMessages := r.flags.filter.isSet() || len(r.flags.queues) > 0
	isLimited := r.flags.limit < unlimited || r.flags.rate > 0
	return selectsMessages || isLimited
}

func (r *redriveCommand) redriveSelected(ctx context.Context, name string) error {
	access := dlqAccess{command: "redrive", requeues: r.flags.filter.isSet(), exclusive: true}
	session, err := openDLQSession(ctx, r.plugin, name, &r.flags, access)
	if err != nil {
		return err
	}
	defer session.close()

	id := rand.Text()
	moved, err := session.scanEach("moved", func(q deadLetterQueue, scanner deadletter.Scanner) (int, error) {
		return scanner.Redrive(ctx, session.broker.amqp, deadletter.RedriveOptions{WorkQueue: q.workQueue, ID: id})
	})
	if err != nil {
		return fmt.Errorf("%w. It had moved %s; run it again for the rest", rootCause(ctx, err), plural(moved, "message"))
	}
	say(r.plugin.Out, "%s redriven: moved %s", qualifiedName(session.wq), plural(moved, "message"))
	session.mentionLeftOut()
	return nil
}

// requestRedrive sets the annotation that the operator acts on.
func requestRedrive(ctx context.Context, c cluster, wq *v1alpha1.WorkQueue) error {
	// The request would lie in wait, and surprise whoever resumes the WorkQueue.
	if wq.Spec.Suspend {
		return fmt.Errorf("WorkQueue %q is suspended, so it moves nothing. First run: kubectl workqueue resume %s -n %s",
			wq.Name, wq.Name, wq.Namespace)
	}
	patch := client.MergeFrom(wq.DeepCopy())
	metav1.SetMetaDataAnnotation(&wq.ObjectMeta, v1alpha1.RedriveAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	return c.client.Patch(ctx, wq, patch)
}

// waitForOperator prints the progress of the requested redrive until it is complete.
func (r *redriveCommand) waitForOperator(ctx context.Context, c cluster, requested *v1alpha1.WorkQueue) error {
	request := requested.Annotations[v1alpha1.RedriveAnnotation]
	lastLine := ""
	err := wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		wq, err := c.getWorkQueue(ctx, requested.Name)
		if err != nil {
			return false, err
		}
		status := wq.Status.Redrive
		if !isAbout(status, request) {
			// A later request takes the place of one that has not begun, and moves the same messages.
			request = wq.Annotations[v1alpha1.RedriveAnnotation]
			if request == "" {
				return false, errors.New("the request was taken off the WorkQueue before it began, perhaps by a GitOps tool")
			}
		}
		if isAbout(status, request) && status.CompletionTime != nil {
			return true, r.printResult(wq)
		}
		if line := describeWait(wq, request); line != lastLine {
			say(r.plugin.ErrOut, "%s", line)
			lastLine = line
		}
		return false, nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w. The redrive goes on; see it with: kubectl workqueue why %s -n %s",
			context.Cause(ctx), requested.Name, requested.Namespace)
	}
	return err
}

// printResult fails if the redrive had no queue to take messages from. That is not checked beforehand,
// because the operator also redrives a <queue>.dead that the user has made, which the status does not list.
func (r *redriveCommand) printResult(wq *v1alpha1.WorkQueue) error {
	if _, err := findDeadLetterQueues(wq, nil); err != nil && wq.Status.Redrive.Total == 0 {
		return fmt.Errorf("nothing was moved: %w", err)
	}
	say(r.plugin.Out, "%s redriven: %s", qualifiedName(wq), describeRedrive(wq.Status.Redrive))
	return nil
}

// describeWait says how a request that is not complete stands.
func describeWait(wq *v1alpha1.WorkQueue, request string) string {
	status := wq.Status.Redrive
	switch {
	case wq.Spec.Suspend:
		return "waiting for the WorkQueue to be resumed"
	case isAbout(status, request):
		return describeRedrive(status)
	case isUnfinished(status):
		return "waiting for an earlier redrive: " + describeRedrive(status)
	default:
		return "waiting for the operator"
	}
}

func isAbout(status *v1alpha1.Redrive, request string) bool {
	return status != nil && status.Request == request
}

func isUnfinished(status *v1alpha1.Redrive) bool {
	return status != nil && status.CompletionTime == nil
}

func describeRedrive(status *v1alpha1.Redrive) string {
	text := fmt.Sprintf("moved %d of %s", status.Moved, plural(status.Total, "message"))
	if status.StartTime.IsZero() && status.CompletionTime == nil {
		text = "not begun"
	}
	if status.Message != "" {
		text += ". " + status.Message
	}
	return text
}
