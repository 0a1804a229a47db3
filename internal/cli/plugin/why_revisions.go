package plugin

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
)

// printRevisions prints nothing for a lone revision without the guard, which the summary describes.
func printRevisions(w io.Writer, revisions []v1alpha1.RevisionStatus) {
	if len(revisions) == 0 || len(revisions) == 1 && revisions[0].Verdict == "" {
		return
	}
	rows := [][]string{{"REVISION", "PODS", "LATEST JOBS", "FAILED"}}
	for _, r := range revisions {
		rows = append(rows, []string{fmt.Sprint(r.Revision), fmt.Sprint(r.Pods), fmt.Sprint(r.Jobs), formatPercent(r.FailurePercent)})
	}
	if slices.ContainsFunc(revisions, func(r v1alpha1.RevisionStatus) bool { return r.Verdict != "" }) {
		rows[0] = append(rows[0], "GUARD")
		for i, r := range revisions {
			rows[i+1] = append(rows[i+1], describeVerdict(r.Verdict, i == 0))
		}
	}
	say(w, "")
	printTable(w, rows)
	if newest := revisions[0]; newest.Message != "" {
		say(w, "Revision %d: %s", newest.Revision, newest.Message)
	}
}

func describeVerdict(verdict v1alpha1.Verdict, isNewest bool) string {
	if verdict == v1alpha1.VerdictJudging && !isNewest {
		return "superseded" // A later release came before its verdict, and only the newest is judged.
	}
	return cmp.Or(strings.ToLower(string(verdict)), "-")
}
