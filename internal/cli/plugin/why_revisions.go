package plugin

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
)

// printRevisions prints nothing for a lone revision without the guard, which the summary describes.
func printRevisions(w io.Writer, revisions []v1alpha1.RevisionStatus) {
	if len(revisions) == 0 || len(revisions) == 1 && revisions[0].Verdict == "" {
		return
	}
	rows := [][]string{{"REVISION", "PODS", "LATEST JOBS", "FAILED", "GUARD"}}
	for _, r := range revisions {
		verdict := cmp.Or(strings.ToLower(string(r.Verdict)), "-")
		rows = append(rows, []string{fmt.Sprint(r.Revision), fmt.Sprint(r.Pods), fmt.Sprint(r.Jobs), formatPercent(r.FailurePercent), verdict})
	}
	say(w, "")
	printTable(w, rows)
	if newest := revisions[0]; newest.Message != "" {
		say(w, "Revision %d: %s", newest.Revision, newest.Message)
	}
}
