package workload

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/problem"
)

// RollingOut is false for a rollout that is paused or stuck, which would keep surplus pods for ever.
func RollingOut(d *appsv1.Deployment) bool {
	return hasOldPods(d) && !d.Spec.Paused && !pastDeadline(d)
}

// MixedTemplates tells whether the live pods come from more than one template.
func MixedTemplates(list pods.List) bool {
	live := list.Live()
	return live.Any(func(p *pods.Pod) bool { return p.Template != live[0].Template })
}

// Staying leaves out the pods that are terminating, and those that a rollout is about to replace.
// With changed, the Deployment's status is still that of its last template.
func Staying(d *appsv1.Deployment, list pods.List, changed bool) pods.List {
	live := list.Live()
	switch {
	case d.Spec.Paused, !changed && !RollingOut(d):
		return live
	case changed, d.Status.UpdatedReplicas == 0, !MixedTemplates(live):
		return nil // no pod of the new template exists yet
	}
	// Creation times are in whole seconds, and the operator often configures a new Deployment in the
	// second in which its first pods were made.
	newest := slices.MaxFunc(live, func(a, b *pods.Pod) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(likeness(a, d), likeness(b, d)))
	})
	return live.Where(func(p *pods.Pod) bool { return p.Template == newest.Template })
}

// likeness counts the things that the operator sets in which the pod agrees with the Deployment's template.
func likeness(pod *pods.Pod, d *appsv1.Deployment) int {
	template := &d.Spec.Template.Spec
	count := 0
	if pod.SidecarImage == SidecarImage(template) {
		count++
	}
	if pod.GracePeriod == gracePeriodOf(template) {
		count++
	}
	return count
}

// CannotGrow is why more replicas would give no more working pods, or "".
func CannotGrow(d *appsv1.Deployment, staying pods.List) string {
	switch {
	case condition(d, appsv1.DeploymentReplicaFailure).Status == corev1.ConditionTrue:
		return "pods cannot be made"
	case staying.Any(func(p *pods.Pod) bool { return p.Failing != "" && !p.Crashing }):
		return "pods cannot start"
	case mostCrash(staying):
		return "pods keep crashing"
	}
	return ""
}

// Crashing tells whether most added pods would be in a crash loop. New pods that crash as they start keep their
// rollout from going on, and Kubernetes then adds old pods too. So the old ones count while they work.
func Crashing(staying, all pods.List) bool {
	return mostCrash(staying) && mostCrash(all.Live())
}

func mostCrash(list pods.List) bool {
	return list.Majority(func(p *pods.Pod) bool { return p.Crashing }) != nil
}

// Health is what keeps a configured Deployment from having working pods.
func Health(d *appsv1.Deployment, staying pods.List) (found problem.Problem) {
	failing := staying.Where(func(p *pods.Pod) bool { return p.Failing != "" })
	if len(failing) > 0 {
		var others string
		if len(failing) > 1 {
			others = fmt.Sprintf(", and %d more are failing", len(failing)-1)
		}
		found = problem.New(v1alpha1.ReasonPodsFailing, "Pod %s %s%s. See kubectl describe pod.%s",
			failing[0].Name, failing[0].Failing, others, failing[0].Advice())
	} else if c := condition(d, appsv1.DeploymentReplicaFailure); c.Status == corev1.ConditionTrue {
		found = problem.New(v1alpha1.ReasonPodsFailing, "Deployment %q cannot make pods: %s.", d.Name, c.Message)
	}
	switch {
	case !hasOldPods(d):
	case d.Spec.Paused:
		found = found.And(problem.New(v1alpha1.ReasonRolloutStuck,
			"Deployment %q is paused, so its pods have older settings. Scaling goes on. Run kubectl rollout resume.", d.Name))
	case pastDeadline(d):
		found = found.And(problem.New(v1alpha1.ReasonRolloutStuck,
			"The rollout of Deployment %q has passed its deadline, so some pods have older settings. "+
				"Scaling goes on. Fix or undo the rollout.", d.Name))
	}
	return found
}

func hasOldPods(d *appsv1.Deployment) bool { return d.Status.UpdatedReplicas < d.Status.Replicas }

func pastDeadline(d *appsv1.Deployment) bool {
	return condition(d, appsv1.DeploymentProgressing).Status == corev1.ConditionFalse
}

func condition(d *appsv1.Deployment, kind appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	if at := slices.IndexFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == kind }); at >= 0 {
		return d.Status.Conditions[at]
	}
	return appsv1.DeploymentCondition{}
}
