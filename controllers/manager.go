// Package controllers makes all the operator's Kubernetes reads and writes. It never waits for a
// broker: package session does that in the background, and says when there is news.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/reports"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/internal/operator/workload"
)

// +kubebuilder:rbac:groups=workqueue.dev,resources=workqueues,verbs=list;watch;patch
// +kubebuilder:rbac:groups=workqueue.dev,resources=workqueues/status,verbs=patch
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=list;watch;patch
// +kubebuilder:rbac:groups=apps,resources=deployments/scale,verbs=update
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
	} else if err != nil {
		return nil, err
	}

	r := &reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder(v1alpha1.FieldManager),
		clock: clock.RealClock{}, sidecar: options.Sidecar, states: newStates(), upgrades: upgrades{concurrent: options.ConcurrentUpgrades},
	}
	r.hub = session.NewHub(options.Guard, r.notify)
	r.reports = reports.NewListener(rabbitmq.PodDialer().DialContext, mgr.GetLogger(), func(key session.Key) { r.notify(key, false) })
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return mgr, errors.Join(addIndexes(ctx, mgr.GetFieldIndexer()), index(ctx, mgr.GetFieldIndexer(), &appsv1.Deployment{}, byRollout, rolloutKeys),
		r.watch(mgr), mgr.Add(r.hub), metrics.Registry.Register(collector{r.states}))
}
