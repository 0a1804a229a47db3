package plugin

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/failure"
)

func TestGroupsAreBounded(t *testing.T) {
	var g grouping
	check(g.setKey("header:id"))
	for id := range maxGroups + 5 {
		g.add(deadMessage{Message: failure.Read(&client.Delivery{Message: client.Message{Headers: amqp.Table{"id": int32(id)}}})})
	}
	if other := g.groups[groupKey{Other: true}]; len(g.groups) != maxGroups+1 || other.Count != 5 {
		t.Errorf("%d groups, and the others are %+v", len(g.groups), other)
	}
}
