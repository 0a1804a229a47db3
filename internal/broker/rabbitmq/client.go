package rabbitmq

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/dial"
	"workqueue.dev/operator/internal/broker/topology"
)

const (
	// connectTimeout is how long a broker may take to connect or to answer a quick request.
	connectTimeout = 5 * time.Second
	// accessMaxAge is how long a user's access counts as checked.
	accessMaxAge = time.Minute
	// A new consumer shows with the broker's next statistics, which are awaited like this.
	statisticsTimeout    = 30 * time.Second
	statisticsPollPeriod = 500 * time.Millisecond
	// clusterIDBytes is how much of a hash identifies a cluster.
	clusterIDBytes = 16
)

// A Client reaches one endpoint. It is safe for concurrent use.
type Client struct {
	Endpoint Endpoint
	dialer   dial.Dialer
	api      *managementAPI
	// lastAccess is nil unless the last check of access succeeded.
	lastAccess atomic.Pointer[Access]
}

// NewClient makes no connection yet. Close it when done. The dialer is usually a [Guard].
func NewClient(endpoint Endpoint, dialer dial.Dialer) *Client {
	return &Client{Endpoint: endpoint, dialer: dialer, api: newManagementAPI(endpoint, dialer)}
}

// Close ends the idle connections to the management API.
func (c *Client) Close() { c.api.http.CloseIdleConnections() }

// AMQP connections.

// NewConnection connects on first use, and gives each request the timeout.
func (c *Client) NewConnection(purpose string, timeout time.Duration) *Connection {
	return &Connection{client: c, purpose: purpose, timeout: timeout}
}

// Dial opens a plain AMQP connection, which the broker shows under the purpose. End it with Hangup.
func (c *Client) Dial(ctx context.Context, purpose string) (*amqp.Connection, error) {
	return c.DialFiltered(ctx, purpose, nil)
}

// DialFiltered is Dial with a filter on the connection's unencrypted bytes.
func (c *Client) DialFiltered(ctx context.Context, purpose string, filter func(net.Conn) net.Conn) (*amqp.Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	options := dial.Options{Name: "workqueue-operator " + purpose, Dialer: c.dialer, Filter: filter}
	conn, err := dial.AMQP(ctx, c.Endpoint.Login, options)
	if err != nil {
		return nil, dialError(c.Endpoint, err)
	}
	return conn, nil
}

// The user's access.

// Access is what a user may see besides the vhost's queues, bindings and exchanges. With it, one user's
// listings can be shown to another.
type Access struct {
	// NoConsumers is set if it may not see other users' consumers. The broker would show them as none.
	NoConsumers Error
	// NoPolicies is set if it may not read and write policies.
	NoPolicies Error

	checkedAt time.Time
}

// Access fails unless the management API shows the vhost to this user. Its cost does not grow with the vhost.
func (c *Client) Access(ctx context.Context) (Access, error) {
	user, err := get[struct{ Tags []string }](ctx, c.api, "whoami")
	if err == nil {
		// Every vhost has this exchange.
		path := c.api.objectPath("exchanges", "amq.direct") + "?disable_stats=true&columns=name"
		err = c.api.call(ctx, http.MethodGet, path, nil, nil)
	}
	if err != nil {
		c.lastAccess.Store(nil)
		return Access{}, err
	}
	hasTag := func(tag string) bool {
		return slices.Contains(user.Tags, tag) || slices.Contains(user.Tags, "administrator")
	}
	access := Access{checkedAt: time.Now()}
	if !hasTag("monitoring") {
		access.NoConsumers = noMonitoringTagError(c.Endpoint)
	}
	if !hasTag("policymaker") {
		access.NoPolicies = noPolicymakerTagError(c.Endpoint, "")
	}
	c.lastAccess.Store(&access)
	return access, nil
}

// RecentAccess asks the broker only if Access has not succeeded lately.
func (c *Client) RecentAccess(ctx context.Context) (Access, error) {
	if last := c.lastAccess.Load(); last != nil && time.Since(last.checkedAt) < accessMaxAge {
		return *last, nil
	}
	return c.Access(ctx)
}

// The broker as a whole.

// Version is that of the node that answers.
func (c *Client) Version(ctx context.Context) (topology.Version, error) {
	type overview struct {
		Version topology.Version `json:"rabbitmq_version"`
	}
	answer, err := get[overview](ctx, c.api, "overview?disable_stats=true&columns=rabbitmq_version")
	return answer.Version, err
}

