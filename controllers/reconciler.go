package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/causes"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/poller"
	"workqueue.dev/operator/internal/operator/reports"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// The reconciler holds what all WorkQueues share.
type reconciler struct {
	client client.Client
	// apiReader reads Secrets, whose content is never cached.
	apiReader client.Reader
	recorder  events.EventRecorder
	queue     priorityqueue.PriorityQueue[ctrl.Request]
	hub       *session.Hub
	reports   *reports.Listener
	causes    *causes.Store
	sidecar   workload.Image
	states    *states
	rollouts  rolloutTurns
}

// A pass is one reconcile of one WorkQueue. Its methods are the steps.
type pass struct {
	*reconciler
	wq  *v1alpha1.WorkQueue
	key session.Key
	now time.Time
	// previous is the status as the last pass left it. The steps may read it, but do not change it.
	previous *v1alpha1.WorkQueueStatus
	// nextPass is how soon another pass is needed if nothing changes, or 0 for never.
	nextPass time.Duration
}

// requeueAfter asks for another pass after this time at the latest.
func (p *pass) requeueAfter(delay time.Duration) {
	if p.nextPass == 0 || delay < p.nextPass {
		p.nextPass = max(delay, time.Millisecond)
	}
}

// Reconcile runs one pass.
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	wq := &v1alpha1.WorkQueue{}
	err := r.client.Get(ctx, req.NamespacedName, wq)
	if apierrors.IsNotFound(err) {
		r.forget(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	if err != nil {
		return ctrl.Result{}, err
	}

	now := time.Now()
	state, isNew := r.states.of(wq, now)
	if isNew {
		// It may have replaced a WorkQueue of the same name.
		r.hub.Leave(req.NamespacedName)
	}
	p := &pass{reconciler: r, wq: wq, key: req.NamespacedName, now: now, previous: state.status}
	if wq.DeletionTimestamp == nil {
		err = p.run(ctx, state)
	} else {
		err = p.finalize(ctx, state)
	}

	// Without a priority, the next pass would inherit that of an urgent one.
	result := ctrl.Result{Priority: new(routinePriority)}
	if err == nil {
		result.RequeueAfter = p.nextPass
	}
	return result, err
}

// run gathers the facts, acts on them, and then says in the status what it found.
func (p *pass) run(ctx context.Context, state *state) error {
	if err := p.setFinalizer(ctx, p.wq.Spec.Queue.DeletionPolicy == v1alpha1.DeletionDelete); err != nil {
		// A WorkQueue that has gone before it got its finalizer must declare nothing.
		return client.IgnoreNotFound(err)
	}
	f, err := p.gatherFacts(ctx, state)
	if err != nil {
		return err
	}
	findings := slices.Concat(brokerFindings(f), queueFindings(p.wq, f))
	redrive := p.redrive(f.broker, f.queue.declared, &state.moves)

	// Each of these steps runs even if a write of an earlier one has failed.
	releaseErr := p.releaseOtherDeployments(ctx)
	configured, configureErr := p.configure(ctx, f, &state.health, &state.configurer)
	// The remaining steps must know of a rollout that has just begun.
	f.target = configured.target
	scaled, scaleErr := p.scale(ctx, f.withEffectivePods(), &state.health, &state.scaler)
	state.durations = usualDurations(p.wq, state.durations, f.workers, scaled)
	flowFindings, replaceErr := p.keepFlowing(ctx, f.withEffectivePods(), state.durations, &state.health)

	findings = slices.Concat(findings, configured.findings, scaled.findings, flowFindings, consumerFindings(p.wq, f, p.now))
	findings = append(findings, flowing.Warnings(f.unconsumed)...)
	findings = withRolloutFindings(findings, f.target.rollout)
	findings = p.excuseMissingObjects(findings)

	next := p.previous.DeepCopy()
	next.Declared = f.queue.declared
	next.Redrive = redrive
	next.Revisions = f.target.rollout.Revisions
	next.WorkersDigest = configured.workersDigest
	f.counts.record(next)
	recordPods(next, p.wq, f)
	scaled.record(next, p.wq, f.workers)
	p.recordFindings(ctx, next, findings, state.history)

	state.status = next
	state.publishMetrics(p, f.broker, scaled)
	settling := findings.AnyPending() || f.awaitsCounts()
	statusErr := p.writeStatus(ctx, next, settling, &state.writes)
	return errors.Join(releaseErr, configureErr, scaleErr, replaceErr, statusErr)
}

// The facts are what a pass knows before it changes anything in Kubernetes.
type facts struct {
	broker   brokerLink
	target   target
	queue    declaration
	observed poller.Observation
	counts   messageCounts
	workers  pods.State
	// unconsumed names the queues that are left out of the counts.
	unconsumed problem.Problem
	// secretErr is why the workers' Secret could not be read. The step that writes it reports that.
	secretErr error
}

// gatherFacts never waits for a broker. It tells the session what is wanted, and takes the latest answers.
func (p *pass) gatherFacts(ctx context.Context, state *state) (facts, error) {
	var f facts
	var err error
	f.broker, err = p.connect(ctx, &state.secrets)
	if err != nil {
		return f, err
	}
	f.target, err = p.findTarget(ctx, f.broker.queueTaken)
	if err != nil {
		return f, err
	}
	// The pods are tracked with the token and the evidence from this Secret, even if nothing is to be configured.
	stored := &state.configurer.secret
	f.secretErr = p.readWorkersSecret(ctx, f.target.deployment, stored)
	f.queue = p.declare(f.broker, &state.declaredGeneration, &state.moves)
	f.observed = p.observe(f.broker, f.target, f.queue.declared)
	f.workers = p.trackPods(f.target, f.observed, stored.settings, &state.tracker)
	f.target.rollout = p.judgeRevisions(ctx, f, &state.revisions)
	f.observed.Counts, f.unconsumed = p.leaveOutUnconsumed(f, &state.unconsumed)
	f.counts = countsOf(p.wq, f.observed, f.queue.declared)
	f.counts.preferReports(p.wq, f.workers)
	return f, nil
}

func (r *reconciler) forget(key session.Key) {
	r.hub.Leave(key)
	r.reports.Forget(key)
	r.states.drop(key)
}
