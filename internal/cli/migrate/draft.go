package migrate

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// A draft is a WorkQueue that is being made from a ScaledObject or ScaledJob, from Queues, or from both.
type draft struct {
	// wq has the vhost "" as long as the input has not told it.
	wq v1alpha1.WorkQueue
	// source is the object that the draft began with, and gets its warnings.
	source *object
	// connection is how KEDA reaches the broker. It is nil if the source is a Queue.
	connection *connection
	// cluster is the broker that a Queue names. It is nil until a Queue is part of the draft.
	cluster *clusterReference
	// deployment replaces a ScaledJob.
	deployment *appsac.DeploymentApplyConfiguration
}

func newDraft(source *object, queue, vhost string) *draft {
	return &draft{
		source: source,
		wq: v1alpha1.WorkQueue{
			TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "WorkQueue"},
			ObjectMeta: metav1.ObjectMeta{Name: source.Metadata.Name, Namespace: source.Metadata.Namespace},
			Spec: v1alpha1.WorkQueueSpec{
				Broker: v1alpha1.Broker{Vhost: vhost},
				Queue:  v1alpha1.Queue{Name: queue},
			},
		},
	}
}

func (d *draft) vhost() string { return d.wq.Spec.Broker.Vhost }

// mayBeInVhost is also true if the draft's vhost is not known.
func (d *draft) mayBeInVhost(vhost string) bool { return d.vhost() == "" || d.vhost() == vhost }

// sharesVhostWith reports whether the draft is on the broker and in the vhost that a Topology Operator
// object names. If the draft's broker is not known, an object in the same namespace is taken to share it.
func (d *draft) sharesVhostWith(o *object, cluster *clusterReference, vhost string) bool {
	if !d.mayBeInVhost(vhost) {
		return false
	}
	if d.cluster == nil {
		return sameNamespace(d.wq.Namespace, o.Metadata.Namespace)
	}
	return d.cluster.equal(cluster)
}

// takeBrokerOf puts the draft on the broker and in the vhost of a Queue's draft.
func (d *draft) takeBrokerOf(queue *draft) {
	d.wq.Spec.Broker.Vhost = queue.vhost()
	d.cluster = queue.cluster
}

// makeNameUnique adds a number to the name if an earlier draft has it.
func (d *draft) makeNameUnique(earlier []*draft) {
	hasSameName := func(other *draft) bool { return other.wq.Namespace == d.wq.Namespace && other.wq.Name == d.wq.Name }
	for n := 2; slices.ContainsFunc(earlier, hasSameName); n++ {
		d.wq.Name = fmt.Sprintf("%s-%d", truncateName(d.source.Metadata.Name, maxNamePrefix), n)
	}
}

func (d *draft) warnOfSharedQueues(earlier []*draft) {
	for _, other := range earlier {
		if other.wq.Namespace != d.wq.Namespace || other.vhost() != d.vhost() {
			continue
		}
		if contract.Overlap(other.wq.QueueName(), d.wq.QueueName()) {
			d.source.warn("queue %q is, or shares a name with, a queue of WorkQueue %q. "+
				"If both are on one broker, only the older WorkQueue gets it: keep one.", d.wq.QueueName(), other.wq.Name)
		}
	}
}

// warnOfPlaceholders is for a template that happens to parse. It checks the names that cannot be changed later.
func (d *draft) warnOfPlaceholders() {
	placeholderStarts := []string{"{{", "${", "$("}
	for _, name := range append(d.wq.ConsumedQueues(), d.vhost()) {
		if slices.ContainsFunc(placeholderStarts, func(start string) bool { return strings.Contains(name, start) }) {
			d.source.warn("%q looks like a placeholder, and is taken as it stands. If %s is a template, render it first.",
				name, d.source.file)
		}
	}
}
