// Package health says whether a WorkQueue's work is flowing, and if not, why. It reads the pod
// tracker's state and the broker's counts, does no I/O and reads no clock.
//
// Most faults are something that has lasted too long, so a [Monitor] keeps a few timers. The checks
// themselves are pure functions of the present state and those timers.
//
//	flow.go         the condition Flowing: a list of checks, of which the first that finds a fault is shown
//	progress.go     the timers: when a job last finished, and since when pods hold messages
//	streak.go       the checks for jobs that keep going wrong, as in an outage
//	refusal.go      the checks for workers that the broker refuses, or that cannot reach it
//	replace.go      which pods to delete, so that new ones take their place
//	idle.go         how long a pod may take no work before it is replaced
//	settings.go     the condition WorkersConfigured: pods that do not follow the spec, and what can cut a job short
//	conformity.go   the condition ConsumersConform: consumers whose prefetch or ack mode differs
//	timeouts.go     how long is too long
package health