// Cluster gives an identity that is the same at every address of one cluster. It needs the tags
// policymaker and monitoring. The cluster's name would not do, as it is often a default, and nor would
// its id alone, which an import of definitions copies to another broker.
func (c *Client) Cluster(ctx context.Context) (string, error) {
	id, err := get[struct{ Value string }](ctx, c.api, "global-parameters/internal_cluster_id")
	if err != nil {
		return "", err
	}
	type node struct{ Name string }
	nodes, err := list[node](ctx, c.api, "nodes?disable_stats=true&columns=name")
	if err != nil || len(nodes) == 0 {
		return "", errors.Join(errors.New("the cluster's nodes are unknown"), err)
	}
	first := slices.MinFunc(nodes, func(a, b node) int { return strings.Compare(a.Name, b.Name) })
	sum := sha256.Sum256([]byte(id.Value + " " + first.Name))
	return fmt.Sprintf("%x", sum[:clusterIDBytes]), nil
}

// InAlarm tells whether a memory or disk alarm blocks publishers.
func (c *Client) InAlarm(ctx context.Context) bool {
	err := c.api.call(ctx, http.MethodGet, "health/checks/alarms", nil, nil)
	return hasHTTPStatus(err, http.StatusServiceUnavailable)
}

// AckTimeout is the broker's own, or 0 for none. The API shows it only for a consumer, so this starts
// one on a temporary queue of the given name, and waits for the broker's next statistics.
func (c *Client) AckTimeout(ctx context.Context, queue string) (time.Duration, error) {
	type queueDetails struct {
		Consumers []struct {
			Timeout topology.Value `json:"consumer_timeout"`
		} `json:"consumer_details"`
	}
	conn := c.NewConnection("ack timeout", connectTimeout)
	defer conn.Close()
	if err := conn.consumeTemporaryQueue(ctx, queue); err != nil {
		return 0, err
	}
	deadline := time.Now().Add(statisticsTimeout)
	for time.Now().Before(deadline) {
		details, err := get[queueDetails](ctx, c.api, c.api.objectPath("queues", queue))
		if err != nil {
			return 0, err
		}
		if len(details.Consumers) > 0 && details.Consumers[0].Timeout != "" {
			timeout, _ := details.Consumers[0].Timeout.Duration() // It is "undefined" for none.
			return timeout, nil
		}
		time.Sleep(statisticsPollPeriod)
	}
	return 0, ackTimeoutNotShownError()
}

// Queues, bindings and exchanges.

// Queues lists how the vhost's queues were declared. A queue that is unavailable may be left out.
func (c *Client) Queues(ctx context.Context) ([]topology.Queue, error) {
	const query = "?disable_stats=true&columns=name,type,durable,auto_delete,exclusive,arguments"
	return list[topology.Queue](ctx, c.api, c.api.vhostPath("queues")+query)
}

// Bindings lists the vhost's bindings to queues, without those of the default exchange.
func (c *Client) Bindings(ctx context.Context) ([]topology.Binding, error) {
	type bindingRow struct {
		Source          string
		Destination     string
		DestinationType string `json:"destination_type"`
		RoutingKey      string `json:"routing_key"`
		Arguments       topology.Settings
	}
	const query = "?columns=source,destination,destination_type,routing_key,arguments"
	rows, err := list[bindingRow](ctx, c.api, c.api.vhostPath("bindings")+query)
	var bindings []topology.Binding
	for _, row := range rows {
		if row.Source != "" && row.DestinationType == "queue" {
			bindings = append(bindings, topology.NewBinding(row.Source, row.RoutingKey, row.Destination, row.Arguments))
		}
	}
	return bindings, err
}

// Exchanges gives the type of each of the vhost's exchanges.
func (c *Client) Exchanges(ctx context.Context) (map[string]string, error) {
	rows, err := list[topology.Exchange](ctx, c.api, c.api.vhostPath("exchanges")+"?disable_stats=true&columns=name,type")
	types := make(map[string]string, len(rows))
	for _, row := range rows {
		types[row.Name] = row.Type
	}
	return types, err
}

