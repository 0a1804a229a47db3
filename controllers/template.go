package controllers

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/internal/operator/workload"
)

// applyTemplate puts the operator's fields into the Deployment's pod template, unless that must wait its turn.
// It gives applied as it is afterwards, also with an error.
func (p *pass) applyTemplate(ctx context.Context, t target, applied appliedSettings, c *configurer) (appliedSettings, error) {
	d := t.deployment
	if c.inputs == inputsOf(p.wq, d) && c.refusedAt.IsZero() {
		return applied, nil
	}
	fields, conflict := workload.Configure(p.wq, d, p.sidecar)
	c.conflict = conflict
	if fields == nil {
		return applied, conflict
	}

	var err error
	if p.onlySidecarChanged(d) {
		p.rollouts.mu.Lock()
		defer p.rollouts.mu.Unlock()
		applied.oldSidecar, err = p.whySidecarWaits(ctx, t)
		if err != nil || applied.oldSidecar.Exists() {
			return applied, err
		}
	}
	d, err = p.applyFields(ctx, fields, d, c)
	applied.deployment = d
	if err != nil {
		return applied, err
	}
	applied.workersDigest = ""
	if hasSidecar(p.wq) {
		applied.workersDigest = workload.WorkersDigest(p.wq)
	}

	if patch := workload.Disowning(d, workload.WorkerContainer(p.wq.Spec.Workers, d)); patch != nil {
		if err := p.client.Patch(ctx, d.DeepCopy(), client.RawPatch(types.JSONPatchType, patch)); err != nil {
			return applied, err
		}
	}
	c.inputs = inputsOf(p.wq, d)
	c.refusedAt = time.Time{}
	return applied, nil
}

// applyFields gives the Deployment as it is afterwards, also with an error.
func (p *pass) applyFields(ctx context.Context, fields *appsac.DeploymentApplyConfiguration, d *appsv1.Deployment, c *configurer) (*appsv1.Deployment, error) {
	wanted, err := json.Marshal(fields)
	if err != nil {
		return d, err
	}
	if fingerprint(wanted, d) == c.fingerprint {
		return d, nil
	}
	// Force takes the fields that were only defaulted. With the version, it takes none that has been stated since.
	if err := p.client.Apply(ctx, fields.WithResourceVersion(d.ResourceVersion), client.ForceOwnership); err != nil {
		return d, err
	}
	// Apply has put the server's answer into fields.
	generation := *fields.Generation
	if generation != d.Generation {
		c.generation = generation
		ctrl.LoggerFrom(ctx).Info("Configured the Deployment", "deployment", d.Name, "generation", generation)
		p.emit(eventConfigured, d, "Put the spec's settings on Deployment %q.", d.Name)
	}

	after := &appsv1.Deployment{}
	if err := p.client.Get(ctx, client.ObjectKeyFromObject(d), after); err != nil {
		return d, err
	}
	if after.Generation != generation {
		return after, apierrors.NewConflict(appsv1.Resource("deployments"), d.Name, errors.New("it has changed again"))
	}
	c.fingerprint = fingerprint(wanted, after)
	return after, nil
}

// fingerprint changes with what is wanted and with what is there, but not with the replicas.
func fingerprint(wanted []byte, d *appsv1.Deployment) [sha256.Size]byte {
	// A template that came from the API server can always be encoded.
	template, _ := d.Spec.Template.Marshal()
	return sha256.Sum256(slices.Concat(template, wanted, []byte(configuredBy(d))))
}

// releaseOtherDeployments takes the operator's fields off the Deployments that this WorkQueue no longer names.
func (p *pass) releaseOtherDeployments(ctx context.Context) error {
	if p.wq.Spec.Suspend {
		return nil
	}
	var list appsv1.DeploymentList
	if err := p.find(ctx, &list, p.wq.Namespace, byWorkQueue, p.wq.Name); err != nil {
		return err
	}
	for i := range list.Items {
		d := &list.Items[i]
		if d.Name == targetName(p.wq) || !workload.IsConfigured(d) {
			continue
		}
		// With the version, nothing is taken from a WorkQueue that has just moved in.
		err := p.client.Apply(ctx, workload.Release(d).WithResourceVersion(d.ResourceVersion))
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			p.requeueAfter(time.Second)
			continue
		}
		if err != nil {
			return err
		}
		ctrl.LoggerFrom(ctx).Info("Released the Deployment", "deployment", d.Name)
		p.emit(eventReleased, d, "Took the operator's settings off Deployment %q. Its replicas stay at %d.", d.Name, *d.Spec.Replicas)
	}
	return nil
}
