package rabbitmq

import (
	"context"
	"net/http"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// accessLife is how long a login counts as checked.
const accessLife = time.Minute

// Access is what a login may see besides the vhost's queues, bindings and exchanges. With it, one
// login's listings can be shown to another.
type Access struct {
	// These say why it may not see other users' consumers, or read and write policies.
	NoConsumers, NoPolicies problem.Problem

	checkedAt time.Time
}

// Access fails unless the management API shows the vhost to this login. Its cost does not grow with the vhost.
func (c *Client) Access(ctx context.Context) (Access, error) {
	user, err := get[struct{ Tags []string }](ctx, c, "whoami")
	if err == nil {
		err = c.call(ctx, http.MethodGet, c.vhostPath("exchanges")+"/amq.direct?disable_stats=true&columns=name", nil, nil)
	}
	if err != nil {
		c.granted.Store(nil)
		return Access{}, err
	}
	access := Access{checkedAt: time.Now()}
	has := func(tag string) bool {
		return slices.Contains(user.Tags, tag) || slices.Contains(user.Tags, "administrator")
	}
	if !has("monitoring") {
		// The broker would show them as none.
		access.NoConsumers = problem.New(v1alpha1.ReasonPermissionDenied,
			"User %q cannot see other users' consumers. Give it the tag monitoring.", c.Endpoint.managementUser)
	}
	if !has("policymaker") {
		access.NoPolicies = c.Endpoint.noPolicies("")
	}
	c.granted.Store(&access)
	return access, nil
}

// RecentAccess asks the broker only if Access has not succeeded lately.
func (c *Client) RecentAccess(ctx context.Context) (Access, error) {
	if last := c.granted.Load(); last != nil && time.Since(last.checkedAt) < accessLife {
		return *last, nil
	}
	return c.Access(ctx)
}

// AboutTheLogin tells whether another login might succeed where one has failed with this error.
func AboutTheLogin(err error) bool {
	switch problem.From(err, "").Reason {
	case v1alpha1.ReasonLoginRefused, v1alpha1.ReasonTLSFailed:
		return true
	case v1alpha1.ReasonVhostNotFound:
		// Newer brokers mean to give one answer for a missing vhost and for one that the login may not see.
		return true
	}
	return false
}

// noPolicies takes the broker's reason as quoteReason gives it.
func (e Endpoint) noPolicies(quote string) problem.Problem {
	return problem.New(v1alpha1.ReasonPermissionDenied,
		"User %q may not set policies in vhost %q%s, so the queue's settings and dead-lettering are not in force. Give it the tag policymaker.",
		e.managementUser, e.Vhost, quote)
}
