package controllers

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/reports"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/internal/operator/workload"
)

type reconciler struct {
	client client.Client
	// live reads Secrets, whose content is never cached.
	live     client.Reader
	recorder events.EventRecorder
	hub      *session.Hub
	queue    priorityqueue.PriorityQueue[ctrl.Request]
	clock    clock.PassiveClock
	sidecar  workload.Image
	states   *states
	reports  *reports.Listener
	upgrades upgrades
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	wq, now := &v1alpha1.WorkQueue{}, r.clock.Now()
	if err := r.client.Get(ctx, req.NamespacedName, wq); apierrors.IsNotFound(err) {
		r.forget(req.NamespacedName)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	last, fresh := r.states.of(wq, now)
	if fresh {
		r.hub.Leave(req.NamespacedName) // it may have replaced one of the same name
	}
	run, out := r.reconcile, &outcome{wq: wq, status: &last.status, now: now, recorder: r.recorder}
	if wq.DeletionTimestamp != nil {
		run = r.finalize
	}
	if err := run(ctx, wq, last, out, now); err != nil {
		return ctrl.Result{Priority: new(0)}, err
	}
	return ctrl.Result{Priority: new(0), RequeueAfter: out.next}, nil
}

// reconcile is one look at one WorkQueue. Each step gets its own part of the last one's state, and
// says in out what the user should know.
func (r *reconciler) reconcile(ctx context.Context, wq *v1alpha1.WorkQueue, last *state, out *outcome, now time.Time) error {
	if err := r.setFinalizer(ctx, wq, wq.Spec.Queue.DeletionPolicy == v1alpha1.DeletionDelete); err != nil {
		return err
	}
	broker, err := r.connect(ctx, wq, &last.logins)
	if err != nil {
		return err
	}
	fleet, err := r.findFleet(ctx, wq, broker.queueTaken, now)
	if err != nil {
		return err
	}

	queue := declare(wq, broker, &last.declaring, &last.moves, out)
	redrive(wq, broker, &last.moves, out)
	seen := observe(wq, broker, fleet, &last.countedAt, out, now)
	workers := r.trackPods(wq, fleet, seen, &last.tracker, out, now)
	reportQueue(wq, queue, fleet, out)

	// A write that fails holds up none of the others.
	fleet, configureErr := r.configure(ctx, wq, broker, fleet, &last.health, &last.configured, out, now)
	scaled, scaleErr := r.scale(ctx, wq, queue, fleet, workers, seen, &last.health, &last.scaler, out, now)
	learnDurations(wq, workers, scaled, &last.durations, out)
	flowErr := r.keepFlowing(ctx, wq, fleet, workers, seen, last.durations, &last.health, out, now)
	checkConsumers(wq, queue, fleet, workers.Broker, seen, out, now)

	out.summarize()
	last.publish(wq, scaled, broker)
	return errors.Join(configureErr, scaleErr, flowErr, r.writeStatus(ctx, wq, &last.writes, out, now))
}

func (r *reconciler) forget(key session.Key) {
	r.hub.Leave(key)
	r.reports.Follow(key, nil)
	r.states.drop(key)
}

func keyOf(wq *v1alpha1.WorkQueue) session.Key { return client.ObjectKeyFromObject(wq) }
