package workload

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"workqueue.dev/operator/internal/contract"
)

// revisionAnnotation is how the Deployment controller numbers a ReplicaSet. The Deployment has its latest one's.
const revisionAnnotation = "deployment.kubernetes.io/revision"

// RevisionNumber is that of a Deployment or a ReplicaSet with these annotations, or 0 if it has none yet.
func RevisionNumber(annotations map[string]string) int64 {
	number, _ := strconv.ParseInt(annotations[revisionAnnotation], 10, 64)
	return max(number, 0)
}

// ReplicaSetName is that of the ReplicaSet whose pods have this template hash.
func ReplicaSetName(d *appsv1.Deployment, template string) string { return d.Name + "-" + template }

// addRolloutGuard lets the sidecar keep its pod unready. A readiness gate would do that too, but only the
// operator could open it, and so no pod would become ready while the operator is away.
func addRolloutGuard(sidecar *coreac.ContainerApplyConfiguration) {
	sidecar.WithEnv(envFromField(contract.EnvPodTemplate, "metadata.labels['"+appsv1.DefaultDeploymentUniqueLabelKey+"']"))
	sidecar.WithReadinessProbe(coreac.Probe().
		WithHTTPGet(coreac.HTTPGetAction().WithPath(contract.ReadyPath).WithPort(intstr.FromInt32(contract.DrainPort))).
		// Each step of a rollout waits for this probe, so it is frequent. A busy sidecar must not fail it.
		WithPeriodSeconds(1).
		WithTimeoutSeconds(5))
}

// ReplicasToKeepOldPods is the fewest replicas at which a rollout that cannot go on still has an old pod.
// The Deployment controller shares the replicas among the revisions, and then removes as many old pods as
// may be unavailable. Once the last one has gone, it gives every further replica to the new revision.
func ReplicasToKeepOldPods(d *appsv1.Deployment) int32 {
	const oneForEachRevision = 2
	update := d.Spec.Strategy.RollingUpdate
	if update == nil {
		return oneForEachRevision
	}
	replicas := int32(oneForEachRevision)
	for ; replicas < *d.Spec.Replicas; replicas++ {
		// The API server has checked the value.
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(update.MaxUnavailable, int(replicas), false)
		if int(replicas) > unavailable {
			break
		}
	}
	return replicas
}
