package plugin

import (
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
	"workqueue.dev/operator/internal/sidecar/handler/outcome"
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

func TestAFailureIsCalledPermanentIfTheSidecarSkipsItsRetries(t *testing.T) {
	var outcomes []outcome.Outcome
	for code := 1; code < 600; code++ {
		outcomes = append(outcomes, outcome.OfStatus(code, "the service answered 422", 0), outcome.OfExit(code, ""), outcome.OfExit(code, "why"))
	}
	for _, o := range outcomes {
		description := describeFailure(rejectedWith(o.Explanation.Text, "a").Failure)
		isPermanent := o.Explanation.Kind == flowcontrol.FailedForGood
		if strings.Contains(description, "skips any retries") != isPermanent {
			t.Errorf("%q is described as %q", o.Explanation.Text, description)
		}
	}
}

func TestTextIsNeverCutInsideACharacter(t *testing.T) {
	for _, character := range []string{"é", "あ", "😀"} {
		for padding := range len(character) {
			text := strings.Repeat("x", padding) + strings.Repeat(character, maxBodyShown)
			message := client.Message{Body: []byte(text[:maxBodyShown]), Headers: amqp.Table{"h": text}}
			messages := []deadMessage{{Message: failure.Read(&client.Delivery{Message: message, Size: len(text)})}}

			var listing, line strings.Builder
			printDeadMessages(&listing, messages, false, time.Now())
			if strings.Count(listing.String(), character+"...\n") != 2 {
				t.Errorf("%s after %d bytes: the header or the body does not end in a whole character", character, padding)
			}
			check(writeDeadMessagesAsJSON(&line, messages))
			if !strings.Contains(line.String(), `"body":`) || !strings.HasSuffix(line.String(), character+"\"}\n") {
				t.Errorf("%s after %d bytes: the JSON has no body that ends in a whole character", character, padding)
			}
		}
	}
}

func TestALongJobWithoutAnIDIsNotNamedNone(t *testing.T) {
	if got := jobAsSubject(podJob{}); got != "A job" {
		t.Errorf("got %q", got)
	}
}
