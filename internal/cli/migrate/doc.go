// Package migrate turns the objects of KEDA and of RabbitMQ's Messaging Topology Operator into
// WorkQueues. It is the logic of kubectl workqueue import, and does no I/O.
//
// # The steps
//
//  1. The files are parsed into an [input], a list of objects whose specs are still raw JSON (parse.go).
//  2. Each ScaledObject, ScaledJob and Queue becomes a [draft] of a WorkQueue (scaledobject.go,
//     scaledjob.go, queue.go). The first two share their triggers (scaler.go, trigger.go, cron.go).
//     A [resolver] follows a trigger's references through the input, to learn its [connection].
//  3. Drafts that are about the same queue are merged (merge.go), and the Bindings and Exchanges are
//     added to them (binding.go).
//  4. Each draft gets a name of its own, and the Secret with the broker's credentials (secret.go).
//  5. Each Deployment gets a [DeploymentEdit], which says how to point it at the sidecar (deployment.go).
//
// # Nothing is dropped in silence
//
// Input that cannot be read is an error. A setting that can be read but not carried over is a warning
// on the [object] that has it. Specs are decoded into structs that list only the fields which this
// package deals with, and every other field gets a warning, so one that KEDA adds later does too.
// To carry over a further field, add it to its struct and use it.
//
// # Passwords
//
// The input may hold passwords, and no result, warning or error does. The one exception is a password
// that a ScaledJob's pod template states outside the broker's URL, since that template is copied.
package migrate
