package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/contract"
)

// addresses are where the broker is from here, if that is not where its Secret says.
type addresses struct{ amqp, management string }

func (a *addresses) addURLFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.amqp, "url", "",
		"The broker's address from here, such as amqp://localhost:5672 for a port-forward. Without a user in it, the login is the Secret's")
}

func (a *addresses) addFlags(cmd *cobra.Command) {
	a.addURLFlag(cmd)
	cmd.Flags().StringVar(&a.management, "management-url", "",
		"The management API's address from here, such as http://localhost:15672. By default it is the Secret's, at the host of --url")
}

// A link is an open connection to a WorkQueue's vhost.
type link struct {
	*client.Conn
	client *rabbitmq.Client
}

func (l link) close() {
	rabbitmq.Hangup(l.Connection)
	l.client.Close()
}

func (c cluster) dialBroker(ctx context.Context, wq *v1alpha1.WorkQueue, at addresses, purpose string) (l link, err error) {
	endpoint, err := c.endpoint(ctx, wq, at)
	if err != nil {
		return l, err
	}
	l.client = rabbitmq.NewClient(endpoint, rabbitmq.Guard{})
	l.Conn, err = client.Open(func(filter client.Filter) (*amqp.Connection, error) {
		return l.client.DialFiltered(ctx, "plugin: "+purpose, filter)
	})
	if rabbitmq.KindOf(err) == rabbitmq.BrokerUnreachable {
		if at.amqp != "" {
			return l, fmt.Errorf("no broker answers at %s. Check --url, and that the port-forward runs", endpoint.Address)
		}
		scheme, _, _ := strings.Cut(endpoint.Login.URL, ":")
		_, port, _ := net.SplitHostPort(endpoint.Address)
		return l, fmt.Errorf("%w\nFrom outside the cluster, run kubectl port-forward to the broker, and add --url %s://localhost:%s", err, scheme, port)
	}
	return l, err
}

func (c cluster) endpoint(ctx context.Context, wq *v1alpha1.WorkQueue, at addresses) (stored rabbitmq.Endpoint, err error) {
	hasLogin := strings.Contains(at.amqp, "@")
	data, err := c.brokerSecret(ctx, wq.Spec.Broker)
	if err == nil {
		if at.management != "" {
			data["managementUri"] = []byte(at.management)
		}
		if stored, err = rabbitmq.ParseSecret(data, wq.Spec.Broker.Vhost); err != nil {
			err = fmt.Errorf("the broker's Secret %q, or --management-url: %w", wq.Spec.Broker.SecretRef.Name, err)
		}
	}
	switch {
	case err != nil && !hasLogin:
		return stored, fmt.Errorf("%w\nTo go without the Secret, add --url amqp://USER:PASSWORD@HOST:PORT", err)
	case at.amqp == "":
		return stored, nil
	}
	vhost := cmp.Or(wq.Spec.Broker.Vhost, stored.Vhost)
	if declared := wq.Status.Declared; declared != nil {
		vhost = cmp.Or(vhost, declared.Vhost)
	}
	management := string(data["managementUri"])
	if hasLogin {
		management = cmp.Or(at.management, stored.ManagementURL)
	}
	given, err := redirect(stored, at.amqp, management, vhost)
	if moved, bad := url.Parse(given.ManagementURL); err == nil && bad == nil && at.management == "" && moved.Port() != "" {
		host, _, _ := net.SplitHostPort(given.Address)
		moved.Host = net.JoinHostPort(host, moved.Port())
		given.ManagementURL = moved.String()
	}
	return given, err
}

// brokerSecret is the login, with the CA of caRef.
func (c cluster) brokerSecret(ctx context.Context, broker v1alpha1.Broker) (rabbitmq.SecretData, error) {
	var login, ca corev1.Secret
	if err := c.Get(ctx, c.key(broker.SecretRef.Name), &login); err != nil {
		return nil, err
	}
	data := rabbitmq.SecretData{}
	if maps.Copy(data, login.Data); broker.CARef == nil {
		return data, nil
	}
	if err := c.Get(ctx, c.key(broker.CARef.Name), &ca); err != nil {
		return nil, err
	}
	data, err := rabbitmq.WithCA(data, ca.Data)
	if err != nil {
		return nil, fmt.Errorf("the CA's Secret %q: %w", ca.Name, err)
	}
	return data, nil
}

// redirect puts an address in place of the Secret's, and keeps from the Secret what the address leaves out.
func redirect(stored rabbitmq.Endpoint, address, management, vhost string) (rabbitmq.Endpoint, error) {
	hasLogin := strings.Contains(address, "@")
	data := rabbitmq.SecretData{"uri": []byte(address), "managementUri": []byte(management), contract.KeyCA: []byte(stored.Login.CA)}
	if !hasLogin {
		data[contract.KeyCert], data[contract.KeyKey] = []byte(stored.Login.Cert), []byte(stored.Login.Key)
	}
	given, err := rabbitmq.ParseSecret(data, "")
	if err != nil {
		return given, fmt.Errorf("--url: %w", err)
	}
	if given.Vhost != "/" && vhost != "" && given.Vhost != vhost {
		return given, fmt.Errorf("--url names vhost %q, but the WorkQueue is in %q: leave the vhost out", given.Vhost, vhost)
	}
	target, badTarget := url.Parse(given.Login.URL)
	original, badOriginal := url.Parse(stored.Login.URL)
	if badTarget != nil || badOriginal != nil {
		return given, errors.New("the broker's URL cannot be read") // the parser's error quotes the password
	}
	if !hasLogin {
		target.User, target.RawQuery = original.User, cmp.Or(target.RawQuery, original.RawQuery)
	}
	// Through a port-forward, the certificate is still for the name in the Secret.
	const serverName = "server_name_indication"
	forwarded := target.Hostname() == "localhost" || net.ParseIP(target.Hostname()).IsLoopback()
	if query := target.Query(); forwarded && original.Scheme == "amqps" && !query.Has(serverName) {
		query.Set(serverName, cmp.Or(original.Query().Get(serverName), original.Hostname()))
		target.RawQuery = query.Encode()
	}
	data["uri"] = []byte(target.String())
	return rabbitmq.ParseSecret(data, vhost)
}
