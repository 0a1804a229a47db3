package plugin

import (
	"strings"
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestOnlyTheNewestRevisionIsShownAsBeingJudged(t *testing.T) {
	var out strings.Builder
	printRevisions(&out, []v1alpha1.RevisionStatus{{Revision: 3, Verdict: v1alpha1.VerdictJudging}, {Revision: 2, Verdict: v1alpha1.VerdictJudging}})
	if got := out.String(); strings.Count(got, "judging") != 1 || !strings.HasSuffix(got, "superseded\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestWithoutTheGuardRevisionsHaveNoColumnForIt(t *testing.T) {
	var out strings.Builder
	printRevisions(&out, []v1alpha1.RevisionStatus{{Revision: 3}, {Revision: 2}})
	if got := out.String(); !strings.Contains(got, "FAILED\n") {
		t.Errorf("got\n%s", got)
	}
}
