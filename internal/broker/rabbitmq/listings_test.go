//go:build integration

package rabbitmq_test

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

func TestListingsDecodeWhatARealBrokerSends(t *testing.T) {
	t.Parallel()
	for _, line := range []string{broker.Current, broker.Older} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			b := broker.New(t, broker.Options{Line: line, Strict: line == broker.Current, Config: "collect_statistics_interval = 500"})
			// In turn, since the alarm is for the whole broker.
			for _, check := range []struct {
				name string
				run  func(*testing.T, *broker.Vhost, *rabbitmq.Client)
			}{
				{"definitions", checkDefinitions}, {"policies", checkPolicies}, {"counts", checkCounts},
				{"channels", checkChannels}, {"cluster", checkCluster}, {"refusals", checkRefusals}, {"alarm", checkAlarm},
			} {
				t.Run(check.name, func(t *testing.T) {
					v := b.NewNamedVhost(t, "team/"+check.name)
					check.run(t, v, clientAs(t, v, "operator", "monitoring,policymaker"))
				})
			}
		})
	}
}

func clientAs(t *testing.T, v *broker.Vhost, user, tags string) *rabbitmq.Client {
	v.Do(http.MethodPut, "users/"+user, map[string]string{"password": "p#ss/word", "tags": tags}, nil)
	v.Do(http.MethodPut, v.Path("permissions", user), map[string]string{"configure": ".*", "write": ".*", "read": ".*"}, nil)
	return newClient(t, "uri", v.URL(), "username", user, "password", "p#ss/word", "managementUri", v.Broker.ManagementURL())
}

func awaitListing[T any](t *testing.T, read func() (T, error), want T, options ...cmp.Option) {
	t.Helper()
	await.Until(t, 20*time.Second, func() error {
		got, err := read()
		if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
			err = errors.Join(err, fmt.Errorf("(-want +got):\n%s", diff))
		}
		return err
	})
}

func sortedBy[T any](key func(T) string) cmp.Option {
	return cmpopts.SortSlices(func(a, b T) bool { return key(a) < key(b) })
}

func checkDefinitions(t *testing.T, v *broker.Vhost, c *rabbitmq.Client) {
	ctx, conn := t.Context(), c.NewConnection("test", 20*time.Second)
	defer conn.Close()
	arguments := topology.Settings{
		"x-queue-type": topology.Text("quorum"), "x-max-length": topology.Int(1 << 40),
		"x-single-active-consumer": "true", "note": topology.Text("<é>"), "ratio": "0.5", "huge": "1e+30",
	}
	must(t, conn.DeclareQueue(ctx, topology.Declaration{Name: "a b", Arguments: arguments}))
	ch, classic := v.Channel(), topology.Settings{"x-queue-type": topology.Text("classic")}
	_, err := ch.QueueDeclare("private", false, true, true, false, classic.Table())
	must(t, err)
	awaitListing(t, func() ([]topology.Queue, error) { return c.Queues(ctx) }, []topology.Queue{
		{Name: "a b", Type: topology.Quorum, Durable: true, Arguments: arguments},
		{Name: "private", Type: topology.Classic, Exclusive: true, AutoDelete: true, Arguments: classic},
	}, sortedBy(func(q topology.Queue) string { return q.Name }))

	ours := []topology.Binding{
		{Exchange: "amq.topic", RoutingKey: "thumbnail.#", Queue: "a b"},
		{Exchange: contract.FailuresExchange, Queue: "a b", FailedIn: "tasks"},
	}
	for _, binding := range ours {
		must(t, conn.Bind(ctx, binding))
	}
	must(t, ch.QueueBind("a b", "", "amq.headers", false, amqp.Table{"kind": "other"}))
	must(t, ch.QueueBind("a b", "", contract.FailuresExchange, false, amqp.Table{"x-match": "all", contract.LastDeathHeader: "other"}))
	must(t, ch.ExchangeBind("amq.fanout", "key", "amq.direct", false, nil))
	awaitListing(t, func() ([]topology.Binding, error) { return c.Bindings(ctx) }, append(ours,
		topology.Binding{Exchange: "amq.headers", Queue: "a b", ArgumentsJSON: `{"kind":"other"}`},
		topology.Binding{Exchange: contract.FailuresExchange, Queue: "a b", ArgumentsJSON: `{"x-last-death-queue":"other","x-match":"all"}`},
	), sortedBy(func(b topology.Binding) string { return fmt.Sprint(b) }))
}

