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

// completionLimit keeps a shell from hanging on a cluster that does not answer.
const completionLimit = 5 * time.Second

func (p *plugin) completeNames(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
	names := p.namesOf(cmd.Context(), v1alpha1.GroupVersion.WithKind("WorkQueueList"))
	return matching(slices.DeleteFunc(names, func(name string) bool { return slices.Contains(given, name) }), prefix)
}

func (p *plugin) completeOneName(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(given) > 0 {
		return matching(nil, prefix)
	}
	return p.completeNames(cmd, given, prefix)
}

func (p *plugin) completeNamespaces(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return matching(p.namesOf(cmd.Context(), corev1.SchemeGroupVersion.WithKind("NamespaceList")), prefix)
}

func (p *plugin) completeContexts(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	config, _ := p.flags.ToRawKubeConfigLoader().RawConfig()
	return matching(slices.Sorted(maps.Keys(config.Contexts)), prefix)
}

// namesOf gives none on an error, which a completion has no place to show.
func (p *plugin) namesOf(ctx context.Context, kind schema.GroupVersionKind) (names []string) {
	*p.flags.Timeout = completionLimit.String()
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	if c, err := p.connect(); err == nil && c.List(ctx, list, client.InNamespace(c.namespace)) == nil {
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
	}
	return names
}

func matching(names []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
}
