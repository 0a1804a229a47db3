package rabbitmq

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"workqueue.dev/operator/internal/contract"
)

// maxVhostBytes is the length of an AMQP short string.
const maxVhostBytes = 255

// SecretData is the data of a Kubernetes Secret.
type SecretData = map[string][]byte

// ParseSecret reads a Secret that has either a uri, or a host, a username and a password. A vhost that
// is not empty overrides the URI's. No error quotes a value that could hold a password.
func ParseSecret(data SecretData, vhost string) (Endpoint, error) {
	uri, err := amqpURI(data)
	if err != nil {
		return Endpoint{}, err
	}
	vhost = cmp.Or(vhost, strings.TrimPrefix(uri.Path, "/"), "/")
	if len(vhost) > maxVhostBytes {
		return Endpoint{}, fmt.Errorf("the vhost in uri has more than %d bytes", maxVhostBytes)
	}
	// Java and Ruby clients read a URL that ends in / as the vhost "", so it is always spelled out.
	uri.Path = "/" + vhost
	uri.RawPath = "/" + url.PathEscape(vhost)

	login := contract.Login{
		URL:  uri.String(),
		CA:   string(data[contract.KeyCA]),
		Cert: string(data[contract.KeyCert]),
		Key:  string(data[contract.KeyKey]),
	}
	target, err := login.Target()
	if err != nil {
		return Endpoint{}, err
	}
	management, err := managementURI(trimmed(data, "managementUri"), uri)
	if err != nil {
		return Endpoint{}, err
	}
	user := cmp.Or(management.User, uri.User)
	password, _ := user.Password()
	management.User = nil
	return Endpoint{
		Login:              login,
		Address:            target.Address,
		Vhost:              target.Vhost,
		Username:           target.Username,
		ManagementURL:      management.String(),
		managementUser:     user.Username(),
		managementPassword: password,
	}, nil
}

// WorkerEndpoint reads the workers' own Secret. Without an address it gets the broker's address and
// CA, but never the broker's credentials or client certificate. With no other CA it gets defaultCA.
func WorkerEndpoint(data SecretData, broker Endpoint, defaultCA string) (Endpoint, error) {
	if trimmed(data, "uri") == "" && trimmed(data, "host") == "" {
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
	return ParseSecret(WithDefaultCA(data, defaultCA), broker.Vhost)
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

// WithDefaultCA gives a copy of a Secret that has the CA, unless it has its own.
func WithDefaultCA(data SecretData, ca string) SecretData {
	withCA := SecretData{}
	maps.Copy(withCA, data)
	withCA[contract.KeyCA] = []byte(cmp.Or(string(data[contract.KeyCA]), ca))
	return withCA
}

// WithCA is WithDefaultCA for the Secret of a caRef.
func WithCA(data, caData SecretData) (SecretData, error) {
	ca, err := ParseCA(caData)
	return WithDefaultCA(data, ca), err
}

// trimmed gives a key's value without the white space that echo and editors leave around it.
func trimmed(data SecretData, key string) string { return strings.TrimSpace(string(data[key])) }

func hasCredentials(data SecretData) bool {
	return trimmed(data, "username") != "" && len(data["password"]) > 0
}
