package rollout

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Helm puts these annotations on all that it installs.
const (
	helmReleaseName      = "meta.helm.sh/release-name"
	helmReleaseNamespace = "meta.helm.sh/release-namespace"
)

// undoCommand says how to go back to a revision, or to the one before if to is nil.
//
// What Helm has released must be undone with Helm. An undo by kubectl takes over the fields that it
// changes, and Helm's server-side apply then fails on them in every later upgrade.
func undoCommand(in Input, to *revision) string {
	wq := in.WorkQueue
	release := in.Annotations[helmReleaseName]
	namespace := cmp.Or(in.Annotations[helmReleaseNamespace], wq.Namespace)
	if isName(release) && isName(namespace) {
		// Helm numbers its revisions by itself, and its previous one is bad too if a pipeline has tried twice.
		return fmt.Sprintf("helm rollback %s REVISION -n %s, with the last good revision in helm history", release, namespace)
	}

	command := fmt.Sprintf("kubectl rollout undo deployment/%s -n %s", wq.Spec.Workers.TargetRef.Name, wq.Namespace)
	if to == nil {
		return command
	}
	return fmt.Sprintf("%s --to-revision=%d", command, to.number)
}

// isName keeps any other text of an annotation out of a command that users will paste.
func isName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }
