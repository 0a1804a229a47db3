package broker

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A Vhost keeps one test's queues apart from the others'. Its methods fail the test on an error.
type Vhost struct {
	Broker *Broker
	Name   string
	t      testing.TB
}

// NewVhost makes a vhost that ends with the test.
func (b *Broker) NewVhost(t testing.TB) *Vhost {
	t.Helper()
	return b.NewNamedVhost(t, "test-"+strings.ToLower(rand.Text()[:10]))
}

// NewNamedVhost is NewVhost for a test that is about the name.
func (b *Broker) NewNamedVhost(t testing.TB, name string) *Vhost {
	t.Helper()
	// The cache of go test notices only the environment variables that are read during a test, not
	// those that TestMain reads. Without this, a run on another RabbitMQ would replay the last result.
	_ = os.Getenv(Current)
	_ = os.Getenv(Older)
	v := &Vhost{Broker: b, Name: name, t: t}
	v.Do(http.MethodPut, v.Path("vhosts"), struct{}{}, nil)
	v.Do(http.MethodPut, v.Path("permissions", "guest"), map[string]string{"configure": ".*", "write": ".*", "read": ".*"}, nil)
	t.Cleanup(func() { _ = b.Request(http.MethodDelete, v.Path("vhosts"), nil, nil) }) // the broker may be gone
	return v
}

// URL logs in as guest.
func (v *Vhost) URL() string {
	return "amqp://guest:guest@" + v.Broker.Address() + "/" + url.PathEscape(v.Name)
}

// Path is the management path kind/vhost/names..., escaped.
func (v *Vhost) Path(kind string, names ...string) string {
	path := kind + "/" + url.PathEscape(v.Name)
	for _, name := range names {
		path += "/" + url.PathEscape(name)
	}
	return path
}

// Do is Broker.Request.
func (v *Vhost) Do(method, path string, body, result any) {
	v.t.Helper()
	v.must(v.Broker.Request(method, path, body, result))
}

// Channel opens a connection and a channel that end with the test.
func (v *Vhost) Channel() *amqp.Channel {
	v.t.Helper()
	conn, ch := v.open()
	v.t.Cleanup(func() { _ = conn.Close() })
	return ch
}

// Declare declares a durable queue.
func (v *Vhost) Declare(queue string, args amqp.Table) {
	v.t.Helper()
	conn, ch := v.open()
	defer conn.Close()
	_, err := ch.QueueDeclare(queue, true, false, false, false, args)
	v.must(err)
}

// Publish stores a persistent message for each body.
func (v *Vhost) Publish(queue string, bodies ...string) {
	v.t.Helper()
	messages := make([]amqp.Publishing, len(bodies))
	for i, body := range bodies {
		messages[i] = amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
	}
	v.PublishMessages(queue, messages...)
}

// PublishMessages returns once the broker has confirmed every message.
func (v *Vhost) PublishMessages(queue string, messages ...amqp.Publishing) {
	v.t.Helper()
	conn, ch := v.open()
	defer conn.Close()
	v.must(ch.Confirm(false))
	confirms := make([]*amqp.DeferredConfirmation, len(messages))
	for i, message := range messages {
		var err error
		confirms[i], err = ch.PublishWithDeferredConfirm("", queue, false, false, message)
		v.must(err)
	}
	for i, confirm := range confirms {
		if !confirm.Wait() {
			v.t.Fatalf("the broker refused message %d for %q", i, queue)
		}
	}
}

// Inspect gives a queue's ready messages and consumers, fresh. It fails no test.
func (v *Vhost) Inspect(queue string) (amqp.Queue, error) {
	conn, err := amqp.Dial(v.URL())
	if err != nil {
		return amqp.Queue{}, err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return amqp.Queue{}, err
	}
	return ch.QueueDeclarePassive(queue, true, false, false, false, nil)
}

func (v *Vhost) open() (*amqp.Connection, *amqp.Channel) {
	v.t.Helper()
	conn, err := amqp.Dial(v.URL())
	v.must(err)
	ch, err := conn.Channel()
	v.must(err)
	return conn, ch
}

func (v *Vhost) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}
