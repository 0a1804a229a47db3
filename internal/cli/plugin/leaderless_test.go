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

func TestWithoutTheManagementAPIAnEmptyQuorumQueueComesWithAWarning(t *testing.T) {
	u := newUser(t)
	u.withDeadQueue()
	u.report("tasks", "declared: {broker: mq, vhost: v, queues: [a b, a b.dead]}")
	u.run("purge tasks --yes --management-url http://"+u.deadEnd()).
		ends(exitOK, `Queue "a b.dead" reads as empty, as a quorum queue without a leader also does`, "No dead messages")
}
