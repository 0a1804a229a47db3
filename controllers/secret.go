package controllers

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/ratelimit"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

const managedByLabel = "app.kubernetes.io/managed-by"

// A workersSecret is the Secret that the operator writes for the workers, as it is stored.
type workersSecret struct {
	resourceVersion string
	owner           types.UID
	login           contract.Login
	settings        *contract.Settings
	// token is what the sidecars' tokens are made from, or "" if the Secret has none. knownToken is the
	// last that it had, which it gets again if it is deleted, since the pods still have that.
	token      string
	knownToken string
	// credentialsStamp is the Secret's workload.CredentialsAnnotation, or "" if its user has never changed.
	credentialsStamp string
	// changedAt is when this process last changed the settings or the token.
	changedAt time.Time
	// rates remembers which shares of the rate limit the pods may be using.
	rates ratelimit.Allocator
}

// writeWorkersSecret keeps the workers' credentials and settings up to date. The Secret belongs to the
// Deployment, so that the workers keep working when the WorkQueue is gone.
func (p *pass) writeWorkersSecret(ctx context.Context, f facts, stored *workersSecret) error {
	d := f.target.deployment
	if f.secretErr != nil {
		return f.secretErr
	}
	login := f.broker.workers.login
	if unusable := f.broker.workers.unusable; unusable.Exists() {
		if stored.login.URL == "" {
			return unusable
		}
		// A pause must get through even so.
		login = stored.login
	}
	settings := workload.Settings(p.wq, f.queue.declared, p.rateShares(f.target.pods, stored), f.workers.Evidence)
	settings = workload.WithRollout(settings, f.target.rollout.Settings)
	settingsChanged := revisionOf(settings) != revisionOf(stored.settings)
	token := stored.knownToken
	if token == "" && settings != nil {
		token = rand.Text()
	}
	sameContent := !settingsChanged && login == stored.login && token == stored.token
	if sameContent && stored.owner == d.UID {
		return nil
	}

	data := workload.SecretData(p.wq.Spec.Workers, login, settings)
	if token != "" {
		data[contract.KeyToken] = []byte(token)
	}
	owner := metaac.OwnerReference().WithAPIVersion("apps/v1").WithKind("Deployment").WithName(d.Name).WithUID(d.UID)
	secret := coreac.Secret(workload.SecretName(d.Name), d.Namespace).
		WithLabels(map[string]string{managedByLabel: v1alpha1.FieldManager}).
		WithData(data).
		WithOwnerReferences(owner)
	stamp := stored.credentialsStamp
	if workload.UserChanged(stored.login, login) {
		stamp = workload.CredentialsStamp(p.now)
	}
	if stamp != "" {
		secret.WithAnnotations(map[string]string{workload.CredentialsAnnotation: stamp})
	}
	if err := p.client.Apply(ctx, secret, client.ForceOwnership, client.DisableReadYourWritesConsistency); err != nil {
		return err
	}
	ctrl.LoggerFrom(ctx).Info("Wrote the workers' Secret", "secret", *secret.Name, "settings", revisionOf(settings))

	stored.resourceVersion = *secret.ResourceVersion
	stored.owner = d.UID
	stored.login = login
	stored.settings = settings
	stored.credentialsStamp = stamp
	tokenChanged := token != stored.token
	p.noteToken(stored, token)
	if settingsChanged || tokenChanged {
		stored.changedAt = p.now
	}
	return nil
}

// rateShares divides the rate limit, if there is one, among the pods.
func (p *pass) rateShares(list pods.List, stored *workersSecret) map[string]float64 {
	workers := p.wq.Spec.Workers
	if workers.RateLimit == nil {
		return nil
	}
	if len(list) > 0 {
		p.requeueAfter(time.Second)
	}
	limit := ratelimit.Limit{PerSecond: workers.RateLimit.PerSecond(), Concurrency: int64(workers.EffectiveConcurrency())}
	return stored.rates.Shares(list, limit, stored.settings, p.now)
}

// readWorkersSecret fetches the Secret whenever somebody else may have written it, as an earlier process has.
func (p *pass) readWorkersSecret(ctx context.Context, d *appsv1.Deployment, stored *workersSecret) error {
	if d == nil {
		return nil
	}
	name := workload.SecretName(d.Name)
	listed, err := p.secretMetadata(ctx, name)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	// The version of a Secret that does not exist is "". Any other difference may also be a cache that is behind.
	if listed.ResourceVersion == stored.resourceVersion {
		return nil
	}

	var secret corev1.Secret
	err = p.apiReader.Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: name}, &secret)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if !apierrors.IsNotFound(err) && secret.Labels[managedByLabel] != v1alpha1.FieldManager {
		return problem.New(v1alpha1.ReasonWriteRefused,
			"The workers' Secret needs the name %q, but a Secret that the operator did not make has it. Rename that one.", name)
	}
	if secret.ResourceVersion == stored.resourceVersion {
		return nil
	}
	stored.resourceVersion = secret.ResourceVersion
	stored.login, stored.settings = workload.ReadSecretData(secret.Data)
	stored.credentialsStamp = secret.Annotations[workload.CredentialsAnnotation]
	p.noteToken(stored, string(secret.Data[contract.KeyToken]))
	stored.owner = ""
	if len(secret.OwnerReferences) > 0 {
		stored.owner = secret.OwnerReferences[0].UID
	}
	return nil
}

func (p *pass) noteToken(stored *workersSecret, token string) {
	stored.token = token
	stored.knownToken = cmp.Or(token, stored.knownToken)
	p.reports.SetToken(p.key, stored.knownToken)
}

func revisionOf(settings *contract.Settings) string {
	if settings == nil {
		return ""
	}
	return settings.Revision
}
