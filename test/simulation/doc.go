// Package simulation runs the product's real decisions against a simulated world, in virtual time, and
// checks the product's promises. A seed decides everything, so the same seed always gives the same run.
//
// # What is real
//
// Each pod's sidecar is the real flow control, which is fed AMQP frames (sidecar.go, handler.go). The
// operator is the real pod tracker, health checks, autoscaler and rate allocator (operator.go, manager.go).
//
// # What is a model
//
//	queue.go, broker.go        RabbitMQ's queues, and its connections and channels
//	poller.go                  the counts that the operator reads, each as stale as the real one
//	deployment.go, kubelet.go  rollouts, the ReplicaSet's removal order, restarts and termination
//	worker.go, client.go       a worker with an AMQP client
//	target.go                  the web service or the command behind a handler
//	job.go                     what a job does, whoever runs it
//	database.go                a dependency that serves only so many jobs at once
//
// # One run
//
// A seed picks a scenario (scenario.go, generate.go, settings.go, faults.go). The world plays it (world.go),
// and knows the truth that the product has to guess: which messages are poison, and which jobs run.
// The judge (judge.go) holds the product to its promises (promises.go) by that truth, and limits.go says
// how long it may take. Where no rules could keep a promise for some kind of worker, waivers.go says so.
//
// To see one run in full:
//
//	go test ./test/simulation -run Promises -seed 17 -v
package simulation
