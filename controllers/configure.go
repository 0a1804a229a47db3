package controllers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// refusedPause is the wait after a refusal, whose cause (a quota, an admission rule) is not watched.
const refusedPause = 10 * time.Second

// configured remembers the last apply, so that a reconcile in which nothing changed costs nothing.
type configured struct {
	inputs      configInputs
	fingerprint [sha256.Size]byte
	trouble     problem.Problem
	refusedAt   time.Time
	// generation is the Deployment's after the last apply that changed it.
	generation int64

	orders orders
	// idleSince is when the queue became empty while pods had old credentials, or zero.
	idleSince time.Time
}

type configInputs struct {
	deployment               types.UID
	generation, wqGeneration int64
}

// configure puts the spec's settings on the Deployment and in its pods, and takes them off any
// earlier one. It gives the fleet as it is afterwards.
func (r *reconciler) configure(ctx context.Context, wq *v1alpha1.WorkQueue, broker brokerLink, f fleet,
	monitor *health.Monitor, last *configured, out *outcome, now time.Time,
) (fleet, error) {
	const kind = v1alpha1.ConditionWorkersConfigured
	released := r.releaseOthers(ctx, wq, out)
	switch {
	case wq.Spec.Workers == nil:
		out.unset(kind)
		return f, released
	case f.deployment == nil:
		out.setProblem(kind, f.missing)
		return f, released
	case wq.Spec.Suspend:
		out.setProblem(kind, suspended)
		return f, released
	case now.Sub(last.refusedAt) < refusedPause && last.inputs == inputsOf(wq, f.deployment):
		out.again(refusedPause)
		return f, released
	}

	// Pods that refer to the Secret cannot start without it.
	var waiting, oldCredentials problem.Problem
	err := r.deriveSecret(ctx, wq, broker, f.deployment, f.pods, &last.orders, out, now)
	if err == nil {
		told := r.tellPods(ctx, wq.Namespace, f.pods, &last.orders, out, now)
		f.deployment, waiting, err = r.applyWorkers(ctx, wq, f.deployment, last, out, now)
		err = cmp.Or(err, told)
	}
	if err == nil {
		oldCredentials, err = r.renewCredentials(ctx, wq, broker, f.deployment, f.pods, last, out, now)
	}
	f.changed = f.deployment.Status.ObservedGeneration < last.generation && last.inputs.deployment == f.deployment.UID

	trouble, _ := errors.AsType[problem.Problem](err)
	switch {
	case err == nil && broker.workerLoginPending && !last.trouble.Exists():
		out.setPending(kind, "The workers' login is being tried.")
	case err == nil:
		reportWorkers(wq, f, monitor, last.orders.settings, broker.noWorkerLogin.And(broker.workerLoginRefused).And(last.trouble), oldCredentials, waiting, out, now)
	case trouble.Exists():
		out.setProblem(kind, trouble)
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		// The Deployment has changed, which brings another reconcile.
		f.unconfigured, f.changed = !workload.IsConfigured(f.deployment) || workload.Outdated(f.deployment, r.sidecar), true
		out.setPending(kind, "The Deployment is being configured.")
	case isRefusal(err):
		*last = configured{inputs: inputsOf(wq, f.deployment), refusedAt: now, orders: last.orders}
		out.again(refusedPause)
		out.setProblem(kind, problem.New(v1alpha1.ReasonWriteRefused, "Deployment %q cannot be configured: %v", f.deployment.Name, err))
	default:
		return f, errors.Join(released, err)
	}
	return f, released
}

// reportWorkers leaves out the pods that are being replaced anyway.
func reportWorkers(wq *v1alpha1.WorkQueue, f fleet, monitor *health.Monitor, settings *contract.Settings,
	trouble, oldCredentials, waiting problem.Problem, out *outcome, now time.Time,
) {
	const kind = v1alpha1.ConditionWorkersConfigured
	staying := f.staying()
	trouble = trouble.And(workload.Health(f.deployment, staying)).And(monitor.CheckSettings(staying, &wq.Spec, settings, now))
	lacking, gated := health.WithoutSidecar(f.pods), health.GatedFields(&wq.Spec)
	if !trouble.Exists() && len(lacking) > 0 && gated != "" {
		out.setUnknown(kind, problem.New(v1alpha1.ReasonPending, "The setting %s is in force only once the rollout has replaced %s.", gated, lacking))
		return
	}
	var caveats problem.Problem
	if out.status.NoAckWorker {
		caveats = health.NoAckWarning(f.pods)
	}
	caveats = caveats.
		And(health.Hazards(staying, &wq.Spec, now)).
		And(health.IgnoresSIGTERM(f.pods, now)).
		And(oldCredentials).
		And(workload.ShortGracePeriod(wq.Spec.Workers, f.deployment, staying)).
		And(waiting)
	out.conclude(kind, trouble, caveats,
		problem.New(v1alpha1.ReasonConfigured, "Deployment %q has the spec's settings.", f.deployment.Name))
}

// isRefusal tells an answer that will be the same next time from a passing fault.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
}
