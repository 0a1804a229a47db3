package declarer

import (
	"context"
	"time"

	"workqueue.dev/operator/internal/broker/rabbitmq"
)

// requestTimeout allows for a quorum queue's first election on a busy cluster.
const requestTimeout = 10 * time.Second

// A user is one set of credentials, for the length of a pass.
type user struct {
	client *rabbitmq.Client
	access rabbitmq.Access
	conn   *rabbitmq.Connection
	// connectErr is set once connecting has failed. It spares the user's other requests the wait.
	connectErr error
	// probe is for requests that a broker's alarm can block, so that they hold up no other.
	probe *rabbitmq.Connection
}

func newUser(client *rabbitmq.Client) *user {
	return &user{
		client: client,
		conn:   client.NewConnection("declarer", requestTimeout),
		probe:  client.NewConnection("permission check", requestTimeout),
	}
}

func (u *user) connect(ctx context.Context) error {
	if u.connectErr == nil {
		u.connectErr = u.conn.Connect(ctx)
	}
	return u.connectErr
}

func (u *user) mayUsePolicies() bool { return !u.access.NoPolicies.Exists() }

// A visibility ranks users by how much of the broker they may list.
type visibility int

const (
	seesQueues visibility = iota
	seesPolicies
	seesAll
)

func (u *user) visibility() visibility {
	switch {
	case !u.mayUsePolicies():
		return seesQueues
	case u.access.NoConsumers.Exists():
		return seesPolicies
	}
	return seesAll
}

// seesMoreThan takes nil for no user at all.
func (u *user) seesMoreThan(other *user) bool {
	return other == nil || u.visibility() > other.visibility()
}
