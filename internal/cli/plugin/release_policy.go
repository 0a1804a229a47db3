package plugin

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
)

// handBack is how release reaches the broker, and what it cannot read from a WorkQueue that is gone.
type handBack struct {
	at                      addresses
	secret, caSecret, vhost string
	queues                  []string
}

func (h *handBack) addFlags(cmd *cobra.Command) {
	h.at.addFlags(cmd)
	cmd.Flags().StringVar(&h.secret, "secret", "", "For a WorkQueue that is gone: the broker's Secret")
	cmd.Flags().StringVar(&h.caSecret, "ca-secret", "", "For a WorkQueue that is gone: the Secret of its caRef")
	cmd.Flags().StringVar(&h.vhost, "vhost", "", "For a WorkQueue that is gone: its vhost, if the Secret does not have it")
	cmd.Flags().StringArrayVar(&h.queues, "queue", nil, "For a WorkQueue that is gone: its queue, if that is not NAME. Repeat it for several")
}

// releaseQueues only warns of a broker that it cannot reach if a Deployment has been released.
func (p *plugin) releaseQueues(ctx context.Context, c cluster, name string, h handBack, hadDeployment bool, timeout time.Duration) error {
	wq, err := c.workQueue(ctx, name)
	queues, gone := h.queues, apierrors.IsNotFound(err) || meta.IsNoMatchError(err)
	switch {
	case gone && h.secret == "" && h.at.amqp == "":
		const hint = "To take a deleted WorkQueue's queue out of the operator's policy, add --secret with the name of the broker's Secret"
		if !hadDeployment {
			return fmt.Errorf("no Deployment in namespace %q is configured by WorkQueue %q. To name a Deployment, give deployment/NAME\n%s", c.namespace, name, hint)
		}
		p.warn("the broker was left as it is. %s.", hint)
		return nil
	case gone:
		wq.Spec.Broker = v1alpha1.Broker{SecretRef: v1alpha1.SecretReference{Name: h.secret}, Vhost: h.vhost}
		if h.caSecret != "" {
			wq.Spec.Broker.CARef = &v1alpha1.SecretReference{Name: h.caSecret}
		}
		if len(queues) == 0 {
			queues = []string{name}
		}
	case err != nil:
		return err
	default:
		// A queue that it has not declared may be another WorkQueue's.
		if queues = wq.Status.Declared.WorkQueues(); len(queues) == 0 {
			say(p.Out, "%s has declared no queue", reference(wq))
			return nil
		}
		if !wq.Spec.Suspend {
			if err := p.halt(ctx, c, wq, timeout); err != nil {
				return err
			}
		}
	}
	if err = p.leavePolicy(ctx, c, wq, h.at, queues); err == nil {
		return nil
	}
	const advice = "From outside the cluster, forward the management port and run this again with --management-url http://localhost:15672"
	if !hadDeployment {
		return fmt.Errorf("%w\n%s", err, advice)
	}
	p.warn("the queue is still under the operator's policy, which hides yours: %v", err)
	say(p.ErrOut, "%s.", advice)
	return nil
}

func (p *plugin) leavePolicy(ctx context.Context, c cluster, wq *v1alpha1.WorkQueue, at addresses, queues []string) error {
	endpoint, err := c.endpoint(ctx, wq, at)
	if err != nil {
		return err
	}
	client := rabbitmq.NewClient(endpoint, rabbitmq.Guard{})
	defer client.Close()
	released, err := client.ReleaseQueues(ctx, queues...)
	for _, queue := range released {
		say(p.Out, "queue %q released from the operator's policy", queue)
	}
	switch {
	case len(released) > 0:
		p.warn("a rejected message is now dropped, unless your own policy or the queue names a dead-letter exchange. The dead and retry queues stay.")
	case err == nil:
		say(p.Out, "no policy of the operator's in vhost %q has %q", endpoint.Vhost, queues)
	}
	return err
}
