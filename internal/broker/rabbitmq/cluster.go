package rabbitmq

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

// Version is that of the node that answers.
func (c *Client) Version(ctx context.Context) (topology.Version, error) {
	overview, err := get[struct {
		Version topology.Version `json:"rabbitmq_version"`
	}](ctx, c, "overview?disable_stats=true&columns=rabbitmq_version")
	return overview.Version, err
}

// Cluster is the same at every address of one cluster. It needs the tags policymaker and monitoring.
// The cluster's name would not do, as it is often a default, and nor would its id alone, which an
// import of definitions copies to another broker.
func (c *Client) Cluster(ctx context.Context) (string, error) {
	id, err := get[struct{ Value string }](ctx, c, "global-parameters/internal_cluster_id")
	if err != nil {
		return "", err
	}
	type node struct{ Name string }
	nodes, err := list[node](ctx, c, "nodes?disable_stats=true&columns=name")
	if err != nil || len(nodes) == 0 {
		return "", errors.Join(errors.New("the cluster's nodes are unknown"), err)
	}
	first := slices.MinFunc(nodes, func(a, b node) int { return strings.Compare(a.Name, b.Name) })
	sum := sha256.Sum256([]byte(id.Value + " " + first.Name))
	return fmt.Sprintf("%x", sum[:16]), nil
}

// AckTimeout is the broker's own, or 0 for none. The API shows it only for a consumer, so this makes
// one on an exclusive queue of the given name, and waits for the broker's next statistics.
func (c *Client) AckTimeout(ctx context.Context, queue string) (time.Duration, error) {
	const limit, step = 30 * time.Second, 500 * time.Millisecond
	link := c.NewLink("ack timeout", Patience)
	defer link.Close()
	err := link.do(ctx, queue, func(ch *amqp.Channel) error {
		if _, err := ch.QueueDeclare(queue, false, true, true, false, amqp.Table{"x-queue-type": topology.Classic}); err != nil {
			return err
		}
		_, err := ch.Consume(queue, "", false, false, false, false, nil)
		return err
	})
	for began := time.Now(); err == nil && time.Since(began) < limit; time.Sleep(step) {
		var row struct {
			Consumers []struct {
				Timeout topology.Value `json:"consumer_timeout"`
			} `json:"consumer_details"`
		}
		err = c.call(ctx, http.MethodGet, c.vhostPath("queues")+"/"+url.PathEscape(queue), nil, func(d *json.Decoder) error { return d.Decode(&row) })
		if len(row.Consumers) > 0 && row.Consumers[0].Timeout != "" {
			milliseconds, _ := row.Consumers[0].Timeout.Int() // it is "undefined" for none
			return time.Duration(min(milliseconds, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond, nil
		}
	}
	return 0, cmp.Or(err, error(problem.New(v1alpha1.ReasonConsumersUnknown, "The management API does not show it, as when its metrics collector is off.")))
}
