// Package rabbitmq is all broker I/O: reading a Secret's address, AMQP connections, and the management API.
package rabbitmq

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// SecretData is the data of a Kubernetes Secret.
type SecretData = map[string][]byte

// An Endpoint is a vhost and everything that it takes to reach it. Only equal endpoints share
// connections and observations.
type Endpoint struct {
	Login contract.Login
	// Address is the AMQP host and port.
	Address, Vhost, Username string
	// ManagementURL has no credentials, and ends before /api.
	ManagementURL string

	managementUser, managementPassword string
}

// String leaves out the credentials.
func (e Endpoint) String() string { return fmt.Sprintf("vhost %q at %s", e.Vhost, e.Address) }

// Has tells whether something was declared in this vhost, at this address.
func (e Endpoint) IsLocationOf(declared *v1alpha1.Declared) bool {
	return declared != nil && declared.Broker == e.Address && declared.Vhost == e.Vhost
}

// ParseSecret reads either Secret shape. A vhost that is not empty overrides the URI's.
// No error quotes a value that could hold a password.
func ParseSecret(data SecretData, vhost string) (Endpoint, error) {
	uri, err := amqpURI(data)
	if err != nil {
		return Endpoint{}, err
	}
	vhost = cmp.Or(vhost, strings.TrimPrefix(uri.Path, "/"), "/")
	if len(vhost) > maxShortString {
		return Endpoint{}, fmt.Errorf("the vhost in uri has more than %d bytes", maxShortString)
	}
	// Java and Ruby clients read a URL that ends in / as the vhost "", so it is always spelled out.
	uri.Path, uri.RawPath = "/"+vhost, "/"+url.PathEscape(vhost)

	login := contract.Login{
		URL: uri.String(), CA: string(data[contract.KeyCA]),
		Cert: string(data[contract.KeyCert]), Key: string(data[contract.KeyKey]),
	}
	target, err := login.Target()
	if err != nil {
		return Endpoint{}, err
	}
	management, err := managementURI(text(data, "managementUri"), uri)
	if err != nil {
		return Endpoint{}, err
	}
	user := cmp.Or(management.User, uri.User)
	password, _ := user.Password()
	management.User = nil
	return Endpoint{
		Login: login, Address: target.Address, Vhost: target.Vhost, Username: target.Username,
		ManagementURL: management.String(), managementUser: user.Username(), managementPassword: password,
	}, nil
}

// WorkerEndpoint reads the workers' own Secret. Without an address it gets the broker's address and
// CA, but never the broker's credentials or client certificate. The last resort is ca.
func WorkerEndpoint(data SecretData, broker Endpoint, ca string) (Endpoint, error) {
	if text(data, "uri") == "" && text(data, "host") == "" {
		if !hasCredentials(data) {
			return Endpoint{}, errors.New("it needs the key uri, or the keys username and password")
		}
		target, err := broker.Login.Target()
		if err != nil {
			return Endpoint{}, err
		}
		data = WithDefaultCA(data, broker.Login.CA)
		data["uri"] = []byte(target.Location)
	}
	return ParseSecret(WithDefaultCA(data, ca), broker.Vhost)
}

// ParseCA reads the Secret of a caRef.
func ParseCA(data SecretData) (string, error) {
	ca := string(data[contract.KeyCA])
	if ca == "" {
		return "", errors.New("it needs the key " + contract.KeyCA)
	}
	_, err := contract.Login{CA: ca}.TLSConfig()
	return ca, err
}

// WithDefaultCA gives a login's Secret a CA, unless it has its own.
func WithDefaultCA(data SecretData, ca string) SecretData {
	both := SecretData{}
	maps.Copy(both, data)
	both[contract.KeyCA] = []byte(cmp.Or(string(data[contract.KeyCA]), ca))
	return both
}

// WithCA is WithDefaultCA with the CA of ParseCA.
func WithCA(data, caData SecretData) (SecretData, error) {
	ca, err := ParseCA(caData)
	return WithDefaultCA(data, ca), err
}
