package controllers

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

func inputsOf(wq *v1alpha1.WorkQueue, d *appsv1.Deployment) configInputs {
	return configInputs{d.UID, d.Generation, wq.Generation}
}

// applyWorkers gives the Deployment as it is afterwards, also with an error, and why it waits for its sidecar, if it does.
func (r *reconciler) applyWorkers(ctx context.Context, wq *v1alpha1.WorkQueue, d *appsv1.Deployment, last *configured, out *outcome, now time.Time,
) (_ *appsv1.Deployment, waiting problem.Problem, err error) {
	if last.inputs == inputsOf(wq, d) && last.refusedAt.IsZero() {
		return d, waiting, nil
	}
	fields, trouble := workload.Configure(wq, d, r.sidecar)
	if last.trouble = trouble; fields == nil {
		return d, waiting, trouble
	}
	if r.needsTurn(wq, d, out.status.WorkersDigest) {
		r.upgrades.mu.Lock()
		defer r.upgrades.mu.Unlock()
		if waiting, err = r.awaitTurn(ctx, d, now); err != nil || waiting.Exists() {
			return d, waiting, err
		}
	}
	if d, err = r.applyFields(ctx, fields, d, last, out); err != nil {
		return d, waiting, err
	}
	if out.status.WorkersDigest = ""; wq.Spec.Workers.EffectiveSidecar() != nil {
		out.status.WorkersDigest = workload.WorkersDigest(wq)
	}
	if patch := workload.Disowning(d, workload.WorkerContainer(wq.Spec.Workers, d)); patch != nil {
		if err := r.client.Patch(ctx, d.DeepCopy(), client.RawPatch(types.JSONPatchType, patch)); err != nil {
			return d, waiting, err
		}
	}
	last.inputs, last.refusedAt = inputsOf(wq, d), time.Time{}
	return d, waiting, nil
}

func (r *reconciler) applyFields(ctx context.Context, fields *appsac.DeploymentApplyConfiguration, d *appsv1.Deployment, last *configured, out *outcome) (*appsv1.Deployment, error) {
	wanted, err := json.Marshal(fields)
	if err != nil || fingerprint(wanted, d) == last.fingerprint {
		return d, err
	}
	// Force takes the fields that were only defaulted. With the version, it takes none that has been stated since.
	if err := r.client.Apply(ctx, fields.WithResourceVersion(d.ResourceVersion), client.ForceOwnership); err != nil {
		return d, err
	}
	if *fields.Generation != d.Generation {
		last.generation = *fields.Generation
		ctrl.LoggerFrom(ctx).Info("Configured the Deployment", "deployment", d.Name, "generation", *fields.Generation)
		out.event(corev1.EventTypeNormal, "Configured", "Put the spec's settings on Deployment %q.", d.Name)
	}
	applied := &appsv1.Deployment{}
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(d), applied); err != nil {
		return d, err
	} else if applied.Generation != *fields.Generation {
		return applied, apierrors.NewConflict(appsv1.Resource("deployments"), d.Name, errors.New("it has changed again"))
	}
	last.fingerprint = fingerprint(wanted, applied)
	return applied, nil
}

// fingerprint changes with what is wanted and with what is there, but not with the replicas.
func fingerprint(wanted []byte, d *appsv1.Deployment) [sha256.Size]byte {
	template, _ := d.Spec.Template.Marshal() // cannot fail
	return sha256.Sum256(append(append(template, wanted...), d.Annotations[v1alpha1.WorkQueueAnnotation]...))
}

func (r *reconciler) releaseOthers(ctx context.Context, wq *v1alpha1.WorkQueue, out *outcome) error {
	var list appsv1.DeploymentList
	if err := r.find(ctx, &list, wq.Namespace, byWorkQueue, wq.Name); err != nil || wq.Spec.Suspend {
		return err
	}
	for i := range list.Items {
		d := &list.Items[i]
		if d.Name == targetOf(wq) || !workload.IsConfigured(d) {
			continue
		}
		// With the version, nothing is taken from a WorkQueue that has just moved in.
		err := r.client.Apply(ctx, workload.Release(d).WithResourceVersion(d.ResourceVersion))
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			out.again(time.Second)
			continue
		} else if err != nil {
			return err
		}
		ctrl.LoggerFrom(ctx).Info("Released the Deployment", "deployment", d.Name)
		out.event(corev1.EventTypeNormal, "Released", "Took the operator's settings off Deployment %q. Its replicas stay at %d.", d.Name, *d.Spec.Replicas)
	}
	return nil
}
