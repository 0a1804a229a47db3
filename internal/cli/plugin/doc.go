// Package plugin is the commands of kubectl workqueue. [Run] is its only entry point.
//
// Each command has a file of its name, with a struct that holds its flags, a function that builds its
// cobra.Command, and a run method. Suspend, resume, pause and unpause are all in toggle.go. To add a
// command, write such a file and list its function in [commands].
//
// The commands build on these parts:
//
//   - A [cluster] is the API server and the namespace. Top, why, the toggles and a plain redrive need
//     nothing else: they read a WorkQueue's status or patch it, and the operator does the work.
//     Top and why also look whether the operator runs, if the user may see that (operator.go).
//   - A [brokerConn] is a connection to a WorkQueue's vhost. Its address and credentials come from the
//     WorkQueue's Secret, and [brokerFlags] override them. If the address is that of a Service
//     which cannot be reached from here, a [brokerDialer] forwards to it through the API server.
//   - A [sidecarReader] reads the job records of a WorkQueue's pods through the API server, for jobs,
//     record and why. A [jobFollower] goes on doing so while pods come and go.
//   - A [dlqSession] is dead, purge or a selective redrive at work on a WorkQueue's dead-letter queues.
//     It finds those queues, checks that reading them is safe, and scans them with package deadletter.
//
// Import and simulate contact nothing. Their logic is in packages migrate and simulate.
//
// Results go to standard output, and progress and warnings to standard error. Text from the cluster or
// the broker can hold terminal escapes, so it is printed only through the functions in output.go.
package plugin