// Routes lists the vhost's exchanges with the bindings that lead out of them.
func (c *Client) Routes(ctx context.Context) (topology.Routes, error) {
	type exchangeRow struct {
		Name      string
		Type      string
		Policy    string
		Arguments topology.Settings
	}
	type bindingRow struct {
		Source     string
		RoutingKey string `json:"routing_key"`
	}
	const exchangesQuery = "?disable_stats=true&columns=name,type,policy,arguments"
	exchanges, err := list[exchangeRow](ctx, c.api, c.api.vhostPath("exchanges")+exchangesQuery)
	if err != nil {
		return nil, err
	}
	bindings, err := list[bindingRow](ctx, c.api, c.api.vhostPath("bindings")+"?columns=source,routing_key")
	if err != nil {
		return nil, err
	}
	keys := map[string][]string{}
	for _, binding := range bindings {
		keys[binding.Source] = append(keys[binding.Source], binding.RoutingKey)
	}
	routes := make(topology.Routes, len(exchanges))
	for _, exchange := range exchanges {
		routes[exchange.Name] = topology.ExchangeRoutes{
			Type:        exchange.Type,
			Arguments:   exchange.Arguments,
			Policy:      exchange.Policy,
			BindingKeys: keys[exchange.Name],
		}
	}
	return routes, nil
}

// Policies.

// Policies lists the vhost's policies.
func (c *Client) Policies(ctx context.Context) ([]topology.Policy, error) {
	return list[topology.Policy](ctx, c.api, c.api.vhostPath("policies"))
}

// OperatorPolicies lists the limits that an administrator lays over the policies.
func (c *Client) OperatorPolicies(ctx context.Context) ([]topology.Policy, error) {
	return list[topology.Policy](ctx, c.api, c.api.vhostPath("operator-policies"))
}

// vhostWithPolicies gives a vhost that has only the two kinds of policy in it.
func (c *Client) vhostWithPolicies(ctx context.Context) (*topology.Vhost, error) {
	policies, err := c.Policies(ctx)
	if err != nil {
		return nil, err
	}
	operatorPolicies, err := c.OperatorPolicies(ctx)
	if err != nil {
		return nil, err
	}
	return topology.NewVhost(nil, nil, policies, operatorPolicies), nil
}

// PutPolicy creates or replaces a policy.
func (c *Client) PutPolicy(ctx context.Context, policy topology.Policy) error {
	body, err := json.Marshal(policy)
	if err != nil {
		return err
	}
	return c.api.call(ctx, http.MethodPut, c.api.objectPath("policies", policy.Name), body, nil)
}

