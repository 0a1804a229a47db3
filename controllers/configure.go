package controllers

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/health"
	"workqueue.dev/operator/internal/operator/status"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// refusalBackoff is the wait after a refused write, whose cause (a quota, an admission rule) is not watched.
const refusalBackoff = 10 * time.Second

// A configurer is what is remembered of configuring a Deployment, so that a pass in which nothing has
// changed costs nothing.
type configurer struct {
	// inputs are those of the last apply, or of the last refusal.
	inputs      configInputs
	fingerprint [sha256.Size]byte
	// conflict is where the user's manifest keeps a setting of the spec from being applied.
	conflict problem.Problem
	// refusal is the API server's answer to the last change of the pod template, if it refused that.
	refusal   error
	refusedAt time.Time
	// generation is the Deployment's after the last apply that changed it.
	generation int64

	secret    workersSecret
	refresher refresher
	// idleSince is when the queue became empty while pods had old credentials, or zero.
	idleSince time.Time
}

type configInputs struct {
	deployment           types.UID
	deploymentGeneration int64
	workQueueGeneration  int64
}

func inputsOf(wq *v1alpha1.WorkQueue, d *appsv1.Deployment) configInputs {
	return configInputs{deployment: d.UID, deploymentGeneration: d.Generation, workQueueGeneration: wq.Generation}
}

// A configureResult has the target as it is after the step.
type configureResult struct {
	target        target
	workersDigest string
	findings      status.Findings
}

// configure puts the spec's settings on the Deployment, and into its running pods.
func (p *pass) configure(ctx context.Context, f facts, monitor *health.Monitor, c *configurer) (configureResult, error) {
	result := configureResult{target: f.target, workersDigest: p.previous.WorkersDigest}
	if p.wq.Spec.Workers == nil {
		return result, nil
	}
	result.findings = p.whyNotConfigure(f)
	if len(result.findings) > 0 {
		result.target.unconfigured = awaitsDeadLettering(p.wq, f)
		return result, nil
	}

	applied, err := p.applySettings(ctx, f, c)
	d := applied.deployment
	result.workersDigest = applied.workersDigest
	result.target.deployment = d
	result.target.templateChanged = c.inputs.deployment == d.UID && d.Status.ObservedGeneration < c.generation
	f.target = result.target

	userMustFix, isUsersToFix := errors.AsType[problem.Problem](err)
	switch {
	case err == nil:
		result.findings = p.workerFindings(f, applied, monitor, c)
	case isUsersToFix:
		result.findings = workersConfigured.Errors(userMustFix)
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		// The Deployment has changed, which brings another pass.
		result.target.unconfigured = !workload.IsConfigured(d) || workload.Outdated(d, p.sidecar)
		result.target.templateChanged = true
		result.findings = workersConfigured.Pending("The Deployment is being configured.")
	case isRefusal(err):
		refusal := problem.New(v1alpha1.ReasonWriteRefused, "Deployment %q cannot be configured: %v", d.Name, err)
		p.requeueAfter(refusalBackoff)
		result.findings = workersConfigured.Errors(refusal)
	default:
		result.findings = workersConfigured.Pending("The Deployment is being configured.")
		return result, err
	}
	return result, nil
}

// whyNotConfigure gives no findings if the Deployment may be written to.
func (p *pass) whyNotConfigure(f facts) status.Findings {
	d := f.target.deployment
	switch {
	case d == nil:
		return workersConfigured.Errors(f.target.missing)
	case p.wq.Spec.Suspend:
		return workersConfigured.Errors(suspended)
	case awaitsDeadLettering(p.wq, f) && f.queue.pending:
		return workersConfigured.Pending("The Deployment is configured once the queue is declared.")
	case awaitsDeadLettering(p.wq, f):
		return workersConfigured.Errors(f.queue.blocked, configuresNoPod)
	}
	return nil
}

// appliedSettings is how far applySettings got, also when it fails.
type appliedSettings struct {
	deployment    *appsv1.Deployment
	workersDigest string
	// refusedRefresh names a pod that cannot be told of new settings.
	refusedRefresh problem.Problem
	// oldSidecar and oldCredentials name pods that the operator has yet to restart.
	oldSidecar     problem.Problem
	oldCredentials problem.Problem
}

// applySettings makes the writes. The Secret comes first, since pods that refer to it cannot start without it.
func (p *pass) applySettings(ctx context.Context, f facts, c *configurer) (appliedSettings, error) {
	applied := appliedSettings{deployment: f.target.deployment, workersDigest: p.previous.WorkersDigest}
	if err := p.writeWorkersSecret(ctx, f, &c.secret); err != nil {
		return applied, err
	}
	applied.refusedRefresh = p.refreshPods(ctx, f.target.pods, &c.secret, &c.refresher)

	// Only the template backs off, since a halt or an allowance must reach the pods meanwhile.
	if p.now.Sub(c.refusedAt) < refusalBackoff && c.inputs == inputsOf(p.wq, f.target.deployment) {
		return applied, c.refusal
	}
	applied, err := p.changeTemplate(ctx, f, applied, c)
	if isRefusal(err) {
		*c = configurer{
			inputs:    inputsOf(p.wq, applied.deployment),
			refusal:   err,
			refusedAt: p.now,
			secret:    c.secret,
			refresher: c.refresher,
		}
	}
	return applied, err
}

// changeTemplate makes the writes that can start a rollout.
func (p *pass) changeTemplate(ctx context.Context, f facts, applied appliedSettings, c *configurer) (appliedSettings, error) {
	applied, err := p.applyTemplate(ctx, f.target, applied, c)
	if err != nil {
		return applied, err
	}
	f.target.deployment = applied.deployment
	applied.oldCredentials, err = p.renewCredentials(ctx, f, c)
	return applied, err
}

// workerFindings leaves out the pods that are being replaced anyway.
func (p *pass) workerFindings(f facts, applied appliedSettings, monitor *health.Monitor, c *configurer) status.Findings {
	credentials := f.broker.workers
	if credentials.pending && !c.conflict.Exists() {
		return workersConfigured.Pending("The workers' credentials are being tried.")
	}
	spec := &p.wq.Spec
	d := f.target.deployment
	staying := f.target.staying()
	failures := workersConfigured.Errors(
		credentials.unusable,
		credentials.refused,
		c.conflict,
		applied.refusedRefresh,
		workload.Health(d, staying),
		monitor.CheckSettings(staying, spec, c.secret.settings, p.now),
	)

	lacking := health.WithoutSidecar(f.target.pods)
	gated := health.GatedFields(spec)
	awaitsSidecars := gated != "" && len(lacking) > 0
	if awaitsSidecars && len(failures) == 0 {
		return workersConfigured.Unknown(problem.New(v1alpha1.ReasonPending,
			"The setting %s is in force only once the rollout has replaced %s.", gated, lacking))
	}

	var noAck problem.Problem
	if breaksAckPromise(p.wq, f.workers) {
		noAck = health.NoAckWarning(f.target.pods)
	}
	warnings := workersConfigured.Warnings(
		noAck,
		health.Hazards(staying, spec, p.now),
		health.LingeringPods(f.target.pods, p.now),
		applied.oldCredentials,
		workload.ShortGracePeriod(spec.Workers, d, staying),
		applied.oldSidecar,
	)
	return slices.Concat(failures, warnings, workersConfigured.OK(v1alpha1.ReasonConfigured, "Deployment %q has the spec's settings.", d.Name))
}

// isRefusal tells an answer that will be the same next time from a passing fault.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
}
