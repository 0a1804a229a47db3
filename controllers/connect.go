package controllers

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/internal/problem"
)

// logins are what the Secrets said, so that each version is fetched and parsed once.
type logins struct {
	ca              parsed[string]
	broker, workers parsed[rabbitmq.Endpoint]
	// trusted is the CA that both were parsed with.
	trusted string
	// endpoint is the last usable one. It outlives its Secret, which a namespace's deletion takes first.
	endpoint rabbitmq.Endpoint
}

type parsed[T comparable] struct {
	name, version string
	value         T
	invalid       error
}

// A brokerLink is a WorkQueue's way to its broker.
type brokerLink struct {
	// session is nil while the Secret is unusable, which noSession then explains.
	session   *session.Session
	noSession problem.Problem
	// claims has one for each of the WorkQueue's declared queues, the main one first.
	claims []claim
	// queueTaken is set if another WorkQueue has the main queue.
	queueTaken problem.Problem
	// workerLogin is for the workers' Secret, unless noWorkerLogin says why there is none.
	workerLogin   contract.Login
	noWorkerLogin problem.Problem
	// workerLoginRefused is the broker's answer to the workers' own login, unless that is still pending.
	workerLoginRefused problem.Problem
	workerLoginPending bool
}

// connect joins the session of the broker that the Secret names.
func (r *reconciler) connect(ctx context.Context, wq *v1alpha1.WorkQueue, last *logins) (brokerLink, error) {
	endpoint, err := r.readEndpoint(ctx, wq, last)
	var unusable problem.Problem
	switch {
	case errors.As(err, &unusable) && wq.DeletionTimestamp != nil && last.endpoint != (rabbitmq.Endpoint{}):
		endpoint = last.endpoint
	case unusable.Exists():
		r.hub.Leave(keyOf(wq))
		return brokerLink{noSession: unusable, noWorkerLogin: unusable}, nil
	case err != nil:
		return brokerLink{}, err
	}
	if endpoint != last.endpoint {
		last.endpoint, last.workers = endpoint, parsed[rabbitmq.Endpoint]{}
	}

	broker := brokerLink{session: r.hub.Join(keyOf(wq), endpoint), workerLogin: endpoint.Login}
	if err := r.readWorkerLogin(ctx, wq, last, &broker); err != nil {
		return broker, err
	}
	for _, queue := range wq.DeclaredQueues() {
		c, err := r.claimQueue(ctx, wq, queue, endpoint)
		if err != nil {
			return broker, err
		}
		broker.claims = append(broker.claims, c)
	}
	broker.queueTaken = cmp.Or(broker.claims[0].taken, broker.session.Declarer.MainQueueTaken(keyOf(wq)))
	return broker, nil
}

func (r *reconciler) readEndpoint(ctx context.Context, wq *v1alpha1.WorkQueue, last *logins) (_ rabbitmq.Endpoint, err error) {
	var ca string
	if ref := wq.Spec.Broker.CARef; ref != nil {
		if ca, err = readSecret(ctx, r, wq.Namespace, ref.Name, &last.ca, rabbitmq.ParseCA); err != nil {
			return rabbitmq.Endpoint{}, err
		}
	}
	if ca != last.trusted {
		*last = logins{ca: last.ca, trusted: ca, endpoint: last.endpoint}
	}
	return readSecret(ctx, r, wq.Namespace, wq.Spec.Broker.SecretRef.Name, &last.broker, func(data rabbitmq.SecretData) (rabbitmq.Endpoint, error) {
		return rabbitmq.ParseSecret(rabbitmq.WithDefaultCA(data, ca), wq.Spec.Broker.Vhost)
	})
}

// readWorkerLogin takes the workers' own Secret, if they have one, and has its login tried.
func (r *reconciler) readWorkerLogin(ctx context.Context, wq *v1alpha1.WorkQueue, last *logins, broker *brokerLink) (err error) {
	var own rabbitmq.Endpoint
	var name string
	if workers := wq.Spec.Workers; workers != nil && workers.SecretRef != nil {
		name = workers.SecretRef.Name
		own, err = readSecret(ctx, r, wq.Namespace, name, &last.workers, func(data rabbitmq.SecretData) (rabbitmq.Endpoint, error) {
			return rabbitmq.WorkerEndpoint(data, last.endpoint, last.trusted)
		})
		if errors.As(err, &broker.noWorkerLogin) {
			own = rabbitmq.Endpoint{}
		} else if err != nil {
			return err
		}
		broker.workerLogin = own.Login
	}
	refused, tried := r.hub.CheckCredentials(keyOf(wq), own)
	if broker.workerLoginPending = !tried; refused.Exists() {
		broker.workerLoginRefused = problem.New(refused.Reason, "The workers cannot log in with Secret %q. %s", name, refused.Message)
	}
	return nil
}

// readSecret fails with a problem if the user has something to mend.
func readSecret[T comparable](ctx context.Context, r *reconciler, namespace, name string, last *parsed[T], parse func(rabbitmq.SecretData) (T, error)) (T, error) {
	listed, err := r.secretMetadata(ctx, namespace, name)
	if err == nil && (last.name != name || last.version != listed.ResourceVersion) {
		var secret corev1.Secret
		if err = r.live.Get(ctx, client.ObjectKeyFromObject(listed), &secret); err == nil {
			*last = parsed[T]{name: name, version: secret.ResourceVersion}
			last.value, last.invalid = parse(secret.Data)
		}
	}
	if apierrors.IsNotFound(err) {
		err = problem.New(v1alpha1.ReasonSecretNotFound, "Secret %q does not exist in namespace %q. Create it, or name another.", name, namespace)
	} else if err == nil && last.invalid != nil {
		err = problem.New(v1alpha1.ReasonSecretInvalid, "Secret %q cannot be used: %v.", name, last.invalid)
	}
	return last.value, err
}

func (r *reconciler) secretMetadata(ctx context.Context, namespace, name string) (*metav1.PartialObjectMetadata, error) {
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	return secret, r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret, client.DisableReadYourWritesConsistency)
}
