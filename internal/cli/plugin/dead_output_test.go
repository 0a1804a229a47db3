package plugin

import (
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/broker/failure"
)

func rejectedWith(text, pod string) deadMessage {
	headers := amqp.Table{origin.HeaderReason: "rejected", origin.HeaderError: text, origin.HeaderPod: pod}
	return deadMessage{Message: failure.Read(&client.Delivery{Message: client.Message{Headers: headers}})}
}

func TestALongTracebackKeepsItsLastLine(t *testing.T) {
	frames := strings.Repeat("  File \"job.py\", line 1, in run\n", 50)
	m := rejectedWith("the command exited with 1: Traceback:\n"+frames+"KeyError: 'é'", "a")
	var g grouping
	check(g.setKey("error"))
	g.add(m)

	var table, listing strings.Builder
	g.printTable(&table, time.Now())
	printDeadMessages(&listing, []deadMessage{m}, false, time.Now())
	for _, out := range []string{table.String(), listing.String()} {
		if !strings.Contains(out, "exited with 1") || !strings.Contains(out, "KeyError: 'é'\n") {
			t.Errorf("got\n%s", out)
		}
	}
	if table.Len() > 2*maxCellRunes || strings.Contains(table.String(), `\n`) {
		t.Errorf("got\n%s", &table)
	}
}

func TestAWorkerIsSaidToHaveRejectedAMessageOnlyIfThatIsKnown(t *testing.T) {
	for want, m := range map[string]deadMessage{
		": a worker rejected it\n":                      rejectedWith("", "a"),
		": its job failed\n":                            rejectedWith("HTTP 500", "a"),
		": its job failed, and no cause was recorded\n": rejectedWith("", ""),
	} {
		var out strings.Builder
		printDeadMessages(&out, []deadMessage{m}, false, time.Now())
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in\n%s", want, &out)
		}
	}
}

func TestALongJobWithoutAnIDIsNotNamedNone(t *testing.T) {
	if got := jobAsSubject(podJob{}); got != "A job" {
		t.Errorf("got %q", got)
	}
}
