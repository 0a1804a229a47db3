package plugin

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
)

// operatorsTimeout keeps a slow API server from holding up a command that can do without the answer.
const operatorsTimeout = 5 * time.Second

// operatorLabels are on the operator's Deployment, from both the chart and the kustomization.
var operatorLabels = client.MatchingLabels{"app.kubernetes.io/name": "workqueue-operator"}

// listOperators returns the operator's Deployments, of which there can be one for each namespace. It
// returns none if they cannot be read, since no command needs the right to see them.
//
// The status of an idle WorkQueue is never written, so its age does not show whether the operator runs.
func listOperators(ctx context.Context, c cluster) []appsv1.Deployment {
	ctx, cancel := context.WithTimeout(ctx, operatorsTimeout)
	defer cancel()
	var found appsv1.DeploymentList
	if err := c.client.List(ctx, &found, operatorLabels); err != nil {
		return nil
	}
	return found.Items
}

// findStoppedOperators has a finding for each operator that leaves one of the WorkQueues unattended.
func findStoppedOperators(operators []appsv1.Deployment, workQueues ...v1alpha1.WorkQueue) []finding {
	var findings []finding
	for _, wq := range workQueues {
		stopped := stoppedOperatorOf(operators, wq.Namespace)
		if stopped == nil {
			continue
		}
		f := finding{
			title: "The operator has no ready pod, so the status may be out of date, and scaling, retries and any change have to wait.",
			advice: fmt.Sprintf("Check it with: kubectl describe deployment %s -n %s, and kubectl get pods -n %[2]s",
				stopped.Name, stopped.Namespace),
		}
		if !slices.Contains(findings, f) {
			findings = append(findings, f)
		}
	}
	return findings
}

func warnOfStoppedOperators(w io.Writer, operators []appsv1.Deployment, workQueues []v1alpha1.WorkQueue) {
	for _, f := range findStoppedOperators(operators, workQueues...) {
		say(w, "Warning: %s", f.title)
		say(w, "%s", f.advice)
	}
}

// stoppedOperatorOf returns nil if an operator of the namespace is ready. It also does so if there is
// none, because the operator may run outside the cluster.
func stoppedOperatorOf(operators []appsv1.Deployment, namespace string) *appsv1.Deployment {
	var stopped *appsv1.Deployment
	for i := range operators {
		operator := &operators[i]
		if watched := watchedNamespace(operator); watched != "" && watched != namespace {
			continue
		}
		if operator.Status.ReadyReplicas > 0 {
			return nil
		}
		stopped = operator
	}
	return stopped
}

// watchedNamespace returns "" for an operator that watches all namespaces.
func watchedNamespace(operator *appsv1.Deployment) string {
	for _, container := range operator.Spec.Template.Spec.Containers {
		for _, arg := range container.Args {
			if namespace, found := strings.CutPrefix(arg, "--namespace="); found {
				return namespace
			}
		}
	}
	return ""
}