func checkPolicies(t *testing.T, v *broker.Vhost, c *rabbitmq.Client) {
	ctx := t.Context()
	policy := topology.Policy{
		Name: "a/b", Pattern: `^(?:a\.b|c)$`, ApplyTo: "quorum_queues", Priority: -3,
		Definition: topology.Settings{"message-ttl": topology.Int(315360000000), "dead-letter-exchange": topology.Text("")},
	}
	policies := func() ([]topology.Policy, error) { return c.Policies(ctx) }
	must(t, c.PutPolicy(ctx, policy))
	awaitListing(t, policies, []topology.Policy{policy})
	for range 2 {
		must(t, c.DeletePolicy(ctx, policy.Name))
	}
	awaitListing(t, policies, nil)

	limit := topology.Policy{Name: "limit", Pattern: ".*", ApplyTo: "queues", Definition: topology.Settings{"max-length": "5"}}
	v.Do(http.MethodPut, v.Path("operator-policies", limit.Name), limit, nil)
	awaitListing(t, func() ([]topology.Policy, error) { return c.OperatorPolicies(ctx) }, []topology.Policy{limit})

	policy.Definition = topology.Settings{"no-such-key": "1"}
	wantProblem(t, c.PutPolicy(ctx, policy), v1alpha1.ReasonDeclareRefused, "policy")
}

func checkCounts(t *testing.T, v *broker.Vhost, c *rabbitmq.Client) {
	ch := v.Channel()
	v.Declare("single", amqp.Table{"x-single-active-consumer": true})
	want := []rabbitmq.QueueTotals{{Name: "single", Type: topology.Classic, Ready: new(int64), Unacked: new(int64), SingleActive: true}}
	for _, kind := range []string{topology.Classic, topology.Quorum} {
		v.Declare(kind, amqp.Table{"x-queue-type": kind})
		v.Publish(kind, "acked", "auto-acked", "held", "ready", "ready")
		acked, _, err := ch.Get(kind, false)
		must(t, errors.Join(err, acked.Ack(false)))
		for _, autoAck := range []bool{true, false} {
			_, _, err = ch.Get(kind, autoAck)
			must(t, err)
		}
		want = append(want, rabbitmq.QueueTotals{Name: kind, Type: kind, Ready: new(int64(2)), Unacked: new(int64(1))})
	}
	awaitListing(t, func() ([]rabbitmq.QueueTotals, error) { return c.Totals(t.Context()) }, want,
		sortedBy(func(q rabbitmq.QueueTotals) string { return q.Name }))

	v.Declare("untouched", nil)
	v.Declare("no-ack", nil)
	v.Publish("no-ack", "1", "2", "3")
	_, err := ch.Consume("no-ack", "", true, false, false, false, nil)
	must(t, err)
	awaitListing(t, func() (map[string]int64, error) { return c.Finished(t.Context()) },
		map[string]int64{topology.Classic: 2, topology.Quorum: 2, "no-ack": 3})
}

