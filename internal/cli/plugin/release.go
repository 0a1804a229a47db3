package plugin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
)

const defaultSuspendTimeout = 15 * time.Second

// A releaseCommand undoes what the operator did to a Deployment and to its queues. It has to work
// after the WorkQueue is deleted, and even after the operator and its CRD are uninstalled.
type releaseCommand struct {
	plugin  *plugin
	broker  brokerFlags
	timeout time.Duration
	// deleted has the flags that stand in for a WorkQueue that is gone.
	deleted struct {
		secret   string
		caSecret string
		vhost    string
		queues   []string
	}

	cluster cluster
}

func newReleaseCommand(p *plugin) *cobra.Command {
	r := &releaseCommand{plugin: p}
	cmd := &cobra.Command{
		Use:   "release (NAME | deployment/NAME)",
		Short: "Remove the operator's fields from a Deployment, and its policy from the queues",
		Long: "Remove the operator's environment variables, sidecar and hooks from a Deployment, which starts a rollout. " +
			"The replicas stay as they are.\n" +
			"NAME is the WorkQueue, which may have been deleted. One that still exists is suspended first, or it would put everything back.\n" +
			"With NAME the queues also leave the operator's policy, so that your own applies again. With deployment/NAME they stay.",
		Args:              exactlyOneName,
		ValidArgsFunction: completeOneWorkQueue(p),
		RunE:              r.run,
	}
	r.broker.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&r.deleted.secret, "secret", "", "For a deleted WorkQueue: the broker's Secret")
	flags.StringVar(&r.deleted.caSecret, "ca-secret", "", "For a deleted WorkQueue: the Secret of its caRef")
	flags.StringVar(&r.deleted.vhost, "vhost", "", "For a deleted WorkQueue: its vhost, if the Secret does not have it")
	flags.StringArrayVar(&r.deleted.queues, "queue", nil,
		"For a deleted WorkQueue: its queue, if that is not NAME. Repeat it for several")
	flags.DurationVar(&r.timeout, "timeout", defaultSuspendTimeout,
		"How long to wait for the operator to see the suspension, before going on without it")
	return cmd
}

func (r *releaseCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	c, err := connectToCluster(r.plugin)
	if err != nil {
		return err
	}
	r.cluster = c

	name, isWorkQueue := parseName(args[0], workQueueTypes)
	_, isDeployment := parseName(args[0], deploymentTypes)
	switch {
	case name != "" && isWorkQueue: // A bare name is a WorkQueue's.
		return r.releaseWorkQueue(ctx, name)
	case name != "" && isDeployment:
		var deployment appsv1.Deployment
		if err := c.get(ctx, name, &deployment); err != nil {
			return err
		}
		return r.releaseDeployment(ctx, &deployment)
	default:
		return fmt.Errorf("%q is neither a WorkQueue nor a Deployment: give NAME or deployment/NAME", args[0])
	}
}

// releaseWorkQueue finds the Deployments by their annotation, which outlasts the WorkQueue.
func (r *releaseCommand) releaseWorkQueue(ctx context.Context, name string) error {
	var deployments appsv1.DeploymentList
	if err := r.cluster.client.List(ctx, &deployments, client.InNamespace(r.cluster.namespace)); err != nil {
		return err
	}
	hadDeployment := false
	for _, deployment := range deployments.Items {
		if deployment.Annotations[v1alpha1.WorkQueueAnnotation] != name {
			continue
		}
		hadDeployment = true
		if err := r.releaseDeployment(ctx, &deployment); err != nil {
			return err
		}
	}
	return r.releaseQueues(ctx, name, hadDeployment)
}

func (r *releaseCommand) releaseDeployment(ctx context.Context, deployment *appsv1.Deployment) error {
	appliedByOperator := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == v1alpha1.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
	}
	if !slices.ContainsFunc(deployment.ManagedFields, appliedByOperator) {
		say(r.plugin.Out, "deployment.apps/%s unchanged", deployment.Name)
		return nil
	}

	var wholeNamespace selection
	workQueues, err := wholeNamespace.list(ctx, r.cluster)
	if err != nil && !meta.IsNoMatchError(err) { // The CRD may have been uninstalled.
		return err
	}
	for _, wq := range workQueues {
		if wq.Spec.Workers != nil && wq.Spec.Workers.TargetRef.Name == deployment.Name {
			if err := r.suspendAndWait(ctx, &wq); err != nil {
				return err
			}
		}
	}

	if err := r.cluster.client.Apply(ctx, workload.Release(deployment), client.FieldOwner(v1alpha1.FieldManager)); err != nil {
		return err
	}
	say(r.plugin.Out, "deployment.apps/%s released", deployment.Name)
	if ptr.Deref(deployment.Spec.Replicas, 1) == 0 {
		r.plugin.warn("it stays at 0 replicas. Start workers with: kubectl scale deployment %s -n %s --replicas=1",
			deployment.Name, deployment.Namespace)
	}
	return nil
}

