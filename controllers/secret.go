package controllers

import (
	"context"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	// A kubelet may see a pod's change before the Secret's, so a pod that does not follow is touched again.
	firstRetouch, silentTouches = 500 * time.Millisecond, 2
)

// orders is the Secret that the workers read, as it is stored, and who has been told of it.
type orders struct {
	version  string
	owner    types.UID
	login    contract.Login
	settings *contract.Settings
	// credentialsStamp is the Secret's workload.CredentialsAnnotation, or "" if its user has never changed.
	credentialsStamp string
	// changedAt is when this process last changed the settings.
	changedAt time.Time
	touched   map[types.UID]touch
	// rates remembers which shares of the rate limit the pods may be using.
	rates ratelimit.Allocator
}

type touch struct {
	count int
	at    time.Time
}

// deriveSecret keeps the workers' login and settings. The Secret is the Deployment's, so that they
// keep working when the WorkQueue is gone.
func (r *reconciler) deriveSecret(ctx context.Context, wq *v1alpha1.WorkQueue, broker brokerLink, d *appsv1.Deployment, list pods.List,
	last *orders, out *outcome, now time.Time,
) error {
	if err := r.readOrders(ctx, d, last); err != nil {
		return err
	}
	login := broker.workerLogin
	if broker.noWorkerLogin.Exists() {
		// A pause must get through even so.
		if login = last.login; login.URL == "" {
			return broker.noWorkerLogin
		}
	}
	var shares map[string]float64
	if limit := wq.Spec.Workers.RateLimit; limit != nil {
		rate := ratelimit.Limit{PerSecond: limit.PerSecond(), Concurrency: int64(wq.Spec.Workers.EffectiveConcurrency())}
		shares = last.rates.Shares(list, rate, last.settings, now)
		if len(list) > 0 {
			out.again(time.Second)
		}
	}
	settings := workload.Settings(wq, out.status.Declared, shares)
	changed := revisionOf(settings) != revisionOf(last.settings)
	if !changed && login == last.login && last.owner == d.UID {
		return nil
	}

	secret := coreac.Secret(workload.SecretName(d.Name), d.Namespace).WithLabels(map[string]string{managedByLabel: v1alpha1.FieldManager}).
		WithData(workload.SecretData(wq.Spec.Workers, login, settings)).
		WithOwnerReferences(metaac.OwnerReference().WithAPIVersion("apps/v1").WithKind("Deployment").WithName(d.Name).WithUID(d.UID))
	stamp := last.credentialsStamp
	if workload.UserChanged(last.login, login) {
		stamp = workload.CredentialsStamp(now)
	}
	if stamp != "" {
		secret.WithAnnotations(map[string]string{workload.CredentialsAnnotation: stamp})
	}
	if err := r.client.Apply(ctx, secret, client.ForceOwnership, client.DisableReadYourWritesConsistency); err != nil {
		return err
	}
	ctrl.LoggerFrom(ctx).Info("Wrote the workers' Secret", "secret", *secret.Name, "settings", revisionOf(settings))
	last.version, last.owner, last.login, last.settings = *secret.ResourceVersion, d.UID, login, settings
	last.credentialsStamp = stamp
	if changed {
		last.changedAt, last.touched = now, nil
	}
	return nil
}

// readOrders fetches the Secret whenever somebody else may have written it, as an earlier process has.
func (r *reconciler) readOrders(ctx context.Context, d *appsv1.Deployment, last *orders) error {
	listed, err := r.secretMetadata(ctx, d.Namespace, workload.SecretName(d.Name))
	if err == nil && listed.ResourceVersion == last.version {
		return nil
	}
	var secret corev1.Secret
	if err == nil || apierrors.IsNotFound(err) && last.version != "" { // the cache may be behind
		err = r.live.Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: workload.SecretName(d.Name)}, &secret)
	}
	switch {
	case client.IgnoreNotFound(err) != nil:
		return err
	case err == nil && secret.Labels[managedByLabel] != v1alpha1.FieldManager:
		return problem.New(v1alpha1.ReasonWriteRefused,
			"The workers' Secret needs the name %q, but a Secret that the operator did not make has it. Rename that one.", secret.Name)
	case secret.ResourceVersion == last.version:
		return nil
	}
	last.version, last.owner = secret.ResourceVersion, ""
	last.login, last.settings = workload.ReadSecretData(secret.Data)
	last.credentialsStamp = secret.Annotations[workload.CredentialsAnnotation]
	if len(secret.OwnerReferences) > 0 {
		last.owner = secret.OwnerReferences[0].UID
	}
	return nil
}

func revisionOf(settings *contract.Settings) string {
	if settings == nil {
		return ""
	}
	return settings.Revision
}

// tellPods changes an annotation on each pod that may lack the settings. The kubelet then refreshes
// its files at once, and not within a minute or two.
func (r *reconciler) tellPods(ctx context.Context, namespace string, list pods.List, last *orders, out *outcome, now time.Time) error {
	revision := revisionOf(last.settings)
	maps.DeleteFunc(last.touched, func(uid types.UID, _ touch) bool {
		return !list.Any(func(pod *pods.Pod) bool { return pod.UID == uid })
	})
	for _, pod := range list {
		before := last.touched[pod.UID]
		behind := pod.Report != nil && pod.Report.Revision != revision ||
			pod.Report == nil && pod.CreatedAt.Before(last.changedAt) && before.count < silentTouches
		if revision == "" || pod.Terminating || !pod.HasSidecar() || !behind {
			continue
		}
		if due := before.at.Add(firstRetouch << min(before.count, 10)); now.Before(due) {
			out.again(due.Sub(now))
			continue
		}
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%s.%d"}}}`, workload.SettingsAnnotation, revision, now.UnixMilli())
		object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name}}
		if err := r.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch), client.DisableReadYourWritesConsistency); client.IgnoreNotFound(err) != nil {
			return err
		}
		if last.touched == nil {
			last.touched = map[types.UID]touch{}
		}
		last.touched[pod.UID] = touch{before.count + 1, now}
		out.again(2 * firstRetouch)
	}
	return nil
}
