package session

import (
	"context"
	"sync"
	"time"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/problem"
)

const (
	// Credentials are tried every checkPeriod, and less often where there are so many that the checks
	// would be closer than checkGap.
	checkPeriod = 30 * time.Second
	checkGap    = time.Second
	// recheckPeriod is for credentials that have just been refused.
	recheckPeriod = 5 * time.Second
)

// A credentialCheck tries the workers' own credentials now and then, since at zero pods nobody else does.
type credentialCheck struct {
	endpoint rabbitmq.Endpoint
	changed  func(Key)
	stop     context.CancelFunc

	mu         sync.Mutex
	workQueues map[Key]bool
	tried      bool
	refusal    rabbitmq.Error
}

func (c *credentialCheck) add(key Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.workQueues[key] = true
}

func (c *credentialCheck) remove(key Key) (remaining int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.workQueues, key)
	return len(c.workQueues)
}

func (c *credentialCheck) result() (refused problem.Problem, tried bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusal.Problem(), c.tried
}

// run tries until ctx ends. CountChecks gives the number of all checks that run.
func (c *credentialCheck) run(ctx context.Context, guard rabbitmq.Guard, countChecks func() int) {
	client := rabbitmq.NewClient(c.endpoint, guard)
	for {
		conn, err := client.Dial(ctx, "checking the workers' credentials")
		if err == nil {
			rabbitmq.Hangup(conn)
		}
		failure := rabbitmq.ErrorOf(err, rabbitmq.BrokerUnreachable)
		c.record(failure)

		period := recheckPeriod
		if !isRefusal(failure) {
			period = max(checkPeriod, time.Duration(countChecks())*checkGap)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
	}
}

// record takes the outcome of a try, and tells the WorkQueues if it is news.
func (c *credentialCheck) record(failure rabbitmq.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var refusal rabbitmq.Error
	switch {
	case isRefusal(failure):
		refusal = failure
	case failure.Kind == rabbitmq.BrokerUnreachable:
		// This says nothing, since the workers may reach an address that the operator cannot.
		refusal = c.refusal
	}
	if c.tried && refusal == c.refusal {
		return
	}
	c.tried = true
	c.refusal = refusal
	for key := range c.workQueues {
		c.changed(key)
	}
}

// isRefusal tells whether the workers would meet this failure too.
func isRefusal(failure rabbitmq.Error) bool {
	switch failure.Kind {
	case rabbitmq.CredentialsRefused, rabbitmq.PermissionDenied, rabbitmq.TLSFailed:
		return true
	}
	return false
}
