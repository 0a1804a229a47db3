package rabbitmq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

// Queues lists how the vhost's queues were declared. A queue that is unavailable may be left out.
func (c *Client) Queues(ctx context.Context) ([]topology.Queue, error) {
	return list[topology.Queue](ctx, c, c.vhostPath("queues")+"?disable_stats=true&columns=name,type,durable,auto_delete,exclusive,arguments")
}

// Bindings lists the vhost's bindings to queues, without those of the default exchange.
func (c *Client) Bindings(ctx context.Context) ([]topology.Binding, error) {
	rows, err := list[struct {
		Source, Destination string
		Type                string `json:"destination_type"`
		RoutingKey          string `json:"routing_key"`
		Arguments           topology.Settings
	}](ctx, c, c.vhostPath("bindings")+"?columns=source,destination,destination_type,routing_key,arguments")
	var bindings []topology.Binding
	for _, row := range rows {
		if row.Source != "" && row.Type == "queue" {
			bindings = append(bindings, topology.NewBinding(row.Source, row.RoutingKey, row.Destination, row.Arguments))
		}
	}
	return bindings, err
}

// Exchanges gives the type of each of the vhost's exchanges.
func (c *Client) Exchanges(ctx context.Context) (map[string]string, error) {
	rows, err := list[topology.Exchange](ctx, c, c.vhostPath("exchanges")+"?disable_stats=true&columns=name,type")
	types := make(map[string]string, len(rows))
	for _, row := range rows {
		types[row.Name] = row.Type
	}
	return types, err
}

// Policies lists the vhost's policies.
func (c *Client) Policies(ctx context.Context) ([]topology.Policy, error) {
	return list[topology.Policy](ctx, c, c.vhostPath("policies"))
}

// OperatorPolicies lists the limits that an administrator lays over the policies.
func (c *Client) OperatorPolicies(ctx context.Context) ([]topology.Policy, error) {
	return list[topology.Policy](ctx, c, c.vhostPath("operator-policies"))
}

// PutPolicy creates or replaces a policy.
func (c *Client) PutPolicy(ctx context.Context, policy topology.Policy) error {
	body, err := json.Marshal(policy)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPut, c.policyPath(policy.Name), body, nil)
}

// DeletePolicy removes a policy, if it exists.
func (c *Client) DeletePolicy(ctx context.Context, name string) error {
	err := c.call(ctx, http.MethodDelete, c.policyPath(name), nil, nil)
	if errors.Is(err, statusError(http.StatusNotFound)) {
		return nil
	}
	return err
}

// ChangePolicy writes or deletes one of the operator's policies.
func (c *Client) ChangePolicy(ctx context.Context, change topology.PolicyChange) error {
	if change.Policy.Pattern == "" {
		return c.DeletePolicy(ctx, change.Policy.Name)
	}
	return c.PutPolicy(ctx, change.Policy)
}

// ReleaseQueues takes queues out of the operator's policies, so that any which those displaced
// apply again. It names the queues that were in one.
func (c *Client) ReleaseQueues(ctx context.Context, queues ...string) (released []string, err error) {
	policies, err := c.Policies(ctx)
	if err != nil {
		return nil, err
	}
	version, err := c.Version(ctx)
	if err != nil {
		return nil, err
	}
	sharing := topology.Release(policies, queues, version)
	// There are joins only where the queues that stay must first move out of an oversized policy.
	for _, change := range sharing.Joins() {
		if err := c.ChangePolicy(ctx, change); err != nil {
			return nil, err
		}
		sharing.Record(change)
	}
	for _, change := range sharing.Leaves() {
		if err := c.ChangePolicy(ctx, change); err != nil {
			return released, err
		}
		for _, queue := range change.For {
			if !slices.Contains(released, queue) {
				released = append(released, queue)
			}
		}
	}
	return released, nil
}

// DeliveryLimit is how often a message may return to a queue before the broker takes it out.
func (c *Client) DeliveryLimit(ctx context.Context, queue string) (limit int64, limited bool, err error) {
	row, err := get[topology.Queue](ctx, c, c.vhostPath("queues")+"/"+url.PathEscape(queue)+"?disable_stats=true")
	if errors.Is(err, statusError(http.StatusNotFound)) {
		err = problem.New(v1alpha1.ReasonQueueNotFound, "The management API at %s knows no queue %q in vhost %q.", c.Endpoint.ManagementURL, queue, c.Endpoint.Vhost)
	}
	if err != nil {
		return 0, false, err
	}
	// RabbitMQ 3.13 shows a queue's policy only in its statistics, which are late or off.
	policies, noPolicies := c.Policies(ctx)
	limits, noLimits := c.OperatorPolicies(ctx)
	version, noVersion := c.Version(ctx)
	if err := cmp.Or(noPolicies, noLimits, noVersion); err != nil {
		return 0, false, err
	}
	inForce, err := topology.NewVhost(nil, nil, policies, limits).InForce(row)
	limit, limited = topology.DeliveryLimit(row, inForce, version)
	return limit, limited, err
}

func (c *Client) policyPath(name string) string {
	return c.vhostPath("policies") + "/" + url.PathEscape(name)
}
