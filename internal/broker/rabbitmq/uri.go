package rabbitmq

// This file turns what people write in a Secret into URLs that every client reads alike.

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"workqueue.dev/operator/internal/contract"
)

// RabbitMQ's default ports.
const (
	amqpPort          = "5672"
	amqpTLSPort       = "5671"
	managementPort    = "15672"
	managementTLSPort = "15671"
)

var hostName = regexp.MustCompile(`^[a-z0-9_.-]{1,253}$`)

// amqpURI starts from the key uri, if there is one. The keys host, port, username and password each
// override their part of it.
func amqpURI(data SecretData) (*url.URL, error) {
	uri, err := baseURI(data)
	if err != nil {
		return nil, err
	}
	for name := range uri.Query() {
		if strings.HasSuffix(strings.ToLower(name), "file") {
			return nil, errors.New("uri has a parameter that names a local file, such as cacertfile; " +
				"put the content in the keys ca.crt, tls.crt and tls.key")
		}
	}
	uri.Host, err = hostAndPort(data, uri)
	if err != nil {
		return nil, err
	}
	uri.User = credentials(data, uri.User)
	return uri, nil
}

func baseURI(data SecretData) (*url.URL, error) {
	if raw := trimmed(data, "uri"); raw != "" {
		return parseURI("uri", raw, "amqp")
	}
	if trimmed(data, "host") == "" || !hasCredentials(data) {
		return nil, errors.New("it needs the key uri, or the keys host, username and password")
	}
	port := trimmed(data, "port")
	hasCertificates := len(data[contract.KeyCA]) > 0 || len(data[contract.KeyCert]) > 0
	if port == amqpTLSPort || (hasCertificates && port != amqpPort) {
		return &url.URL{Scheme: "amqps"}, nil
	}
	return &url.URL{Scheme: "amqp"}, nil
}

func hostAndPort(data SecretData, uri *url.URL) (string, error) {
	host := strings.ToLower(cmp.Or(strings.Trim(trimmed(data, "host"), "[]"), uri.Hostname()))
	if net.ParseIP(host) == nil && !hostName.MatchString(host) {
		return "", errors.New("the host must be a bare name or IP address, with no scheme, port or path")
	}
	defaultPort := amqpPort
	if uri.Scheme == "amqps" {
		defaultPort = amqpTLSPort
	}
	port := cmp.Or(trimmed(data, "port"), uri.Port(), defaultPort)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", errors.New("the port must be a number from 1 to 65535")
	}
	return net.JoinHostPort(host, port), nil
}

func credentials(data SecretData, fromURI *url.Userinfo) *url.Userinfo {
	username := trimmed(data, "username")
	if fromURI == nil && username == "" {
		fromURI = url.UserPassword("guest", "guest") // This is what AMQP clients assume.
	}
	uriPassword, _ := fromURI.Password()
	// A password may end in a space, but not in a line break.
	password := strings.TrimRight(string(data["password"]), "\r\n")
	return url.UserPassword(cmp.Or(username, fromURI.Username()), cmp.Or(password, uriPassword))
}

// managementURI is at the broker's host, unless the Secret gives one.
func managementURI(raw string, broker *url.URL) (*url.URL, error) {
	switch {
	case raw == "" && broker.Scheme == "amqps":
		return &url.URL{Scheme: "https", Host: net.JoinHostPort(broker.Hostname(), managementTLSPort)}, nil
	case raw == "":
		return &url.URL{Scheme: "http", Host: net.JoinHostPort(broker.Hostname(), managementPort)}, nil
	}
	// A browser shows the management page's address with #/ at its end.
	uri, err := parseURI("managementUri", strings.TrimSuffix(raw, "#/"), "http")
	if err != nil {
		return nil, err
	}
	if uri.Hostname() == "" || uri.RawQuery != "" || uri.ForceQuery {
		return nil, errors.New("managementUri must be http[s]://host:port, with a path prefix at most")
	}
	uri.Path = strings.TrimSuffix(strings.TrimRight(uri.Path, "/"), "/api")
	uri.RawPath = ""
	return uri, nil
}

// parseURI takes a password as people paste it, with a bare # or @, wherever that has one reading.
func parseURI(key, raw, plainScheme string) (*url.URL, error) {
	invalid := fmt.Errorf("%[1]s must be %[2]s[s]://user:password@host:port/..., on one line and without quotes, "+
		"with / and ? in a password, and @ and # after the host, percent-encoded", key, plainScheme)
	scheme, rest, _ := strings.Cut(raw, "://")
	scheme = strings.ToLower(scheme)
	if scheme != plainScheme && scheme != plainScheme+"s" {
		return nil, invalid
	}
	var user *url.Userinfo
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		if strings.ContainsAny(rest[:at], "/?\r\n") {
			return nil, invalid
		}
		name, password, _ := strings.Cut(rest[:at], ":")
		user = url.UserPassword(unescape(name), unescape(password))
		rest = rest[at+1:]
	}
	uri, err := url.Parse(scheme + "://" + rest)
	if err != nil || uri.Fragment != "" {
		return nil, invalid
	}
	uri.User = user
	return uri, nil
}

// unescape leaves text with a stray % as it is.
func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}
