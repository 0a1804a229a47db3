package rabbitmq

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

// This file mends what people write in a Secret into a URL that every client reads alike.

const maxShortString = 255

var hostName = regexp.MustCompile(`^[a-z0-9_.-]{1,253}$`)

// text drops what echo and editors leave around a value.
func text(data SecretData, key string) string { return strings.TrimSpace(string(data[key])) }

func hasCredentials(data SecretData) bool {
	return text(data, "username") != "" && len(data["password"]) > 0
}

func amqpURI(data SecretData) (*url.URL, error) {
	uri := &url.URL{Scheme: "amqp"}
	host, port := text(data, "host"), text(data, "port")
	switch raw := text(data, "uri"); {
	case raw != "":
		var err error
		if uri, err = parseURI("uri", raw, "amqp"); err != nil {
			return nil, err
		}
	case host == "" || !hasCredentials(data):
		return nil, errors.New("it needs the key uri, or the keys host, username and password")
	case port == "5671", port != "5672" && len(data[contract.KeyCA])+len(data[contract.KeyCert]) > 0:
		uri.Scheme = "amqps"
	}
	for name := range uri.Query() {
		if strings.HasSuffix(strings.ToLower(name), "file") {
			return nil, errors.New("uri has a parameter that names a local file, such as cacertfile; " +
				"put the content in the keys ca.crt, tls.crt and tls.key")
		}
	}

	host = strings.ToLower(cmp.Or(strings.Trim(host, "[]"), uri.Hostname()))
	if net.ParseIP(host) == nil && !hostName.MatchString(host) {
		return nil, errors.New("the host must be a bare name or IP address, with no scheme, port or path")
	}
	port = cmp.Or(port, uri.Port(), map[string]string{"amqp": "5672", "amqps": "5671"}[uri.Scheme])
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return nil, errors.New("the port must be a number from 1 to 65535")
	}
	uri.Host = net.JoinHostPort(host, port)

	if uri.User == nil && text(data, "username") == "" {
		uri.User = url.UserPassword("guest", "guest") // what AMQP clients assume
	}
	password, _ := uri.User.Password()
	// A password may end in a space, but not in a line break.
	password = cmp.Or(strings.TrimRight(string(data["password"]), "\r\n"), password)
	uri.User = url.UserPassword(cmp.Or(text(data, "username"), uri.User.Username()), password)
	return uri, nil
}

func managementURI(raw string, broker *url.URL) (*url.URL, error) {
	switch {
	case raw == "" && broker.Scheme == "amqps":
		return &url.URL{Scheme: "https", Host: net.JoinHostPort(broker.Hostname(), "15671")}, nil
	case raw == "":
		return &url.URL{Scheme: "http", Host: net.JoinHostPort(broker.Hostname(), "15672")}, nil
	}
	// A browser shows the management page's address with #/ at its end.
	uri, err := parseURI("managementUri", strings.TrimSuffix(raw, "#/"), "http")
	if err != nil {
		return nil, err
	}
	if uri.Hostname() == "" || uri.RawQuery != "" || uri.ForceQuery {
		return nil, errors.New("managementUri must be http[s]://host:port, with a path prefix at most")
	}
	uri.Path, uri.RawPath = strings.TrimSuffix(strings.TrimRight(uri.Path, "/"), "/api"), ""
	return uri, nil
}

// parseURI takes a password as people paste it, with a bare # or @, wherever that has one reading.
func parseURI(key, raw, scheme string) (*url.URL, error) {
	invalid := fmt.Errorf("%[1]s must be %[2]s[s]://user:password@host:port/..., on one line and without quotes, "+
		"with / and ? in a password, and @ and # after the host, percent-encoded", key, scheme)
	given, rest, _ := strings.Cut(raw, "://")
	if given = strings.ToLower(given); given != scheme && given != scheme+"s" {
		return nil, invalid
	}
	var user *url.Userinfo
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		if strings.ContainsAny(rest[:at], "/?\r\n") {
			return nil, invalid
		}
		name, password, _ := strings.Cut(rest[:at], ":")
		user, rest = url.UserPassword(unescape(name), unescape(password)), rest[at+1:]
	}
	uri, err := url.Parse(given + "://" + rest)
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
