package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
)

// A selection is the WorkQueues of a command: those that are named, or else those that the flags match.
// The zero value is all those of the namespace.
type selection struct {
	names         []string
	selector      string
	allNamespaces bool
}

func (s *selection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "Only the WorkQueues with these labels, such as team=media")
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	refuseRepeats(cmd, "selector")
}

func (s *selection) list(ctx context.Context, c cluster) ([]v1alpha1.WorkQueue, error) {
	if len(s.names) > 0 {
		return s.getNamed(ctx, c)
	}
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	options := &client.ListOptions{LabelSelector: selector}
	if !s.allNamespaces {
		options.Namespace = c.namespace
	}
	var found v1alpha1.WorkQueueList
	err = c.client.List(ctx, &found, options)
	return found.Items, err
}

func (s *selection) getNamed(ctx context.Context, c cluster) ([]v1alpha1.WorkQueue, error) {
	if s.selector != "" || s.allNamespaces {
		return nil, errors.New("names cannot be combined with --selector or --all-namespaces")
	}
	var found []v1alpha1.WorkQueue
	for _, name := range s.names {
		wq, err := c.getWorkQueue(ctx, name)
		if err != nil {
			return nil, err
		}
		found = append(found, *wq)
	}
	return found, nil
}

// nothingFound is kubectl's message for an empty list.
func (s *selection) nothingFound(c cluster) string {
	if s.allNamespaces {
		return "No resources found"
	}
	return fmt.Sprintf("No resources found in %s namespace.", c.namespace)
}
