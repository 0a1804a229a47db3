package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/contract"
)

const (
	// These are keys of the broker's Secret.
	keyURI           = "uri"
	keyManagementURI = "managementUri"
	// serverNameParameter is the parameter of an AMQP URL that names the host for which the certificate is checked.
	serverNameParameter = "server_name_indication"
)

// brokerFlags say where the broker is from here, if that is not where its Secret says.
type brokerFlags struct {
	url           string
	managementURL string
}

func (f *brokerFlags) addURLFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "url", "",
		"The broker's URL as this machine reaches it, such as amqp://localhost:5672 for a port-forward. "+
			"If it has no user, the Secret's credentials are used")
}

func (f *brokerFlags) addFlags(cmd *cobra.Command) {
	f.addURLFlag(cmd)
	cmd.Flags().StringVar(&f.managementURL, "management-url", "",
		"The management API's URL as this machine reaches it, such as http://localhost:15672. By default it is the Secret's, at the host of --url")
}

func (f *brokerFlags) hasCredentials() bool { return strings.Contains(f.url, "@") }

// endpoint returns what the WorkQueue's Secret says, as the flags change it. If --url has credentials,
// the Secret need not be readable.
func (f *brokerFlags) endpoint(ctx context.Context, c cluster, wq *v1alpha1.WorkQueue) (rabbitmq.Endpoint, error) {
	fromSecret, data, err := f.readSecret(ctx, c, wq.Spec.Broker)
	if err != nil && !f.hasCredentials() {
		return rabbitmq.Endpoint{}, fmt.Errorf("%w\nTo go without the Secret, add --url amqp://USER:PASSWORD@HOST:PORT", err)
	}
	if f.url == "" {
		return fromSecret, nil
	}

	vhost := cmp.Or(wq.Spec.Broker.Vhost, fromSecret.Vhost)
	if vhost == "" && wq.Status.Declared != nil {
		vhost = wq.Status.Declared.Vhost
	}
	// The Secret's managementUri may have credentials of its own. They are not used if --url has some.
	managementURI := string(data[keyManagementURI])
	if f.hasCredentials() {
		managementURI = cmp.Or(f.managementURL, fromSecret.ManagementURL)
	}
	endpoint, err := f.applyURL(fromSecret, managementURI, vhost)
	if err != nil {
		return rabbitmq.Endpoint{}, err
	}
	if f.managementURL == "" {
		endpoint.ManagementURL = withHostOf(endpoint.ManagementURL, endpoint.Address)
	}
	return endpoint, nil
}

// readSecret returns the Secret's endpoint and its data, with --management-url applied to both.
func (f *brokerFlags) readSecret(ctx context.Context, c cluster, broker v1alpha1.Broker) (rabbitmq.Endpoint, rabbitmq.SecretData, error) {
	data, err := c.getBrokerSecret(ctx, broker)
	if err != nil {
		return rabbitmq.Endpoint{}, nil, err
	}
	if f.managementURL != "" {
		data[keyManagementURI] = []byte(f.managementURL)
	}
	endpoint, err := rabbitmq.ParseSecret(data, broker.Vhost)
	if err != nil {
		return endpoint, data, fmt.Errorf("the broker's Secret %q, or --management-url: %w", broker.SecretRef.Name, err)
	}
	return endpoint, data, nil
}

// applyURL puts --url in place of the Secret's address, and keeps from the Secret what --url leaves out.
// It builds the data of a Secret, so that the result is checked as the operator would check it.
func (f *brokerFlags) applyURL(fromSecret rabbitmq.Endpoint, managementURI, vhost string) (rabbitmq.Endpoint, error) {
	data := rabbitmq.SecretData{
		keyURI:           []byte(f.url),
		keyManagementURI: []byte(managementURI),
		contract.KeyCA:   []byte(fromSecret.Login.CA),
	}
	if !f.hasCredentials() {
		data[contract.KeyCert] = []byte(fromSecret.Login.Cert)
		data[contract.KeyKey] = []byte(fromSecret.Login.Key)
	}
	fromFlag, err := rabbitmq.ParseSecret(data, "")
	if err != nil {
		return rabbitmq.Endpoint{}, fmt.Errorf("--url: %w", err)
	}
	flagNamesVhost := fromFlag.Vhost != "/"
	if flagNamesVhost && vhost != "" && fromFlag.Vhost != vhost {
		return rabbitmq.Endpoint{}, fmt.Errorf("--url names vhost %q, but the WorkQueue is in %q: leave the vhost out",
			fromFlag.Vhost, vhost)
	}

	merged, err := f.mergeURLs(fromFlag.Login.URL, fromSecret.Login.URL)
	if err != nil {
		return rabbitmq.Endpoint{}, err
	}
	data[keyURI] = []byte(merged)
	return rabbitmq.ParseSecret(data, vhost)
}

// mergeURLs adds the Secret's credentials and TLS settings to the flag's URL, where that has none.
func (f *brokerFlags) mergeURLs(flagURL, secretURL string) (string, error) {
	merged, flagErr := url.Parse(flagURL)
	original, secretErr := url.Parse(secretURL)
	if flagErr != nil || secretErr != nil {
		return "", errors.New("the broker's URL cannot be read") // The parser's error would quote the password.
	}
	if !f.hasCredentials() {
		merged.User = original.User
		merged.RawQuery = cmp.Or(merged.RawQuery, original.RawQuery)
	}

	// Through a port-forward, the certificate is still for the name in the Secret.
	isPortForward := merged.Hostname() == "localhost" || net.ParseIP(merged.Hostname()).IsLoopback()
	query := merged.Query()
	if isPortForward && original.Scheme == "amqps" && !query.Has(serverNameParameter) {
		query.Set(serverNameParameter, cmp.Or(original.Query().Get(serverNameParameter), original.Hostname()))
		merged.RawQuery = query.Encode()
	}
	return merged.String(), nil
}

// withHostOf moves a management URL to the host of an AMQP address. It leaves one that names no port.
func withHostOf(managementURL, amqpAddress string) string {
	u, err := url.Parse(managementURL)
	if err != nil || u.Port() == "" {
		return managementURL
	}
	host, _, _ := net.SplitHostPort(amqpAddress)
	u.Host = net.JoinHostPort(host, u.Port())
	return u.String()
}
