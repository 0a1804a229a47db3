package plugin

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
)

// completionTimeout keeps a shell from hanging on a cluster that does not answer.
const completionTimeout = 5 * time.Second

// completeWorkQueues offers the WorkQueues that are not on the command line yet.
func completeWorkQueues(p *plugin) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		names := listNames(cmd.Context(), p, v1alpha1.GroupVersion.WithKind("WorkQueueList"))
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) })
		return withPrefix(names, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeOneWorkQueue offers WorkQueues for the first argument only.
func completeOneWorkQueue(p *plugin) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeWorkQueues(p)(cmd, args, prefix)
	}
}

func completeNamespaces(p *plugin) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		names := listNames(cmd.Context(), p, corev1.SchemeGroupVersion.WithKind("NamespaceList"))
		return withPrefix(names, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}

func completeContexts(p *plugin) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		config, _ := p.kubeFlags.ToRawKubeConfigLoader().RawConfig()
		names := slices.Sorted(maps.Keys(config.Contexts))
		return withPrefix(names, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}

// listNames returns no names after an error, because a completion has no place to show one.
func listNames(ctx context.Context, p *plugin, listKind schema.GroupVersionKind) []string {
	*p.kubeFlags.Timeout = completionTimeout.String()
	c, err := connectToCluster(p)
	if err != nil {
		return nil
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(listKind)
	if err := c.client.List(ctx, list, client.InNamespace(c.namespace)); err != nil {
		return nil
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}

func withPrefix(names []string, prefix string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}
