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

// A secretCache keeps what the user's Secrets said, so that each version is fetched and parsed once.
type secretCache struct {
	ca      parsedSecret[string]
	broker  parsedSecret[rabbitmq.Endpoint]
	workers parsedSecret[rabbitmq.Endpoint]
	// trustedCA is the one that broker and workers were parsed with.
	trustedCA string
	// endpoint is the last usable one. It outlives its Secret, which a namespace's deletion takes first.
	endpoint rabbitmq.Endpoint
}

type parsedSecret[T any] struct {
	name    string
	version string
	value   T
	invalid error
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
	workers    workerCredentials
}

// workerCredentials are what the workers log in with: their own, or else the operator's.
type workerCredentials struct {
	// login is for the workers' Secret, unless unusable says why there is none.
	login    contract.Login
	unusable problem.Problem
	// refused is the broker's answer to the workers' own credentials, unless that is still pending.
	refused problem.Problem
	pending bool
}

// connect joins the session of the broker that the Secret names.
func (p *pass) connect(ctx context.Context, cache *secretCache) (brokerLink, error) {
	endpoint, err := p.readEndpoint(ctx, cache)
	unusable, isUnusable := errors.AsType[problem.Problem](err)
	canUseLast := p.wq.DeletionTimestamp != nil && cache.endpoint != (rabbitmq.Endpoint{})
	switch {
	case isUnusable && canUseLast:
		endpoint = cache.endpoint
	case isUnusable:
		p.hub.Leave(p.key)
		return brokerLink{noSession: unusable, workers: workerCredentials{unusable: unusable}}, nil
	case err != nil:
		return brokerLink{}, err
	}
	if endpoint != cache.endpoint {
		cache.endpoint = endpoint
		// The workers' Secret takes its defaults from the endpoint.
		cache.workers = parsedSecret[rabbitmq.Endpoint]{}
	}

	broker := brokerLink{session: p.hub.Join(p.key, endpoint)}
	broker.workers, err = p.readWorkerCredentials(ctx, cache)
	if err != nil {
		return broker, err
	}
	for _, queue := range p.wq.DeclaredQueues() {
		c, err := p.claimQueue(ctx, queue, endpoint)
		if err != nil {
			return broker, err
		}
		broker.claims = append(broker.claims, c)
	}
	broker.queueTaken = cmp.Or(broker.claims[0].taken, broker.session.Declarer.MainQueueTaken(p.key))
	return broker, nil
}

func (p *pass) readEndpoint(ctx context.Context, cache *secretCache) (rabbitmq.Endpoint, error) {
	spec := p.wq.Spec.Broker
	var ca string
	if spec.CARef != nil {
		var err error
		ca, err = readSecret(ctx, p, spec.CARef.Name, &cache.ca, rabbitmq.ParseCA)
		if err != nil {
			return rabbitmq.Endpoint{}, err
		}
	}
	if ca != cache.trustedCA {
		*cache = secretCache{ca: cache.ca, trustedCA: ca, endpoint: cache.endpoint}
	}
	return readSecret(ctx, p, spec.SecretRef.Name, &cache.broker, func(data rabbitmq.SecretData) (rabbitmq.Endpoint, error) {
		return rabbitmq.ParseSecret(rabbitmq.WithDefaultCA(data, ca), spec.Vhost)
	})
}

// readWorkerCredentials takes the workers' own Secret, if they have one, and has the session try it.
func (p *pass) readWorkerCredentials(ctx context.Context, cache *secretCache) (workerCredentials, error) {
	workers := p.wq.Spec.Workers
	if workers == nil || workers.SecretRef == nil {
		p.hub.StopCheckingCredentials(p.key)
		return workerCredentials{login: cache.endpoint.Login}, nil
	}
	name := workers.SecretRef.Name
	own, err := readSecret(ctx, p, name, &cache.workers, func(data rabbitmq.SecretData) (rabbitmq.Endpoint, error) {
		return rabbitmq.WorkerEndpoint(data, cache.endpoint, cache.trustedCA)
	})
	if unusable, isUnusable := errors.AsType[problem.Problem](err); isUnusable {
		p.hub.StopCheckingCredentials(p.key)
		return workerCredentials{unusable: unusable}, nil
	}
	if err != nil {
		return workerCredentials{}, err
	}

	refused, tried := p.hub.CheckCredentials(p.key, own)
	credentials := workerCredentials{login: own.Login, pending: !tried}
	if refused.Exists() {
		credentials.refused = problem.New(refused.Reason, "The workers cannot log in with Secret %q. %s", name, refused.Message)
	}
	return credentials, nil
}

// readSecret fails with a problem.Problem if the user has something to fix.
func readSecret[T any](ctx context.Context, p *pass, name string, cached *parsedSecret[T], parse func(rabbitmq.SecretData) (T, error)) (T, error) {
	var none T
	err := refreshSecret(ctx, p, name, cached, parse)
	switch {
	case apierrors.IsNotFound(err):
		return none, problem.New(v1alpha1.ReasonSecretNotFound,
			"Secret %q does not exist in namespace %q. Create it, or name another.", name, p.wq.Namespace)
	case err != nil:
		return none, err
	case cached.invalid != nil:
		return none, problem.New(v1alpha1.ReasonSecretInvalid, "Secret %q cannot be used: %v.", name, cached.invalid)
	}
	return cached.value, nil
}

// refreshSecret fetches a Secret's content only if its metadata, which is watched, shows a new version.
func refreshSecret[T any](ctx context.Context, p *pass, name string, cached *parsedSecret[T], parse func(rabbitmq.SecretData) (T, error)) error {
	listed, err := p.secretMetadata(ctx, name)
	if err != nil {
		return err
	}
	if cached.name == name && cached.version == listed.ResourceVersion {
		return nil
	}
	var secret corev1.Secret
	if err := p.apiReader.Get(ctx, client.ObjectKeyFromObject(listed), &secret); err != nil {
		return err
	}
	value, invalid := parse(secret.Data)
	*cached = parsedSecret[T]{name: name, version: secret.ResourceVersion, value: value, invalid: invalid}
	return nil
}

func (p *pass) secretMetadata(ctx context.Context, name string) (*metav1.PartialObjectMetadata, error) {
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	key := client.ObjectKey{Namespace: p.wq.Namespace, Name: name}
	return secret, p.client.Get(ctx, key, secret, client.DisableReadYourWritesConsistency)
}
