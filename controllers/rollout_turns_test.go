package controllers

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/workload"
)

var verdictsThatHold = map[v1alpha1.Verdict]bool{
	v1alpha1.VerdictJudging: true,
	v1alpha1.VerdictHalted:  true,
	v1alpha1.VerdictPassed:  false,
}

func TestANewSidecarWaitsWhileTheGuardHoldsARollout(t *testing.T) {
	for verdict, holds := range verdictsThatHold {
		for _, replicas := range []int32{0, 1} {
			p, f, api := newStubbedPass()
			f.target.rollout.Revisions = []v1alpha1.RevisionStatus{{Verdict: verdict}}
			d := f.target.deployment
			d.Spec.Replicas = &replicas
			d.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: workload.SidecarName, Image: "old"}}

			applied, err := p.applyTemplate(t.Context(), f.target, appliedSettings{deployment: d}, &configurer{})
			waits := api.deploymentWrites == 0
			namesGuard := strings.Contains(applied.oldSidecar.Message, "rollout guard")
			if waits != holds || namesGuard != holds {
				t.Errorf("%s at %d replicas: %d writes (%v), and the message %q", verdict, replicas, api.deploymentWrites, err, applied.oldSidecar.Message)
			}
		}
	}
}

func TestARestartForNewCredentialsWaitsWhileTheGuardHoldsARollout(t *testing.T) {
	for verdict, holds := range verdictsThatHold {
		p, f, _ := newStubbedPass()
		f.target.rollout.Revisions = []v1alpha1.RevisionStatus{{Verdict: verdict}}
		f.counts.unacked = new(int64(0))
		why := p.whyNotRestart(f, true)
		if waits := why != ""; waits != holds || strings.Contains(why, "rollout guard") != holds {
			t.Errorf("%s: got %q", verdict, why)
		}
	}
}