func checkChannels(t *testing.T, v *broker.Vhost, c *rabbitmq.Client) {
	consume := func(queue, kind string, prefetch int, global, noAck bool, arguments amqp.Table) {
		v.Declare(queue, amqp.Table{"x-queue-type": kind})
		v.Publish(queue, "1", "2", "3")
		ch := v.Channel()
		must(t, ch.Qos(prefetch, 0, global))
		_, err := ch.Consume(queue, "", noAck, false, false, false, arguments)
		must(t, err)
	}
	consume("global", topology.Classic, 1, true, false, nil)
	consume("no-ack", topology.Classic, 0, false, true, nil)
	consume("plain", topology.Quorum, 2, false, false, nil)
	consume("stated", topology.Quorum, 0, false, false,
		amqp.Table{contract.ArgPod: "team/stated", contract.ArgPrefetch: int32(7), contract.ArgAckMode: string(contract.AckAuto)})

	poller, err := amqp.DialConfig(v.URL(), amqp.Config{Properties: amqp.Table{contract.ArgPod: "team/poller"}})
	must(t, err)
	defer poller.Close()
	ch, err := poller.Channel()
	must(t, err)
	v.Declare("empty", nil)
	_, _, err = ch.Get("empty", false)
	must(t, err)
	must(t, v.Channel().Publish("", "nowhere", false, false, amqp.Publishing{})) // a publisher is left out

	const host = "127.0.0.1"
	// RabbitMQ 4.0 stopped showing a channel's prefetch, and 4.3 takes it as each consumer's own.
	globalPrefetch := int64(1)
	if v.Broker.AtLeast(t, 4, 0) && !v.Broker.AtLeast(t, 4, 3) {
		globalPrefetch = 0
	}
	stated := topology.Settings{contract.ArgPod: `"team/stated"`, contract.ArgPrefetch: "7", contract.ArgAckMode: `"auto"`}
	awaitListing(t, func() ([]rabbitmq.Channel, error) { return c.Channels(t.Context(), contract.ArgPod) }, []rabbitmq.Channel{
		{Property: "team/poller", PeerHost: host, Polls: true},
		{PeerHost: host, Unacked: 1, Consumers: []rabbitmq.Consumer{{Queue: "global", Prefetch: globalPrefetch}}},
		{PeerHost: host, Consumers: []rabbitmq.Consumer{{Queue: "no-ack", NoAck: true}}},
		{PeerHost: host, Unacked: 2, Consumers: []rabbitmq.Consumer{{Queue: "plain", Prefetch: 2}}},
		{PeerHost: host, Unacked: 3, Consumers: []rabbitmq.Consumer{{Queue: "stated", Arguments: stated}}},
	}, sortedBy(func(c rabbitmq.Channel) string { return fmt.Sprint(c.Consumers) }))
}

// clusters has the port of each broker, by its identity.
var clusters sync.Map

