package rabbitmq

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// An Endpoint is a vhost and everything that it takes to reach it. It is comparable, and only equal
// endpoints share connections.
type Endpoint struct {
	Login contract.Login
	// Address is the AMQP host and port.
	Address  string
	Vhost    string
	Username string
	// ManagementURL has no credentials, and ends before /api.
	ManagementURL string

	managementUser     string
	managementPassword string
}

// String leaves out the credentials.
func (e Endpoint) String() string { return fmt.Sprintf("vhost %q at %s", e.Vhost, e.Address) }

// IsLocationOf tells whether a status was declared in this vhost, at this address.
func (e Endpoint) IsLocationOf(declared *v1alpha1.Declared) bool {
	return declared != nil && declared.Broker == e.Address && declared.Vhost == e.Vhost
}

// passwords are the endpoint's, with the form in which a request carries one. The longest comes first,
// since it may contain another.
func (e Endpoint) passwords() []string {
	passwords := []string{
		base64.StdEncoding.EncodeToString([]byte(e.managementUser + ":" + e.managementPassword)),
		e.managementPassword,
	}
	if uri, err := url.Parse(e.Login.URL); err == nil {
		password, _ := uri.User.Password()
		passwords = append(passwords, password)
	}
	slices.SortFunc(passwords, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(passwords, func(password string) bool { return password == "" })
}
