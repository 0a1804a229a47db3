// Package declarer keeps one vhost as its WorkQueues desire it: their queues, bindings and policies.
//
// A reconciler calls [Declarer.Submit], which never waits. It stores the request and gives the last
// [Result]. The declarer's own goroutine serves all requests together, in passes, so that a pass costs
// a few listings however many WorkQueues there are, and writes each shared policy once. A pass runs
// when a request changes, and regularly, to repair what others have changed.
//
// # A pass
//
//	pass            the steps, in the order that loses no message (see pass.runSteps)
//	├─ user         one set of credentials, with its AMQP connection
//	└─ task         one WorkQueue's request, and the problems that it meets
//	   └─ queueTask one of its work queues, with the plan from package topology
//
// The WorkQueues of a vhost can have different users. One of them, the reader, makes the listings for
// all. Every change is made as the user of the WorkQueue that it is for, and a task is shown only what
// its own user may see. So a WorkQueue gains no rights from another, and a user that the broker
// refuses fails only its own tasks.
//
// A pass starts from the broker's listings and from what each status records. It can therefore stop at
// any point, and the next one goes on from there.
package declarer
