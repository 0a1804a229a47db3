package contract

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// A Target is what a Login says, with AMQP's defaults for what it leaves out.
type Target struct {
	// Address is the host and port.
	Address            string
	Vhost              string
	Username, Password string
	// External is true if the client certificate is the login.
	External bool
	// TLS is nil for a plain connection.
	TLS *tls.Config
	// Timeout is for connecting, and 0 if the URL states none.
	Timeout time.Duration
	// Location is the URL without its login and vhost.
	Location string
}

// The query parameters of a URL that are read.
const (
	paramServerName    = "server_name_indication"
	paramAuthMechanism = "auth_mechanism"
	paramTimeout       = "connection_timeout"
)

// Target is the one reader of a login's URL. It passes on no parser's error, since those quote the password.
func (l Login) Target() (Target, error) {
	u, err := parseURL(l.URL)
	if err != nil {
		return Target{}, err
	}
	query := u.Query()
	numbers, err := numericParameters(query)
	if err != nil {
		return Target{}, err
	}
	config, err := l.TLSConfig()
	if err != nil {
		return Target{}, err
	}

	user := cmp.Or(u.User, url.UserPassword("guest", "guest"))
	password, _ := user.Password()
	target := Target{
		Vhost:    cmp.Or(strings.TrimPrefix(u.Path, "/"), "/"),
		Username: user.Username(),
		Password: password,
		External: strings.EqualFold(query.Get(paramAuthMechanism), "external"),
		Timeout:  time.Duration(numbers[paramTimeout]) * time.Millisecond,
	}
	host := cmp.Or(u.Hostname(), "localhost")
	defaultPort := "5672"
	if u.Scheme == "amqps" {
		config.ServerName = cmp.Or(query.Get(paramServerName), host)
		target.TLS = config
		defaultPort = "5671"
	}
	target.Address = net.JoinHostPort(host, cmp.Or(u.Port(), defaultPort))
	location := url.URL{Scheme: u.Scheme, Host: target.Address, RawQuery: url.Values{paramServerName: query[paramServerName]}.Encode()}
	target.Location = location.String()
	return target, nil
}

var errNotEscaped = errors.New(
	"the URL is not an escaped amqp[s]://user:password@host:port/vhost: percent-encode characters such as # / ? %")

func parseURL(raw string) (*url.URL, error) {
	if strings.ContainsAny(raw, " \t\r\n") {
		return nil, errors.New("the URL holds a space or a newline: remove it, or percent-encode it")
	}
	u, err := url.Parse(raw)
	if err != nil {
		return nil, errNotEscaped
	}
	isAMQP := u.Scheme == "amqp" || u.Scheme == "amqps"
	if !isAMQP || u.Opaque != "" || hasUnescapedPassword(raw, u) {
		return nil, errNotEscaped
	}
	return u, nil
}

// hasUnescapedPassword finds a URL such as amqp://user:12/34@host. It parses, but with pieces of the
// password as its port and vhost, which errors would show.
func hasUnescapedPassword(raw string, u *url.URL) bool {
	if strings.Contains(raw, "#") {
		return true
	}
	hasNoLogin := u.User == nil && !u.Query().Has(paramAuthMechanism)
	return hasNoLogin && strings.Contains(raw, "@")
}

// numericParameters checks the numbers that amqp091-go would refuse with an error that quotes the URL.
func numericParameters(query url.Values) (map[string]int64, error) {
	numbers := map[string]int64{}
	for name, bits := range map[string]int{"heartbeat": 32, paramTimeout: 32, "channel_max": 17} {
		if !query.Has(name) {
			continue
		}
		number, err := strconv.ParseInt(query.Get(name), 10, bits)
		if err != nil || number < 0 {
			return nil, errors.New("the URL needs numbers for heartbeat, connection_timeout and channel_max")
		}
		numbers[name] = number
	}
	return numbers, nil
}
