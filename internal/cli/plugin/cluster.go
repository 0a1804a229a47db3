package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
)

// fieldManager must not be the operator's, whose fields a release removes.
const fieldManager = "kubectl-workqueue"

var workQueueTypes = []string{"wq", "workqueue", "workqueues"}

// A cluster is the API server and namespace that the flags and the kubeconfig lead to.
type cluster struct {
	client.Client
	namespace string
}

func (p *plugin) connect() (cluster, error) {
	config, err := p.flags.ToRESTConfig()
	if err != nil {
		return cluster{}, err
	}
	// The client library refuses a warning that holds a control character.
	config.WarningHandler = rest.NewWarningWriter(p.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	config.QPS = -1 // the API server does its own limiting
	namespace, _, err := p.flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return cluster{}, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme)); err != nil {
		return cluster{}, err
	}
	c, err := client.New(config, client.Options{Scheme: scheme, FieldOwner: fieldManager})
	return cluster{c, namespace}, err
}

// open connects, and reads the WorkQueue that an argument names.
func (p *plugin) open(ctx context.Context, arg string) (cluster, *v1alpha1.WorkQueue, error) {
	c, err := p.connect()
	if err != nil {
		return c, nil, err
	}
	wq, err := c.workQueue(ctx, arg)
	return c, wq, err
}

func (c cluster) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.namespace, Name: name}
}

func (c cluster) workQueue(ctx context.Context, arg string) (*v1alpha1.WorkQueue, error) {
	name, ok := nameOf(arg, workQueueTypes...)
	if !ok {
		return nil, fmt.Errorf("%q is not a WorkQueue: give NAME or wq/NAME", arg)
	}
	wq := &v1alpha1.WorkQueue{}
	return wq, c.Get(ctx, c.key(name), wq)
}

// nameOf takes NAME, or TYPE/NAME as kubectl get -o name prints it.
func nameOf(arg string, types ...string) (name string, ok bool) {
	resource, name, typed := strings.Cut(arg, "/")
	if !typed {
		return arg, true
	}
	resource, _, _ = strings.Cut(strings.ToLower(resource), ".")
	return name, slices.Contains(types, resource)
}

// reference names a WorkQueue as kubectl does.
func reference(wq *v1alpha1.WorkQueue) string {
	return "workqueue." + v1alpha1.GroupVersion.Group + "/" + wq.Name
}

// A selection is the WorkQueues of a command: those named, or else those that the flags match.
type selection struct {
	names         []string
	selector      string
	allNamespaces bool
}

func (s *selection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "Only the WorkQueues with these labels, such as team=media")
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
}

func (s selection) list(ctx context.Context, c cluster) ([]v1alpha1.WorkQueue, error) {
	var found v1alpha1.WorkQueueList
	if len(s.names) > 0 {
		if s.selector != "" || s.allNamespaces {
			return nil, errors.New("names cannot be combined with --selector or --all-namespaces")
		}
		for _, name := range s.names {
			wq, err := c.workQueue(ctx, name)
			if err != nil {
				return nil, err
			}
			found.Items = append(found.Items, *wq)
		}
		return found.Items, nil
	}
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	options := &client.ListOptions{LabelSelector: selector}
	if !s.allNamespaces {
		options.Namespace = c.namespace
	}
	err = c.List(ctx, &found, options)
	return found.Items, err
}

// nothingFound is in kubectl's words.
func (s selection) nothingFound(c cluster) string {
	if s.allNamespaces {
		return "No resources found"
	}
	return fmt.Sprintf("No resources found in %s namespace.", c.namespace)
}
