package session

import (
	"context"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/problem"
)

// A login is tried again every checkPeriod, and less often where there are so many that they would
// be closer than checkGap. One that has failed is tried sooner.
const checkPeriod, recheckPeriod, checkGap = 30 * time.Second, 5 * time.Second, time.Second

// A check tries the workers' own login now and then, since at zero pods nobody else does.
type check struct {
	endpoint rabbitmq.Endpoint
	members  map[Key]bool
	end      context.CancelFunc
	tried    bool
	refused  problem.Problem
}

// CheckCredentials says if the broker refuses the login that a WorkQueue gives its workers, and whether
// it has been tried yet. The zero endpoint ends the checks.
func (h *Hub) CheckCredentials(key Key, endpoint rabbitmq.Endpoint) (refused problem.Problem, tried bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.checked[key]; c != nil && c.endpoint == endpoint {
		return c.refused, c.tried
	}
	if h.endCheck(key); endpoint == (rabbitmq.Endpoint{}) {
		return problem.Problem{}, true
	}
	c := h.checks[endpoint]
	if c == nil {
		c = &check{endpoint: endpoint, members: map[Key]bool{}}
		var ctx context.Context
		ctx, c.end = context.WithCancel(h.ctx)
		h.checks[endpoint] = c
		h.run(func() { h.runCheck(ctx, c) })
	}
	h.checked[key], c.members[key] = c, true
	return c.refused, c.tried
}

func (h *Hub) endCheck(key Key) {
	c := h.checked[key]
	if c == nil {
		return
	}
	delete(h.checked, key)
	if delete(c.members, key); len(c.members) == 0 {
		c.end()
		delete(h.checks, c.endpoint)
	}
}

func (h *Hub) runCheck(ctx context.Context, c *check) {
	client := rabbitmq.NewClient(c.endpoint, h.guard)
	for {
		conn, err := client.Dial(ctx, "checking the workers' login")
		if err == nil {
			rabbitmq.Hangup(conn)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(h.record(c, err)):
		}
	}
}

// record gives the time until the next try.
func (h *Hub) record(c *check, err error) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	refused, period := problem.Problem{}, max(checkPeriod, time.Duration(len(h.checks))*checkGap)
	switch p := problem.From(err, v1alpha1.ReasonBrokerUnreachable); p.Reason {
	case v1alpha1.ReasonLoginRefused, v1alpha1.ReasonPermissionDenied, v1alpha1.ReasonTLSFailed:
		refused, period = p, recheckPeriod
	case v1alpha1.ReasonBrokerUnreachable:
		refused = c.refused // that says nothing: the workers may reach an address that the operator cannot
	}
	if !c.tried || refused != c.refused {
		c.tried, c.refused = true, refused
		for key := range c.members {
			h.notify(key, false)
		}
	}
	return period
}
