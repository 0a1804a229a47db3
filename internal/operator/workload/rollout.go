package workload

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// RollingOut is false for a rollout that is paused or stuck, which would keep surplus pods for ever.
func RollingOut(d *appsv1.Deployment) bool {
	return hasOldPods(d) && !d.Spec.Paused && !pastDeadline(d)
}

// Mixed tells whether the pods come from more than one template.
func Mixed(pods []Pod) bool {
	var template string
	for _, pod := range pods {
		if pod.Terminating {
			continue
		} else if template != "" && pod.Template != template {
			return true
		}
		template = pod.Template
	}
	return false
}

// Staying leaves out the pods that are terminating, and those that a rollout is about to replace.
// With changed, the Deployment's status is still that of its last template.
func Staying(d *appsv1.Deployment, pods []Pod, changed bool) []Pod {
	pods = keep(pods, func(pod Pod) bool { return !pod.Terminating })
	switch {
	case d.Spec.Paused, !changed && !RollingOut(d):
		return pods
	case changed, d.Status.UpdatedReplicas == 0, !Mixed(pods):
		return nil
	}
	newest := slices.MaxFunc(pods, func(a, b Pod) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return keep(pods, func(pod Pod) bool { return pod.Template == newest.Template })
}

// CannotGrow is why more replicas would give no more working pods, or "".
func CannotGrow(d *appsv1.Deployment, staying []Pod) string {
	switch {
	case condition(d, appsv1.DeploymentReplicaFailure).Status == corev1.ConditionTrue:
		return "pods cannot be made"
	case slices.ContainsFunc(staying, func(pod Pod) bool { return pod.Failing != "" && !pod.Crashing }):
		return "pods cannot start"
	case Crashing(staying):
		return "pods keep crashing"
	}
	return ""
}

// Crashing tells whether most pods are in a loop of crashes.
func Crashing(staying []Pod) bool {
	return 2*len(keep(staying, func(pod Pod) bool { return pod.Crashing })) > len(staying)
}

// Health is what keeps a configured Deployment from having working pods.
func Health(d *appsv1.Deployment, staying []Pod) (found problem.Problem) {
	failing := keep(staying, func(pod Pod) bool { return pod.Failing != "" })
	if len(failing) > 0 {
		var others string
		if len(failing) > 1 {
			others = fmt.Sprintf(", and %d more are failing", len(failing)-1)
		}
		found = problem.New(v1alpha1.ReasonPodsFailing, "Pod %s %s%s. See kubectl describe pod.", failing[0].Name, failing[0].Failing, others)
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
			"The rollout of Deployment %q has passed its deadline, so some pods have older settings. Scaling goes on. Mend or undo the rollout.", d.Name))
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
