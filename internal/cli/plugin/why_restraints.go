package plugin

import (
	"slices"

	"workqueue.dev/operator/api/v1alpha1"
)

// A restraintText says what a restraint means. The label stands beside each such pod, and the
// explanation is given once for all of them. It is "" where the spec or a condition says it all.
type restraintText struct {
	label       string
	explanation string
}

var restraints = map[v1alpha1.PodRestraint]restraintText{
	v1alpha1.RestraintCautious: {
		label: "one job at a time",
		explanation: "The worker crashed, so the messages that it held now run alone, to find out whether one of them is a poison message. " +
			"That ends by itself, and meanwhile such a pod counts as one slot.",
	},
	v1alpha1.RestraintBackoff: {
		label: "backing off",
		explanation: "Every job goes wrong there, as in an outage, so one message is tried now and then. " +
			"No retry is used up, and the first job that succeeds ends it.",
	},
	v1alpha1.RestraintLostJobs: {
		label: "may run jobs whose connection was lost",
		explanation: "The messages of those jobs have gone back to the queue, but the worker may still be running them. " +
			"A scale-down spares the pod, and a drain waits for them. " +
			"Once the worker has reconnected, that lasts for twice its longest job, and at least a minute.",
	},
	v1alpha1.RestraintTimedOut:  {label: "a job has timed out"},
	v1alpha1.RestraintBreaker:   {label: "breaker open"},
	v1alpha1.RestraintExhausted: {label: "has taken its jobsPerPod"},
	v1alpha1.RestraintCanary:    {label: "held by the rollout guard"},
}

// explainRestraints has a finding for each kind of restraint that no condition explains.
func explainRestraints(pods []v1alpha1.PodStatus) []finding {
	var findings []finding
	var explained []v1alpha1.PodRestraint
	var suspects int64
	for _, pod := range pods {
		suspects += pod.Suspects
		text := restraints[pod.Restraint]
		if text.explanation != "" && !slices.Contains(explained, pod.Restraint) {
			explained = append(explained, pod.Restraint)
			findings = append(findings, finding{title: "Pod " + pod.Name + ": " + text.label + ".", advice: text.explanation})
		}
	}
	if suspects > 0 {
		findings = append(findings, finding{
			title: "The sidecars hold back " + plural(suspects, "suspect message") + ".",
			advice: "Such a message has gone wrong more than once, so others pass it. " +
				"It is tried again, and fails only if it keeps going wrong while others succeed.",
		})
	}
	return findings
}
