package plugin

import (
	"cmp"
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

// pollInterval is how often a command that waits for the operator looks at the status.
const pollInterval = 250 * time.Millisecond

func (p *plugin) redriveCommand() *cobra.Command {
	var t triage
	var follow bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "redrive NAME",
		Short: "Move dead messages back to their queue",
		Long: "Move dead messages back to their queue. The operator moves them all.\n" +
			"With a filter, --queue, --limit or --rate, this command connects to the broker and moves them itself.",
		Example:           "  kubectl workqueue redrive tasks --header task=mail.send --since 2h --rate 20",
		Args:              oneName,
		ValidArgsFunction: p.completeOneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := t.check(cmd); err != nil {
				return err
			}
			itself := t.filters() || t.queue != "" || t.limit < unlimited || t.rate > 0
			if itself && !follow {
				return usageError(cmd, errors.New("--wait=false is only for a redrive of everything, which the operator does"))
			}
			ctx := cmd.Context()
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("not done after %s", timeout))
				defer cancel()
			}
			if itself {
				return p.redriveSome(ctx, &t, args[0])
			}
			c, wq, err := p.open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if err := c.requestRedrive(cmd.Context(), wq); err != nil {
				return err
			}
			if !follow {
				say(p.Out, "%s redrive requested", reference(wq))
				return nil
			}
			return p.followRedrive(ctx, c, wq)
		},
	}
	t.addFlags(cmd, "Move at most this many, oldest first")
	cmd.Flags().Float64Var(&t.rate, "rate", 0, "Move at most this many a second, to spare the workers")
	cmd.Flags().BoolVar(&follow, "wait", true, "Show the progress until the redrive has ended")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "Stop waiting after this long; 0 is no limit")
	return cmd
}

func (p *plugin) redriveSome(ctx context.Context, t *triage, name string) error {
	s, err := p.startTriage(ctx, t, name, purpose{verb: "redrive", passesOver: t.filters(), alone: true})
	if err != nil {
		return err
	}
	defer s.close()
	id := rand.Text()
	moved, err := s.each("moved", func(q deadQueue, sieve deadletter.Scanner) (int, error) {
		return sieve.Redrive(ctx, s.Conn, deadletter.RedriveOptions{WorkQueue: q.work, ID: id})
	})
	if err != nil {
		return fmt.Errorf("%w. It had moved %s; run it again for the rest", cmp.Or(context.Cause(ctx), err), plural(moved, "message"))
	}
	say(p.Out, "%s redriven: moved %s", reference(s.wq), plural(moved, "message"))
	return nil
}

func (c cluster) requestRedrive(ctx context.Context, wq *v1alpha1.WorkQueue) error {
	// The request would lie in wait, and surprise whoever resumes.
	if wq.Spec.Suspend {
		return fmt.Errorf("WorkQueue %q is suspended, so it moves nothing. First run: kubectl workqueue resume %s -n %s", wq.Name, wq.Name, wq.Namespace)
	}
	patch := client.MergeFrom(wq.DeepCopy())
	metav1.SetMetaDataAnnotation(&wq.ObjectMeta, v1alpha1.RedriveAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	return c.Patch(ctx, wq, patch)
}

func (p *plugin) followRedrive(ctx context.Context, c cluster, wq *v1alpha1.WorkQueue) error {
	request, shown := wq.Annotations[v1alpha1.RedriveAnnotation], ""
	err := wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		now, err := c.workQueue(ctx, wq.Name)
		if err != nil {
			return false, err
		}
		status, line := now.Status.Redrive, "waiting for the operator"
		if status == nil || status.Request != request {
			// A later request takes the place of one that has not begun, and moves the same messages.
			if request = now.Annotations[v1alpha1.RedriveAnnotation]; request == "" {
				return false, errors.New("the request was taken off the WorkQueue before it began, perhaps by a GitOps tool")
			}
		}
		switch {
		case status != nil && status.Request == request && status.CompletionTime != nil:
			say(p.Out, "%s redriven: %s", reference(now), progress(status))
			return true, nil
		case now.Spec.Suspend:
			line = "waiting for the WorkQueue to be resumed"
		case status != nil && status.Request == request:
			line = progress(status)
		case status != nil && status.CompletionTime == nil:
			line = "waiting for an earlier redrive: " + progress(status)
		}
		if line != shown {
			say(p.ErrOut, "%s", line)
			shown = line
		}
		return false, nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w. The redrive goes on; see it with: kubectl workqueue why %s -n %s", context.Cause(ctx), wq.Name, wq.Namespace)
	}
	return err
}

func progress(r *v1alpha1.Redrive) string {
	done := fmt.Sprintf("moved %d of %s", r.Moved, plural(r.Total, "message"))
	if r.StartTime.IsZero() && r.CompletionTime == nil {
		done = "not begun"
	}
	return strings.TrimSuffix(done+". "+r.Message, ". ")
}
