package plugin

import (
	"context"
	"fmt"
	"net"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/rabbitmq"
)

// A brokerConn is an open connection to a WorkQueue's vhost.
type brokerConn struct {
	amqp *client.Conn
	// management may be out of reach, since a port-forward often has the AMQP port alone.
	management *rabbitmq.Client
}

// connectToBroker names the connection after the command, so that the broker's administrator can tell what it is.
func connectToBroker(ctx context.Context, c cluster, wq *v1alpha1.WorkQueue, flags brokerFlags, command string) (brokerConn, error) {
	endpoint, err := flags.endpoint(ctx, c, wq)
	if err != nil {
		return brokerConn{}, err
	}
	management := newBrokerClient(ctx, c, endpoint)
	conn, err := client.Open(func(filter client.Filter) (*amqp.Connection, error) {
		return management.DialFiltered(ctx, "plugin: "+command, filter)
	})
	if err != nil {
		return brokerConn{}, explainDialError(err, endpoint, flags)
	}
	return brokerConn{amqp: conn, management: management}, nil
}

func (b brokerConn) close() {
	rabbitmq.Hangup(b.amqp.Connection)
	b.management.Close()
}

// explainDialError adds advice about port-forwards to the error for a broker that cannot be reached.
func explainDialError(err error, endpoint rabbitmq.Endpoint, flags brokerFlags) error {
	if rabbitmq.KindOf(err) != rabbitmq.BrokerUnreachable {
		return err
	}
	if flags.url != "" {
		return fmt.Errorf("no broker answers at %s. Check --url, and that the port-forward runs", endpoint.Address)
	}
	scheme, _, _ := strings.Cut(endpoint.Login.URL, ":")
	_, port, _ := net.SplitHostPort(endpoint.Address)
	return fmt.Errorf("%w\nIf it can be reached only inside the cluster, run kubectl port-forward to it, and add --url %s://localhost:%s",
		err, scheme, port)
}