func checkCluster(t *testing.T, v *broker.Vhost, c *rabbitmq.Client) {
	ctx := t.Context()
	// As after an import of the other broker's definitions.
	for _, name := range []string{"internal_cluster_id", "cluster_name"} {
		v.Do(http.MethodPut, "global-parameters/"+name, map[string]string{"value": "copied"}, nil)
	}
	var cluster string
	await.Until(t, time.Minute, func() (err error) {
		cluster, err = c.Cluster(ctx)
		return err
	})
	if other, taken := clusters.LoadOrStore(cluster, v.Broker.Port); taken {
		t.Errorf("the broker at port %d has the same identity", other)
	}
	respelled := newClient(t, "uri", v.URL(), "managementUri", strings.Replace(v.Broker.ManagementURL(), v.Broker.Host, "localhost", 1))
	awaitListing(t, func() (string, error) { return respelled.Cluster(ctx) }, cluster)
	awaitListing(t, func() (time.Duration, error) { return c.AckTimeout(ctx, "probe") }, 30*time.Minute)
	awaitListing(t, func() ([]topology.Queue, error) { return c.Queues(ctx) }, nil)

	quorum := func(name string, limit int) {
		v.Declare(name, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": limit})
	}
	quorum("argument", 2)
	quorum("ours", math.MaxInt32)
	quorum("policy", math.MaxInt32)
	must(t, c.PutPolicy(ctx, topology.Policy{Name: "p", Pattern: "^policy$", ApplyTo: "queues", Definition: topology.Settings{"delivery-limit": "3"}}))
	v.Declare("classic", nil)
	v.Declare("default", amqp.Table{"x-queue-type": "quorum"})
	byDefault := "20 true"
	if strings.Contains(t.Name(), broker.Older) {
		byDefault = "0 false"
	}
	for queue, want := range map[string]string{"argument": "2 true", "ours": "0 false", "policy": "3 true", "classic": "0 false", "default": byDefault} {
		awaitListing(t, func() (string, error) {
			limit, limited, err := c.DeliveryLimit(ctx, queue)
			return fmt.Sprint(limit, limited), err
		}, want)
	}
	_, _, err := c.DeliveryLimit(ctx, "missing")
	wantProblem(t, err, v1alpha1.ReasonQueueNotFound, "missing")
}

func checkRefusals(t *testing.T, v *broker.Vhost, c *rabbitmq.Client) {
	ctx, management := t.Context(), v.Broker.ManagementURL()
	for _, able := range []*rabbitmq.Client{c, clientAs(t, v, "admin", "administrator")} {
		if access, err := able.Access(ctx); err != nil || access.NoConsumers.Exists() || access.NoPolicies.Exists() {
			t.Errorf("got %+v and %v", access, err)
		}
	}
	plain := clientAs(t, v, "plain", "management")
	access, err := plain.Access(ctx)
	must(t, err)
	wantProblem(t, access.NoConsumers, v1alpha1.ReasonPermissionDenied, "monitoring")
	wantProblem(t, access.NoPolicies, v1alpha1.ReasonPermissionDenied, "policymaker")
	outsider := clientAs(t, v, "outsider", "monitoring")
	v.Do(http.MethodDelete, v.Path("permissions", "outsider"), nil, nil)
	_, err = outsider.Access(ctx)
	wantProblem(t, err, v1alpha1.ReasonLoginRefused, "permissions on")
	wantProblem(t, plain.DeletePolicy(ctx, "any"), v1alpha1.ReasonPermissionDenied, "policymaker")

	wrong := newClient(t, "uri", v.URL(), "password", "wrong", "managementUri", management)
	_, err = wrong.Totals(ctx)
	wantProblem(t, err, v1alpha1.ReasonLoginRefused, `"guest"`)
	_, err = wrong.Dial(ctx, "test")
	wantProblem(t, err, v1alpha1.ReasonLoginRefused, `"guest"`)

	elsewhere := newClient(t, "uri", v.URL()+"-missing", "managementUri", management)
	_, err = elsewhere.Totals(ctx)
	wantProblem(t, err, v1alpha1.ReasonVhostNotFound, "-missing")
	_, err = elsewhere.Access(ctx)
	wantProblem(t, err, v1alpha1.ReasonVhostNotFound, "-missing")
	_, err = elsewhere.Dial(ctx, "test")
	wantProblem(t, err, v1alpha1.ReasonPermissionDenied, "-missing")

	conn := c.NewConnection("test", 20*time.Second)
	defer conn.Close()
	_, err = conn.Inspect(ctx, "missing")
	wantProblem(t, err, v1alpha1.ReasonQueueNotFound, "missing")
	v.Declare("tasks", nil)
	wantProblem(t, conn.Bind(ctx, topology.Binding{Exchange: "missing", Queue: "tasks"}), v1alpha1.ReasonExchangeNotFound, "missing")
}

func checkAlarm(t *testing.T, v *broker.Vhost, c *rabbitmq.Client) {
	if c.InAlarm(t.Context()) {
		t.Error("a new broker is in alarm")
	}
	must(t, v.Broker.Ctl("set_vm_memory_high_watermark", "absolute", "1000"))
	awaitListing(t, func() (bool, error) { return c.InAlarm(t.Context()), nil }, true)
}
