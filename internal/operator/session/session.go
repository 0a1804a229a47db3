// Package session runs the broker I/O of all WorkQueues in the background, so that no reconciler
// waits for a broker and a hung one delays only its own WorkQueues.
//
// A reconciler calls [Hub.Join] with the endpoint from its Secret. It then tells the parts of the
// [Session] what it needs, and reads what they last found. They call the hub's notify function when
// there is news, which starts another reconcile.
//
// The hub shares each thing as widely as is safe, and ends it when its last user has left:
//
//	for each broker address        the budget for probes
//	for each vhost                 the declarer, and the poller that makes the listings
//	for each endpoint              a Session: the client, a poller and the Movers
//	for each workers' endpoint     a check of its credentials
//
// An endpoint includes its credentials, so WorkQueues with different users share no connection.
package session

import (
	"context"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/declarer"
	"workqueue.dev/operator/internal/operator/poller"
)

// Key names a WorkQueue.
type Key = types.NamespacedName

// A Session serves the WorkQueues of one endpoint over at most three AMQP connections.
type Session struct {
	Endpoint rabbitmq.Endpoint
	Client   *rabbitmq.Client
	Poller   *poller.Poller
	// Declarer is shared with the vhost's other sessions.
	Declarer *declarer.Declarer
	Movers   *Movers

	vhost       *vhost
	probeBudget *rate.Limiter
	workQueues  int
	stop        context.CancelFunc
}

// A vhost holds what the sessions share that reach one vhost through one management API.
type vhost struct {
	poller   *poller.VhostPoller
	declarer *declarer.Declarer
	sessions int
	stop     context.CancelFunc
}
