package plugin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
)

func (p *plugin) releaseCommand() *cobra.Command {
	var timeout time.Duration
	var policy handBack
	cmd := &cobra.Command{
		Use:   "release (NAME | deployment/NAME)",
		Short: "Take the operator's fields off a Deployment, and its policy off the queues",
		Long: "Take the operator's variables, sidecar and hooks off a Deployment, which starts a rollout. The replicas stay as they are.\n" +
			"NAME is the WorkQueue, which may be gone. One that still exists is suspended first, or it would put everything back.\n" +
			"With NAME the queues also leave the operator's policy, so that your own applies again. With deployment/NAME they stay.",
		Args:              oneName,
		ValidArgsFunction: p.completeOneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			c, err := p.connect()
			if err != nil {
				return err
			}
			deployments, err := c.configuredBy(ctx, args[0])
			if err != nil {
				return err
			}
			for _, deployment := range deployments {
				if err := p.release(ctx, c, &deployment, timeout); err != nil {
					return err
				}
			}
			if name, isWorkQueue := nameOf(args[0], workQueueTypes...); isWorkQueue {
				return p.releaseQueues(ctx, c, name, policy, len(deployments) > 0, timeout)
			}
			return nil
		},
	}
	policy.addFlags(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 15*time.Second, "How long to wait for the operator to see the suspension, before going on without it")
	return cmd
}

// configuredBy goes by the Deployments' annotation, which outlasts the WorkQueue.
func (c cluster) configuredBy(ctx context.Context, arg string) ([]appsv1.Deployment, error) {
	name, isWorkQueue := nameOf(arg, workQueueTypes...)
	if _, isDeployment := nameOf(arg, "deploy", "deployment", "deployments"); !isWorkQueue && !isDeployment || name == "" {
		return nil, fmt.Errorf("%q is neither a WorkQueue nor a Deployment: give NAME or deployment/NAME", arg)
	}
	if !isWorkQueue {
		one := make([]appsv1.Deployment, 1)
		return one, c.Get(ctx, c.key(name), &one[0])
	}
	var all appsv1.DeploymentList
	if err := c.List(ctx, &all, client.InNamespace(c.namespace)); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all.Items, func(d appsv1.Deployment) bool { return d.Annotations[v1alpha1.WorkQueueAnnotation] != name }), nil
}

func (p *plugin) release(ctx context.Context, c cluster, deployment *appsv1.Deployment, timeout time.Duration) error {
	ours := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == v1alpha1.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
	}
	if !slices.ContainsFunc(deployment.ManagedFields, ours) {
		say(p.Out, "deployment.apps/%s unchanged", deployment.Name)
		return nil
	}
	queues, err := selection{}.list(ctx, c)
	if err != nil && !meta.IsNoMatchError(err) { // the operator may have been uninstalled
		return err
	}
	for _, wq := range queues {
		if wq.Spec.Workers != nil && wq.Spec.Workers.TargetRef.Name == deployment.Name {
			if err := p.halt(ctx, c, &wq, timeout); err != nil {
				return err
			}
		}
	}
	if err := c.Apply(ctx, workload.Release(deployment), client.FieldOwner(v1alpha1.FieldManager)); err != nil {
		return err
	}
	say(p.Out, "deployment.apps/%s released", deployment.Name)
	if ptr.Deref(deployment.Spec.Replicas, 1) == 0 {
		p.warn("it stays at 0 replicas. Start workers with: kubectl scale deployment %s -n %s --replicas=1", deployment.Name, deployment.Namespace)
	}
	return nil
}

// halt suspends a WorkQueue, and waits until the operator knows, so that no write of its is still to come.
func (p *plugin) halt(ctx context.Context, c cluster, wq *v1alpha1.WorkQueue, timeout time.Duration) error {
	if !wq.Spec.Suspend {
		if err := c.setSuspend(ctx, wq, true); err != nil {
			return err
		}
		say(p.Out, "%s suspended", reference(wq))
	}
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(context.Context) (bool, error) {
		now, err := c.workQueue(ctx, wq.Name)
		return err != nil || now.Status.ObservedGeneration >= wq.Generation, client.IgnoreNotFound(err)
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		p.warn("the operator has not seen the suspension after %s, so it is taken not to be running.", timeout)
	} else if err != nil {
		return err
	}
	p.warn("resuming WorkQueue %q puts back what is released. To prevent that, delete it.", wq.Name)
	return nil
}
