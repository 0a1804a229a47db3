package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	// controllerDelay is how long Kubernetes' controllers take to act on a change.
	controllerDelay  = 50 * time.Millisecond
	progressDeadline = 10 * time.Minute
)

// A deployment plays the Deployment and ReplicaSet controllers, with the default rolling update.
type deployment struct {
	*world
	object appsv1.Deployment
	// replicaSets are from the oldest to the newest.
	replicaSets []*replicaSet
	// revisionNumbers are by the ReplicaSets' templates.
	revisionNumbers map[string]int64
	// pods are in the order of their names, and include those that terminate.
	pods     []*pod
	podsMade int

	syncTimer *alarm
	// rescaled is true from a change of the replicas until the next sync.
	rescaled     bool
	progressedAt time.Duration
}

// A replicaSet has the pods of one release.
type replicaSet struct {
	revision   int
	releasedAt time.Duration
	replicas   int
	// concurrency is what its workers read from their environment.
	concurrency int
	// bad is true for a release in which every job fails.
	bad bool
	// verdict is the rollout guard's latest.
	verdict v1alpha1.Verdict
}

func (rs *replicaSet) template() string { return fmt.Sprint("release-", rs.revision) }

func newDeployment(w *world) *deployment {
	d := &deployment{world: w, revisionNumbers: map[string]int64{}}
	d.object.Name = workQueueName
	d.object.Namespace = namespace
	d.object.Spec.Replicas = new(w.scenario.replicas)
	d.object.Spec.Template.Spec = podSpec(w.spec())
	d.object.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
		MaxSurge:       new(intstr.FromString("25%")),
		MaxUnavailable: new(intstr.FromString("25%")),
	}
	d.syncTimer = newAlarm(&w.clock, d.sync)
	d.release(false)
	return d
}

func (d *deployment) replicas() int       { return int(*d.object.Spec.Replicas) }
func (d *deployment) newest() *replicaSet { return d.replicaSets[len(d.replicaSets)-1] }

func (d *deployment) isRollingOut() bool {
	return d.object.Status.UpdatedReplicas < d.object.Status.Replicas
}

// changed follows each change to the Deployment or to a pod.
func (d *deployment) changed() {
	d.syncTimer.setFor(d.now + controllerDelay)
	d.operator.wake()
}

func (d *deployment) scale(replicas int32) {
	d.object.Spec.Replicas = new(replicas)
	d.rescaled = true
	d.changed()
}

// release starts a rollout.
func (d *deployment) release(bad bool) {
	concurrency := int(d.spec().Workers.EffectiveConcurrency())
	rs := &replicaSet{revision: len(d.replicaSets) + 1, releasedAt: d.now, concurrency: concurrency, bad: bad}
	d.replicaSets = append(d.replicaSets, rs)
	d.revisionNumbers[d.newest().template()] = int64(d.newest().revision)
	d.progressedAt = d.now
	d.changed()
}

func (d *deployment) sync() {
	if d.rescaled {
		d.rescaled = false
		d.scaleInProportion()
		for _, rs := range d.replicaSets {
			d.syncReplicaSet(rs, removedByScaling)
		}
	}
	d.roll()
	for _, rs := range d.replicaSets {
		d.syncReplicaSet(rs, removedByRollout)
	}
	d.writeStatus()
}

func (d *deployment) maxSurge() int       { return (d.replicas() + 3) / 4 }
func (d *deployment) maxUnavailable() int { return d.replicas() / 4 }

func (d *deployment) wanted() (total int) {
	for _, rs := range d.replicaSets {
		total += rs.replicas
	}
	return total
}

// scaleInProportion spreads a change of the replicas over the ReplicaSets that have any.
func (d *deployment) scaleInProportion() {
	active := slices.DeleteFunc(slices.Clone(d.replicaSets), func(rs *replicaSet) bool { return rs.replicas == 0 })
	switch len(active) {
	case 0:
		d.newest().replicas = d.replicas()
		return
	case 1:
		active[0].replicas = d.replicas()
		return
	}
	before := d.wanted()
	allowed := d.replicas() + d.maxSurge()
	largest := slices.MaxFunc(active, func(a, b *replicaSet) int { return cmp.Compare(a.replicas, b.replicas) })
	for _, rs := range active {
		rs.replicas = (2*rs.replicas*allowed + before) / (2 * before)
	}
	largest.replicas = max(largest.replicas+allowed-d.wanted(), 0)
}

// roll takes the next step of a rolling update.
func (d *deployment) roll() {
	newest := d.newest()
	room := max(d.replicas()+d.maxSurge()-d.wanted(), 0)
	newest.replicas = min(newest.replicas+room, d.replicas())

	ready := 0
	for _, rs := range d.replicaSets {
		ready += d.readyIn(rs)
	}
	minReady := d.replicas() - d.maxUnavailable()
	removable := d.wanted() - minReady - (newest.replicas - d.readyIn(newest))
	if removable <= 0 {
		return
	}
	old := d.replicaSets[:len(d.replicaSets)-1]
	for _, rs := range old {
		unready := min(rs.replicas-d.readyIn(rs), removable)
		rs.replicas -= unready
		removable -= unready
	}
	spare := max(ready-minReady, 0)
	for _, rs := range old {
		removed := min(rs.replicas, spare)
		rs.replicas -= removed
		spare -= removed
	}
}

func (d *deployment) readyIn(rs *replicaSet) (ready int) {
	for _, p := range d.podsOf(rs) {
		if p.ready {
			ready++
		}
	}
	return min(ready, rs.replicas)
}

func (d *deployment) podsOf(rs *replicaSet) (live []*pod) {
	for _, p := range d.pods {
		if p.replicaSet == rs && !p.terminating() {
			live = append(live, p)
		}
	}
	return live
}

func (d *deployment) syncReplicaSet(rs *replicaSet, reason removalReason) {
	live := d.podsOf(rs)
	for range rs.replicas - len(live) {
		d.podsMade++
		d.pods = append(d.pods, newPod(d.world, rs, d.podsMade))
		d.progressedAt = d.now
	}
	if surplus := len(live) - rs.replicas; surplus > 0 {
		slices.SortFunc(live, removalOrder)
		for _, p := range live[:surplus] {
			p.delete(reason)
		}
		d.progressedAt = d.now
	}
}

// removalOrder is the ReplicaSet's: pending pods, unready ones, a low deletion cost, and then the youngest.
func removalOrder(a, b *pod) int {
	falseFirst := func(x, y bool) int {
		switch {
		case x == y:
			return 0
		case y:
			return -1
		}
		return 1
	}
	return cmp.Or(
		falseFirst(a.started, b.started),
		falseFirst(a.ready, b.ready),
		falseFirst(!a.isMarkedForRemoval(), !b.isMarkedForRemoval()),
		cmp.Compare(b.readinessChangedAt, a.readinessChangedAt),
		cmp.Compare(b.name, a.name),
	)
}

func (d *deployment) writeStatus() {
	status := appsv1.DeploymentStatus{UpdatedReplicas: int32(len(d.podsOf(d.newest())))}
	for _, rs := range d.replicaSets {
		status.Replicas += int32(len(d.podsOf(rs)))
	}
	deadline := d.progressedAt + progressDeadline
	switch {
	case status.UpdatedReplicas == status.Replicas:
	case d.now < deadline:
		d.syncTimer.setFor(deadline)
	default:
		status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse}}
	}
	d.object.Status = status
	d.operator.wake()
}
