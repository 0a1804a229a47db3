package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
)

const (
	// fieldManager must not be the operator's, whose fields the release command removes.
	fieldManager = "kubectl-workqueue"
	// pollInterval is how often a command that waits for the operator reads the status.
	pollInterval = 250 * time.Millisecond
	// noClientRateLimit leaves rate limiting to the API server.
	noClientRateLimit = -1
)

// The words that may come before the slash in TYPE/NAME.
var (
	workQueueTypes  = []string{"wq", "workqueue", "workqueues"}
	deploymentTypes = []string{"deploy", "deployment", "deployments"}
)

// A cluster is the API server and the namespace that the flags and the kubeconfig lead to.
type cluster struct {
	client    client.Client
	config    *rest.Config
	namespace string
}

func connectToCluster(p *plugin) (cluster, error) {
	config, err := p.kubeFlags.ToRESTConfig()
	if err != nil {
		return cluster{}, err
	}
	// The server's warnings need no escaping, because the client library refuses one with a control character.
	config.WarningHandler = rest.NewWarningWriter(p.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	config.QPS = noClientRateLimit
	namespace, _, err := p.kubeFlags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return cluster{}, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme)); err != nil {
		return cluster{}, err
	}
	c, err := client.New(config, client.Options{Scheme: scheme, FieldOwner: fieldManager})
	return cluster{client: c, config: config, namespace: namespace}, err
}

// connectAndGet connects to the cluster, and reads the WorkQueue that an argument names.
func connectAndGet(ctx context.Context, p *plugin, arg string) (cluster, *v1alpha1.WorkQueue, error) {
	c, err := connectToCluster(p)
	if err != nil {
		return cluster{}, nil, err
	}
	wq, err := c.getWorkQueue(ctx, arg)
	return c, wq, err
}

func (c cluster) get(ctx context.Context, name string, into client.Object) error {
	return c.client.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, into)
}

// getWorkQueue takes NAME or TYPE/NAME.
func (c cluster) getWorkQueue(ctx context.Context, arg string) (*v1alpha1.WorkQueue, error) {
	name, ok := parseName(arg, workQueueTypes)
	if !ok {
		return nil, fmt.Errorf("%q is not a WorkQueue: give NAME or wq/NAME", arg)
	}
	wq := &v1alpha1.WorkQueue{}
	if err := c.get(ctx, name, wq); err != nil {
		return nil, err
	}
	return wq, nil
}

// getBrokerSecret returns the data of the broker's Secret, with the CA of caRef added.
func (c cluster) getBrokerSecret(ctx context.Context, broker v1alpha1.Broker) (rabbitmq.SecretData, error) {
	var secret corev1.Secret
	if err := c.get(ctx, broker.SecretRef.Name, &secret); err != nil {
		return nil, err
	}
	data := rabbitmq.SecretData{}
	maps.Copy(data, secret.Data)
	if broker.CARef == nil {
		return data, nil
	}

	var ca corev1.Secret
	if err := c.get(ctx, broker.CARef.Name, &ca); err != nil {
		return nil, err
	}
	data, err := rabbitmq.WithCA(data, ca.Data)
	if err != nil {
		return nil, fmt.Errorf("the CA's Secret %q: %w", ca.Name, err)
	}
	return data, nil
}

// parseName takes NAME, or TYPE/NAME as kubectl get -o name prints it. It returns the name even if the
// type is not one of types.
func parseName(arg string, types []string) (name string, ok bool) {
	resource, name, hasType := strings.Cut(arg, "/")
	if !hasType {
		return arg, true
	}
	withoutGroup, _, _ := strings.Cut(strings.ToLower(resource), ".")
	return name, slices.Contains(types, withoutGroup)
}

// qualifiedName names a WorkQueue as kubectl does in its output.
func qualifiedName(wq *v1alpha1.WorkQueue) string {
	return "workqueue." + v1alpha1.GroupVersion.Group + "/" + wq.Name
}
