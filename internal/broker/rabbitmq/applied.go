package rabbitmq

import (
	"cmp"
	"context"

	"workqueue.dev/operator/internal/broker/topology"
)

type appliedRow struct {
	topology.Queue
	State, Policy string
	// Definition is nil where the broker does not give it.
	Definition *topology.Settings `json:"effective_policy_definition"`
}

// AppliedPolicies gives the policy that the broker has in force on each queue, by the queue's name.
// It leaves out a queue for which the broker does not say. It does not need the tag policymaker.
func (c *Client) AppliedPolicies(ctx context.Context) (map[string]topology.AppliedPolicy, error) {
	rows, err := list[appliedRow](ctx, c, c.vhostPath("queues")+"?disable_stats=true&columns=name,policy,effective_policy_definition")
	if err != nil {
		return nil, err
	}
	applied := make(map[string]topology.AppliedPolicy, len(rows))
	for _, row := range rows {
		if row.Definition != nil {
			applied[row.Name] = topology.AppliedPolicy{Name: row.Policy, Definition: *row.Definition}
		}
	}
	if len(applied) == 0 && len(rows) > 0 {
		return c.appliedPoliciesByName(ctx)
	}
	return applied, nil
}

// appliedPoliciesByName is for RabbitMQ 3.13 and 4.0. They have the definition only in a queue's
// statistics, which are late or off, but give the policy's name with its totals.
func (c *Client) appliedPoliciesByName(ctx context.Context) (map[string]topology.AppliedPolicy, error) {
	rows, err := list[appliedRow](ctx, c, c.vhostPath("queues")+"?disable_stats=true&enable_queue_totals=true&columns=name,type,state,policy")
	if err != nil {
		return nil, err
	}
	policies, noPolicies := c.Policies(ctx)
	limits, noLimits := c.OperatorPolicies(ctx)
	if err := cmp.Or(noPolicies, noLimits); err != nil {
		return nil, err
	}
	vhost := topology.NewVhost(nil, nil, policies, limits)
	applied := make(map[string]topology.AppliedPolicy, len(rows))
	for _, row := range rows {
		// A queue that is down is listed without its policy, as if it had none.
		if row.Policy == "" && row.State != "running" {
			continue
		}
		if policy, found := vhost.ResolveApplied(row.Queue, row.Policy); found {
			applied[row.Name] = policy
		}
	}
	return applied, nil
}

// Routes lists the vhost's exchanges with the bindings that lead out of them.
func (c *Client) Routes(ctx context.Context) (topology.Routes, error) {
	exchanges, err := list[struct {
		Name, Type, Policy string
		Arguments          topology.Settings
	}](ctx, c, c.vhostPath("exchanges")+"?disable_stats=true&columns=name,type,policy,arguments")
	if err != nil {
		return nil, err
	}
	bindings, err := list[struct {
		Source     string
		RoutingKey string `json:"routing_key"`
	}](ctx, c, c.vhostPath("bindings")+"?columns=source,routing_key")
	if err != nil {
		return nil, err
	}
	keys := map[string][]string{}
	for _, binding := range bindings {
		keys[binding.Source] = append(keys[binding.Source], binding.RoutingKey)
	}
	routes := make(topology.Routes, len(exchanges))
	for _, x := range exchanges {
		routes[x.Name] = topology.ExchangeRoutes{Type: x.Type, Arguments: x.Arguments, Policy: x.Policy, BindingKeys: keys[x.Name]}
	}
	return routes, nil
}
