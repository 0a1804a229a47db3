package decision

import (
	"fmt"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/autoscaler/bottleneck"
	"workqueue.dev/operator/internal/problem"
)

func bottleneckCeiling(b bottleneck.Limit) step {
	switch b.Phase {
	case bottleneck.Testing, bottleneck.TryingFewer:
		return step{pods: b.Pods, why: "trying whether fewer pods get as much done"}
	case bottleneck.Rechecking, bottleneck.TryingMore:
		return step{pods: b.Pods, why: "trying whether more pods get more done"}
	case bottleneck.Holding:
		return step{pods: b.Pods, why: fmt.Sprintf("%s got no more done", formatPods(b.UselessPods))}
	}
	return noCeiling
}

// DependencySaturated says that more pods are of no use, once an experiment has shown that.
func DependencySaturated(b bottleneck.Limit) problem.Problem {
	if !b.Confirmed() {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonDependencySaturated,
		"Throughput has stopped growing: %s got no more jobs done than fewer did, and only made each job slower. "+
			"Something that the jobs share is saturated, such as a database or the nodes' CPU, so give that more capacity. "+
			"Until then the pods are held back, and more are tried now and then.", formatPods(b.UselessPods))
}
