package controllers

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"workqueue.dev/operator/api/v1alpha1"
)

var (
	revisionFailuresMetric = describe("revision_failure_ratio", "The share of a revision's latest jobs that failed, crashed or timed out.", "revision")
	haltedMetric           = describe("rollout_halted", "1 while the rollout guard has halted the Deployment's latest revision.")
)

// ofRevisions has a series for each entry of status.revisions, which bounds their number.
func (s series) ofRevisions(status *v1alpha1.WorkQueueStatus) {
	for i, r := range status.Revisions {
		// Two may have the same number for a moment, when a Deployment has been made anew. That would fail the whole scrape.
		isRepeated := slices.ContainsFunc(status.Revisions[:i], func(other v1alpha1.RevisionStatus) bool { return other.Revision == r.Revision })
		if r.FailurePercent != nil && !isRepeated {
			s.add(revisionFailuresMetric, prometheus.GaugeValue, float64(*r.FailurePercent)/100, strconv.FormatInt(r.Revision, 10))
		}
	}
	if len(status.Revisions) > 0 {
		s.addFlag(haltedMetric, status.IsRolloutHalted())
	}
}
