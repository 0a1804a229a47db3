// Package topology works out the queues, bindings and policies that WorkQueues need. It does no I/O:
// package declarer reads the broker, calls this package, and carries out the answer.
//
// A [DesiredQueue] is what a spec asks for, and a [Vhost] is what the broker has. [NewPlan] compares
// the two. The [Plan] lists the missing steps in an order that loses no message, and explains what
// cannot be as the spec says.
//
// # Settings are policies
//
// A queue's arguments cannot be changed, and every client that declares the queue has to repeat them.
// So the settings of a work queue are a policy (definition.go). RabbitMQ applies only one policy to a
// queue, so the operator's policy copies the one that it displaces. Queues with equal settings share
// policies, as [Sharing] explains.
//
// # Failed messages
//
// Every work queue dead-letters to one headers exchange. A binding, called the failure route, leads
// from there to one of the work queue's auxiliary queues (auxiliary.go):
//
//	without retries:  work ──▶ exchange ──▶ work.dead
//
//	with retries:     work ──▶ exchange ──▶ work.failed ──▶ work.retry.DELAY ──expires──▶ work
//	                                                    └─▶ work.dead
//
// The operator itself moves messages out of work.failed.
//
// # Checks
//
// Other people's policies and arguments can undo all this. hazard.go names the settings that can drop
// messages, and [DroppedFailures] goes by what the broker says is in force after the plan has been
// carried out.
package topology
