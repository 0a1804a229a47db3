// Package controllers makes all the operator's Kubernetes reads and writes.
//
// A reconcile, here called a pass, never waits for a broker. Package session talks to the broker in the
// background, and asks for another pass when it has news. A pass has three parts, all in reconciler.go:
//
//  1. It gathers facts: the broker's session (connect.go), the Deployment (target.go), the queues
//     (declare.go), their counts (observe.go, counts.go) and the state of each pod (pods.go).
//  2. It acts: it configures the workers (configure.go), sets the replicas (scale.go) and replaces the pods
//     that take no work (flow.go). What to do is decided by pure code in internal/operator.
//  3. It reports. Each step has returned its findings, and those are folded into the conditions once.
//     The status is then written (status.go), and a snapshot is left for the metrics (metrics.go).
package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/internal/operator/workload"
)

// +kubebuilder:rbac:groups=workqueue.dev,resources=workqueues,verbs=list;watch;patch
// +kubebuilder:rbac:groups=workqueue.dev,resources=workqueues/status,verbs=patch
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=list;watch;patch
// +kubebuilder:rbac:groups=apps,resources=deployments/scale,verbs=update
// +kubebuilder:rbac:groups=apps,resources=replicasets,verbs=get
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch;patch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Options are the operator's own settings.
type Options struct {
	// Namespace is the only one to serve, or "" for all.
	Namespace string
	Sidecar   workload.Image
	// ConcurrentUpgrades is how many Deployments may be rolling to a new sidecar at once.
	ConcurrentUpgrades int
	Guard              rabbitmq.Guard
}

// NewManager makes a manager that runs the WorkQueue controller.
func NewManager(config *rest.Config, base ctrl.Options, options Options) (ctrl.Manager, error) {
	base.Scheme = runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(base.Scheme), v1alpha1.AddToScheme(base.Scheme)); err != nil {
		return nil, err
	}
	base.Cache = cacheOptions(options.Namespace)
	base.Client = client.Options{
		FieldOwner: v1alpha1.FieldManager,
		Cache:      &client.CacheOptions{EnableReadYourWritesConsistency: new(true)},
	}
	mgr, err := ctrl.NewManager(config, base)
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the WorkQueue CRD is not installed; install the chart or config/crd: %w", err)
	}
	if err != nil {
		return nil, err
	}

	r := &reconciler{
		client:    mgr.GetClient(),
		apiReader: mgr.GetAPIReader(),
		recorder:  mgr.GetEventRecorder(v1alpha1.FieldManager),
		sidecar:   options.Sidecar,
		states:    newStates(),
		rollouts:  rolloutTurns{concurrent: options.ConcurrentUpgrades},
	}
	r.hub = session.NewHub(options.Guard, r.notify)
	r.listenToSidecars(mgr)

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return mgr, errors.Join(
		addIndexes(ctx, mgr.GetFieldIndexer()),
		r.watch(mgr),
		mgr.Add(r.hub),
		metrics.Registry.Register(collector{r.states}),
	)
}