// DeletePolicy removes a policy, if it exists.
func (c *Client) DeletePolicy(ctx context.Context, name string) error {
	err := c.api.call(ctx, http.MethodDelete, c.api.objectPath("policies", name), nil, nil)
	if hasHTTPStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// ChangePolicy writes or deletes one of this operator's policies.
func (c *Client) ChangePolicy(ctx context.Context, change topology.PolicyChange) error {
	if change.Policy.Pattern == "" {
		return c.DeletePolicy(ctx, change.Policy.Name)
	}
	return c.PutPolicy(ctx, change.Policy)
}

// ReleaseQueues takes queues out of this operator's policies, so that any which those displaced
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

// AppliedPolicies gives the policy that the broker has in force on each queue, by the queue's name.
// It leaves out a queue for which the broker does not say. It does not need the tag policymaker.
func (c *Client) AppliedPolicies(ctx context.Context) (map[string]topology.AppliedPolicy, error) {
	type queueRow struct {
		Name   string
		Policy string
		// Definition is nil where the broker does not give it.
		Definition *topology.Settings `json:"effective_policy_definition"`
	}
	const query = "?disable_stats=true&columns=name,policy,effective_policy_definition"
	rows, err := list[queueRow](ctx, c.api, c.api.vhostPath("queues")+query)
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
	type queueRow struct {
		Name   string
		Type   string
		State  string
		Policy string
	}
	const query = "?disable_stats=true&enable_queue_totals=true&columns=name,type,state,policy"
	rows, err := list[queueRow](ctx, c.api, c.api.vhostPath("queues")+query)
	if err != nil {
		return nil, err
	}
	vhost, err := c.vhostWithPolicies(ctx)
	if err != nil {
		return nil, err
	}
	applied := make(map[string]topology.AppliedPolicy, len(rows))
	for _, row := range rows {
		// A queue that is down is listed without its policy, as if it had none.
		if row.Policy == "" && row.State != "running" {
			continue
		}
		if policy, found := vhost.ResolveApplied(topology.Queue{Name: row.Name, Type: row.Type}, row.Policy); found {
			applied[row.Name] = policy
		}
	}
	return applied, nil
}

// DeliveryLimit is how often a message may return to a queue before the broker takes it out.
func (c *Client) DeliveryLimit(ctx context.Context, name string) (limit int64, limited bool, err error) {
	queue, err := get[topology.Queue](ctx, c.api, c.api.objectPath("queues", name)+"?disable_stats=true")
	if hasHTTPStatus(err, http.StatusNotFound) {
		return 0, false, unknownQueueError(c.Endpoint, name)
	}
	if err != nil {
		return 0, false, err
	}
	// RabbitMQ 3.13 shows a queue's policy only in its statistics, which are late or off.
	vhost, err := c.vhostWithPolicies(ctx)
	if err != nil {
		return 0, false, err
	}
	version, err := c.Version(ctx)
	if err != nil {
		return 0, false, err
	}
	inForce, err := vhost.SettingsInForce(queue)
	limit, limited = topology.DeliveryLimit(queue, inForce, version)
	return limit, limited, err
}

// Messages and consumers.

// Totals lists the messages in the vhost's queues. It works with the metrics collector off.
func (c *Client) Totals(ctx context.Context) ([]QueueTotals, error) {
	const query = "?disable_stats=true&enable_queue_totals=true" +
		"&columns=name,type,state,messages,messages_ready,messages_unacknowledged,arguments.x-single-active-consumer"
	return list[QueueTotals](ctx, c.api, c.api.vhostPath("queues")+query)
}

// ConfirmEmpty is for a queue whose passive declare has answered 0, which a quorum queue also does
// when its leader is lost or busy. It says why the 0 cannot be believed, or gives nil. The totals are
// up to 5 s old, so a quorum queue that has just been emptied is in doubt for that long.
func (c *Client) ConfirmEmpty(ctx context.Context, queue string) error {
	rows, err := c.Totals(ctx)
	if err != nil {
		return fmt.Errorf("queue %q reads as empty, which cannot be confirmed: %w", queue, err)
	}
	index := slices.IndexFunc(rows, func(row QueueTotals) bool { return row.Name == queue })
	if index >= 0 && rows[index].Type != topology.Quorum {
		return nil
	}
	// The totals leave out a queue whose leader's node is down.
	if index < 0 || rows[index].Ready == nil {
		return fmt.Errorf("queue %q has no working leader, so its messages cannot be counted. Check the broker's nodes", queue)
	}
	if ready := *rows[index].Ready; ready > 0 {
		return fmt.Errorf("queue %q reads as empty, but the broker still lists %d in it. If that lasts, its leader is not answering",
			queue, ready)
	}
	return nil
}

// Finished gives, for each queue of the vhost, the messages acked or auto-acked so far. The
// counters can reset, and stay 0 with the metrics collector off.
func (c *Client) Finished(ctx context.Context) (map[string]int64, error) {
	type queueRow struct {
		Name  string
		Stats optionalObject[struct {
			Ack          int64
			DeliverNoAck int64 `json:"deliver_no_ack"`
			GetNoAck     int64 `json:"get_no_ack"`
		}] `json:"message_stats"`
	}
	const query = "?columns=name,message_stats.ack,message_stats.deliver_no_ack,message_stats.get_no_ack"
	rows, err := list[queueRow](ctx, c.api, c.api.vhostPath("queues")+query)
	finished := map[string]int64{}
	for _, row := range rows {
		stats := row.Stats.value
		if count := stats.Ack + stats.DeliverNoAck + stats.GetNoAck; count > 0 {
			finished[row.Name] = count
		}
	}
	return finished, err
}

// Channels lists the vhost's channels that take messages, with their consumers and one client property.
func (c *Client) Channels(ctx context.Context, property string) ([]Channel, error) {
	const (
		consumersQuery = "?columns=queue.name,ack_required,prefetch_count,arguments,channel_details.name"
		channelsQuery  = "?columns=name,messages_unacknowledged,global_prefetch_count,connection_details," +
			"message_stats.get,message_stats.get_no_ack,message_stats.get_empty"
	)
	vhost := c.api.vhostPath("vhosts")
	consumerRows, err := list[consumerRow](ctx, c.api, c.api.vhostPath("consumers")+consumersQuery)
	if err != nil {
		return nil, err
	}
	channelRows, err := list[channelRow](ctx, c.api, vhost+"/channels"+channelsQuery)
	if err != nil {
		return nil, err
	}
	connectionRows, err := list[connectionRow](ctx, c.api, vhost+"/connections?columns=name,client_properties."+property)
	if err != nil {
		return nil, err
	}
	properties := make(map[string]string, len(connectionRows))
	for _, row := range connectionRows {
		properties[row.Name] = row.Properties[property].Text()
	}
	return joinChannels(consumerRows, channelRows, properties), nil
}
