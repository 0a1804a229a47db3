// Package poller polls a vhost for the counts of its queues, and holds the latest answers. A reconciler
// says what it needs with [Poller.Watch] and reads it with [Poller.Observe]. Neither waits for the broker.
//
// # Three sources
//
//   - A probe is a passive declare of one queue, several times a second. It has the only fresh count of
//     ready messages, but a quorum queue without a leader answers it with 0.
//   - The totals are one listing of all queues by the management API, every few seconds. They have the
//     only count of unacked messages, and can be some seconds old.
//   - The activity is the acks of each queue and the consumers' channels. It is listed only while some
//     WorkQueue has pods.
//
// A count that is unknown is left out, and never given as 0, since 0 lets the autoscaler remove pods.
//
// # Two pollers
//
//	VhostPoller          lists the totals and the activity once for all users of the vhost
//	└─ Poller            one user: probes its own queues, and checks its access
//	   ├─ watcher        one WorkQueue's Interest
//	   │  └─ pattern     the queues that match one of its patterns, counted from the totals alone
//	   └─ queue          the last probe and the last totals of a queue that is watched by name
//
// So a listing costs the same however many users there are, and a slow one never delays a probe. A
// Poller is shown the shared listings only while the broker says that its own user may see them.
//
// The VhostPoller's mutex guards all of this. It is never held during a request.
package poller
