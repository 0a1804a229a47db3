//go:build integration

package plugin

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

func TestAMissingDeadLetterQueueIsExplainedByWhatIsKnown(t *testing.T) {
	const onlyWorkQueue = "observedGeneration: 1, declared: {broker: mq, vhost: v, queues: [tasks]}, "
	isDeclared := condition(v1alpha1.ConditionQueueDeclared, metav1.ConditionTrue, v1alpha1.ReasonDeclared, "")
	isRefused := condition(v1alpha1.ConditionQueueDeclared, metav1.ConditionFalse, v1alpha1.ReasonDeclareRefused, "Too many queues.")
	isUnreachable := condition(v1alpha1.ConditionBrokerReachable, metav1.ConditionFalse, v1alpha1.ReasonBrokerUnreachable, "No such host.")
	for name, c := range map[string]struct{ spec, status, want string }{
		"unreachable":  {"", "conditions: [" + isUnreachable + "]", "may have one.\nBrokerReachable is False: BrokerUnreachable. No such host."},
		"refused":      {"", onlyWorkQueue + "conditions: [" + isRefused + "]", "DeclareRefused. Too many queues."},
		"discard":      {"failures: {action: Discard}", onlyWorkQueue + "conditions: [" + isDeclared + "]", "because spec.failures.action is Discard"},
		"own exchange": {"", onlyWorkQueue + "conditions: [" + isDeclared + "]", "because its failures go to a dead-letter exchange of your own"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.create("tasks", c.spec)
			u.report("tasks", "%s", c.status)
			for _, line := range []string{"dead tasks", "purge tasks --queue tasks", "redrive tasks --limit 1"} {
				u.run(line).ends(exitFailed, c.want)
			}
		})
	}
}

func TestARedriveWithNoDeadLetterQueueFailsUnlessItFindsMessages(t *testing.T) {
	u := newUser(t)
	u.create("tasks", "failures: {action: Discard}")
	u.report("tasks", "declared: {broker: mq, vhost: v, queues: [tasks]}")
	redriveFinding := func(messages int) *command {
		redrive := u.run("redrive tasks")
		redrive.awaits("waiting for the operator")
		u.report("tasks", "redrive: {request: %q, startTime: %[2]s, completionTime: %[2]s, total: %[3]d, moved: %[3]d}",
			u.get("tasks").Annotations[v1alpha1.RedriveAnnotation], someTime, messages)
		return redrive
	}
	redriveFinding(0).ends(exitFailed, "nothing was moved", "Discard")
	redriveFinding(2).ends(exitOK, "moved 2 of 2")
	u.run("redrive tasks --wait=false").ends(exitOK, "There may be nothing to move", "Discard")
}

func TestCommandsSayThatMessagesAreHeld(t *testing.T) {
	u := newUser(t)
	v := u.withDeadQueue()
	u.report("tasks", declared)
	v.Publish("a b.dead", "1", "2")
	holder := v.Channel()
	for range 2 {
		_, _, err := holder.Get("a b.dead", false)
		u.ok(err)
	}
	const held = `Queue "a b.dead" had 2 messages held unacked`
	// A quorum queue's totals follow within a few seconds.
	await.Until(t, timeout, func() error {
		dead := u.run("dead tasks")
		dead.ends(exitOK)
		return dead.shows("can be read just now", held)
	})
	for _, line := range []string{"dead tasks -o json", "purge tasks --yes", "redrive tasks --limit 1"} {
		u.run(line).ends(exitOK, held)
	}

	u.report("tasks", "redrive: {request: r, startTime: %s, total: 2, moved: 0}", someTime)
	u.run("dead tasks --management-url http://"+u.deadEnd()).ends(exitOK, "can be read just now", "The operator is redriving")
}

func TestALimitNamesTheQueuesThatItKeptACommandFrom(t *testing.T) {
	u := newUser(t)
	u.badDay()
	const notReached = `was reached before ["low.dead"]`
	u.run("dead tasks --limit 2").ends(exitOK, "the first 2 of 5", notReached)
	for _, line := range []string{"dead tasks --group-by queue", "redrive tasks", "purge tasks --yes"} {
		u.run(line+" --limit 1").ends(exitOK, notReached)
	}
}

func TestARepeatedFlagIsHonouredOrRefused(t *testing.T) {
	u := newUser(t)
	u.badDay()
	out := u.run("dead tasks -o json --since 4h --since 1h").ends(exitOK)
	if got := strings.Count(out, "\n"); got != 3 {
		t.Errorf("got %d messages, want the 3 of the last four hours:\n%s", got, out)
	}
	for _, line := range []string{
		"purge tasks --yes --limit 1 --limit 2",
		"purge tasks --yes --save /missing/a --save /missing/b",
		"redrive tasks --rate 1 --rate 9",
		"dead tasks --group-by pod --group-by error",
		"publish tasks x --queue a --queue b",
		"pause -l a=1 -l b=2",
	} {
		u.run(line).ends(exitFailed, "give this flag only once")
	}
	u.run("purge tasks --yes --queue typo --queue low").ends(exitFailed, `declares no queue "typo"`)
	u.start(nil, "purge", "tasks", "--yes", "--queue", "a b", "--queue", "low", "--queue", "low.dead").ends(exitOK, "removed 5 messages")
}
