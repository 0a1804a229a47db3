//go:build integration

package plugin

import "testing"

func TestCommandsWaitWhileTheDeadQueueHasNoLeader(t *testing.T) {
	for line, result := range map[string]string{
		"dead tasks --group-by queue": "\n4 ",
		"redrive tasks --limit 9":     "moved 4 messages",
		"purge tasks --yes":           "removed 4 messages",
	} {
		t.Run(line, func(t *testing.T) {
			u := newUser(t)
			v := u.withDeadQueue()
			u.report("tasks", "declared: {broker: mq, vhost: v, queues: [a b, a b.dead]}")
			v.Publish("a b.dead", "1", "2", "3", "4")
			restart := v.StopLeader("a b.dead")

			command := u.run(line)
			command.awaits(`waiting, as queue "a b.dead" has no working leader`)
			restart()
			command.ends(exitOK, result)
		})
	}
}

func TestDeadAndPurgeGiveUpOnADeadQueueThatStaysWithoutALeader(t *testing.T) {
	u := newUser(t)
	v := u.withDeadQueue()
	u.report("tasks", "declared: {broker: mq, vhost: v, queues: [a b, a b.dead]}")
	v.Publish("a b.dead", "1", "2")
	restart := v.StopLeader("a b.dead")

	for _, line := range []string{"dead tasks", "purge tasks --yes"} {
		u.run(line+" --leader-timeout 1s").ends(exitFailed, "gave up after the --leader-timeout of 1s", "has no working leader")
	}
	restart()
	u.awaitStored(v, "a b.dead", 2)
}

func TestWithoutTheManagementAPIAnEmptyQuorumQueueComesWithAWarning(t *testing.T) {
	u := newUser(t)
	u.withDeadQueue()
	u.report("tasks", "declared: {broker: mq, vhost: v, queues: [a b, a b.dead]}")
	u.run("purge tasks --yes --management-url http://"+u.deadEnd()).
		ends(exitOK, `Queue "a b.dead" reads as empty, as a quorum queue without a leader also does`, "No dead messages")
}
