// Package rollout counts how jobs end for each revision of a Deployment, and is the rollout guard. It does
// no I/O and reads no clock.
//
// # Without the guard
//
// A [Tracker] keeps each revision's latest outcomes. If the newest revision has been failing from its start
// and an earlier one was not, it says so. That is only a hint, since the two may have run at different times.
//
// # With the guard
//
// The pods of a new revision are canaries. Their sidecars keep them unready, so Kubernetes holds the rollout,
// and a judge compares them with the old pods (judge.go). It works in rounds:
//
//  1. The canaries together may fail failuresPerRound jobs. Their sidecars enforce that (allowances.go).
//  2. After a failure, the judge samples how the old pods do on messages that they take afterwards (sample.go).
//  3. Both results are added to the evidence, and the canaries may fail as many again.
//
// So the two revisions take turns. An outage, or a run of bad messages, fails both or makes only one round
// look bad, and a poison message has only so many retries. A revision is halted only if it failed more often than
// one message can, did worse in several rounds, and did so by more than chance explains (outcomes.go).
package rollout
