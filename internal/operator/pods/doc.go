// Package pods keeps one state for each worker pod, joined from all that is known about it. It does
// no I/O and reads no clock.
//
// # The three sources
//
//   - Kubernetes says which pods exist, and whether they are ready. Package workload reads that into a [Pod].
//   - A pod's sidecar sends reports, which are exact and fresh. Package reports has range-checked them.
//   - The broker lists its consumers, some seconds late. [MatchChannels] makes a [BrokerView] of them.
//
// # The tracker
//
// [Tracker.Observe] takes the three sources and returns a [State], which is all that the health checks
// and the autoscaler know about the pods. It does three things.
//
// It decides whom to believe. A report describes only the work that passes through the sidecar, and a
// worker can dial the broker itself. So a pod is judged from its report only when some pod of the same
// template has been seen to work through its sidecar, and this one does not bypass it now. Every
// other pod is judged from the broker's view.
//
// It turns counters into deltas. A report's counters grow for as long as its sidecar runs. The tracker
// subtracts the pod's previous report, and adds the differences up in one [QueueDelta] for each queue.
//
// It sums up how jobs have lately ended, and says whether they are failing (outcomes.go).
package pods
