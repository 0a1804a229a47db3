//go:build integration

package main

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/test/broker"
)

func TestTheProducerSucceedsOnlyForStoredTasks(t *testing.T) {
	v := broker.New(t, broker.Options{}).NewVhost(t)
	v.Declare("tasks", nil)
	v.Declare("small", amqp.Table{"x-max-length": 3, "x-overflow": "reject-publish"})

	if err := run(v.URL(), "tasks", batchSize, []string{"a.", "b.."}); err != nil {
		t.Fatal(err)
	}
	d, _, err := v.Channel().Get("tasks", true)
	if err != nil || string(d.Body) != "a." || d.DeliveryMode != amqp.Persistent || d.MessageCount != 2*batchSize-1 {
		t.Errorf("got %q in mode %d with %d behind it; error: %v", d.Body, d.DeliveryMode, d.MessageCount, err)
	}
	for queue, want := range map[string]string{"missing": `no queue "missing"`, "small": "only 3 of 5", "": "-queue"} {
		if err := run(v.URL(), queue, 5, []string{"a"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("publishing to %q gave %v, want %q", queue, err, want)
		}
	}
}