// suspendAndWait suspends a WorkQueue, and waits until the operator has seen that, so that no write of
// the operator's is still to come.
func (r *releaseCommand) suspendAndWait(ctx context.Context, wq *v1alpha1.WorkQueue) error {
	if !wq.Spec.Suspend {
		if err := suspendField.set(ctx, r.cluster, wq, true); err != nil {
			return err
		}
		say(r.plugin.Out, "%s suspended", qualifiedName(wq))
	}
	// The reads use the outer context, so that the timeout does not cut one short.
	err := wait.PollUntilContextTimeout(ctx, pollInterval, r.timeout, true, func(context.Context) (bool, error) {
		current, err := r.cluster.getWorkQueue(ctx, wq.Name)
		if apierrors.IsNotFound(err) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		return current.Status.ObservedGeneration >= wq.Generation, nil
	})
	timedOut := wait.Interrupted(err) && ctx.Err() == nil
	if timedOut {
		r.plugin.warn("the operator has not seen the suspension after %s, so it is taken not to be running.", r.timeout)
	} else if err != nil {
		return err
	}
	r.plugin.warn("resuming WorkQueue %q puts back what is released. To prevent that, delete it.", wq.Name)
	return nil
}

// releaseQueues takes the WorkQueue's queues out of the operator's policy. If a Deployment has been
// released, the command has done some good, so trouble with the broker is then only a warning.
func (r *releaseCommand) releaseQueues(ctx context.Context, name string, hadDeployment bool) error {
	wq, err := r.cluster.getWorkQueue(ctx, name)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return r.releaseQueuesOfDeleted(ctx, name, hadDeployment)
	}
	if err != nil {
		return err
	}

	// A queue that it has not declared may be another WorkQueue's.
	queues := wq.Status.Declared.WorkQueues()
	if len(queues) == 0 {
		say(r.plugin.Out, "%s has declared no queue", qualifiedName(wq))
		return nil
	}
	if !wq.Spec.Suspend {
		if err := r.suspendAndWait(ctx, wq); err != nil {
			return err
		}
	}
	return r.reportBrokerError(r.removeFromPolicy(ctx, wq, queues), hadDeployment)
}

func (r *releaseCommand) releaseQueuesOfDeleted(ctx context.Context, name string, hadDeployment bool) error {
	if r.deleted.secret == "" && r.broker.url == "" {
		const advice = "To take a deleted WorkQueue's queue out of the operator's policy, add --secret with the name of the broker's Secret"
		if !hadDeployment {
			return fmt.Errorf("no Deployment in namespace %q is configured by WorkQueue %q. To name a Deployment, give deployment/NAME\n%s",
				r.cluster.namespace, name, advice)
		}
		r.plugin.warn("the broker was left as it is. %s.", advice)
		return nil
	}

	standIn := &v1alpha1.WorkQueue{}
	standIn.Spec.Broker = v1alpha1.Broker{SecretRef: v1alpha1.SecretReference{Name: r.deleted.secret}, Vhost: r.deleted.vhost}
	if r.deleted.caSecret != "" {
		standIn.Spec.Broker.CARef = &v1alpha1.SecretReference{Name: r.deleted.caSecret}
	}
	queues := r.deleted.queues
	if len(queues) == 0 {
		queues = []string{name}
	}
	return r.reportBrokerError(r.removeFromPolicy(ctx, standIn, queues), hadDeployment)
}

func (r *releaseCommand) removeFromPolicy(ctx context.Context, wq *v1alpha1.WorkQueue, queues []string) error {
	endpoint, err := r.broker.endpoint(ctx, r.cluster, wq)
	if err != nil {
		return err
	}
	management := newBrokerClient(ctx, r.cluster, endpoint)
	defer management.Close()

	// Some queues may have been released before an error.
	released, err := management.ReleaseQueues(ctx, queues...)
	for _, queue := range released {
		say(r.plugin.Out, "queue %q released from the operator's policy", queue)
	}
	switch {
	case len(released) > 0:
		r.plugin.warn("a rejected message is now dropped, unless your own policy or the queue names a dead-letter exchange. " +
			"The dead-letter and retry queues stay.")
	case err == nil:
		say(r.plugin.Out, "no policy of the operator's in vhost %q has %q", endpoint.Vhost, queues)
	}
	return err
}

func (r *releaseCommand) reportBrokerError(err error, onlyWarn bool) error {
	if err == nil {
		return nil
	}
	const advice = "From outside the cluster, forward the management port and run this again with --management-url http://localhost:15672"
	if !onlyWarn {
		return fmt.Errorf("%w\n%s", err, advice)
	}
	r.plugin.warn("the queue is still under the operator's policy, which hides yours: %v", err)
	say(r.plugin.ErrOut, "%s.", advice)
	return nil
}
