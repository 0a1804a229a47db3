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
	Address, Vhost     string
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

const serverName = "server_name_indication"

// Target is the one reader of a login's URL. It passes on no parser's error, since those quote the password.
func (l Login) Target() (Target, error) {
	if strings.ContainsAny(l.URL, " \t\r\n") {
		return Target{}, errors.New("the URL holds a space or a newline: remove it, or percent-encode it")
	}
	u, err := url.Parse(l.URL)
	if err != nil || u.Scheme != "amqp" && u.Scheme != "amqps" || u.Opaque != "" || passwordSpills(l.URL, u) {
		return Target{}, errors.New("the URL is not an escaped amqp[s]://user:password@host:port/vhost: percent-encode characters such as # / ? %")
	}
	query, numbers := u.Query(), map[string]int64{}
	for name, bits := range map[string]int{"heartbeat": 32, "connection_timeout": 32, "channel_max": 17} {
		if numbers[name], err = strconv.ParseInt(query.Get(name), 10, bits); query.Has(name) && (err != nil || numbers[name] < 0) {
			return Target{}, errors.New("the URL needs numbers for heartbeat, connection_timeout and channel_max")
		}
	}
	config, err := l.TLSConfig()
	if err != nil {
		return Target{}, err
	}
	user, host, port := cmp.Or(u.User, url.UserPassword("guest", "guest")), cmp.Or(u.Hostname(), "localhost"), "5672"
	t := Target{
		Vhost: cmp.Or(strings.TrimPrefix(u.Path, "/"), "/"), Username: user.Username(),
		External: strings.EqualFold(query.Get("auth_mechanism"), "external"), Timeout: time.Duration(numbers["connection_timeout"]) * time.Millisecond,
	}
	t.Password, _ = user.Password()
	if u.Scheme == "amqps" {
		t.TLS, port, config.ServerName = config, "5671", cmp.Or(query.Get(serverName), host)
	}
	t.Address = net.JoinHostPort(host, cmp.Or(u.Port(), port))
	t.Location = (&url.URL{Scheme: u.Scheme, Host: t.Address, RawQuery: url.Values{serverName: query[serverName]}.Encode()}).String()
	return t, nil
}

// passwordSpills finds a URL such as amqp://user:12/34@host. It parses, but with pieces of the
// password as its port and vhost, which errors show.
func passwordSpills(raw string, u *url.URL) bool {
	return strings.Contains(raw, "#") || u.User == nil && !u.Query().Has("auth_mechanism") && strings.Contains(raw, "@")
}
