package migrate

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"strings"
)

var amqpURL = regexp.MustCompile(`^amqps?://\S+$`)

// A connection is how a trigger reaches its broker.
type connection struct {
	// host is KEDA's name for the broker's whole URL.
	host     parameter
	username parameter
	password parameter
	ca       parameter
	cert     parameter
	key      parameter

	// hostname and vhost are "" if the input does not tell them.
	hostname string
	vhost    string
	// usesManagementAPI is true if host is the management API's URL, and not an AMQP one.
	usesManagementAPI bool
	// hostEnvVar is the workers' environment variable that the trigger names for host, if any.
	hostEnvVar string
}

// readConnection follows KEDA's precedence: first the trigger's metadata, then its authentication, and
// then the workers' environment variables.
func readConnection(o *object, r resolver, path string, spec triggerSpec) (*connection, error) {
	auth, err := r.authentication(spec.Auth)
	if err != nil {
		return nil, err
	}
	inMetadata := func(field, value string) parameter {
		if value == "" {
			return parameter{}
		}
		return parameter{place: path + ".metadata." + field, value: strings.TrimSpace(value)}
	}

	metadata := spec.Metadata
	c := &connection{
		host:       cmp.Or(inMetadata("host", metadata.Host), auth.parameters["host"], r.envVar(metadata.HostFromEnv, ""), auth.missing),
		username:   cmp.Or(auth.parameters["username"], r.envVar(metadata.UsernameFromEnv, "")),
		password:   cmp.Or(auth.parameters["password"], r.envVar(metadata.PasswordFromEnv, "")),
		ca:         auth.parameters["ca"],
		cert:       auth.parameters["cert"],
		key:        auth.parameters["key"],
		hostEnvVar: metadata.HostFromEnv,
	}
	protocol := cmp.Or(inMetadata("protocol", metadata.Protocol), auth.parameters["protocol"])
	c.usesManagementAPI = protocol.value == "http" || strings.HasPrefix(c.host.value, "http")

	hostname, vhostInURL := splitURL(c.host.value)
	c.hostname = hostname
	c.vhost = vhostInURL
	vhost := cmp.Or(inMetadata("vhostName", metadata.VhostName), auth.parameters["vhostName"])
	if vhost.isGiven() {
		c.vhost = vhost.value
		if vhost.value == "" {
			o.warn("the vhost is in %s, which is not in the input. Set spec.broker.vhost before you apply: it cannot be changed later.",
				vhost.place)
		}
	}
	return c, nil
}

// surelyDiffersFrom reports whether the input shows the two to lead to different brokers or vhosts.
func (c *connection) surelyDiffersFrom(other *connection) bool {
	return knownToDiffer(c.vhost, other.vhost) || knownToDiffer(c.hostname, other.hostname)
}

// surelyMatches reports whether the input shows the two to lead to the same broker and vhost.
func (c *connection) surelyMatches(other *connection) bool {
	sameHostname := c.hostname != "" && c.hostname == other.hostname
	sameBroker := c.host == other.host || sameHostname
	return sameBroker && c.vhost == other.vhost
}

// isBrokerURL reports whether a setting of the worker is the AMQP URL of this connection's vhost, as
// far as the input shows.
func (c *connection) isBrokerURL(setting parameter) bool {
	if setting.value == "" {
		// The value is not in the input, but it may come from the same place as KEDA's.
		samePlace := setting.isGiven() && setting.place == c.host.place
		return samePlace && !c.usesManagementAPI
	}
	if !amqpURL.MatchString(setting.value) {
		return false
	}
	hostname, vhost := splitURL(setting.value)
	return !knownToDiffer(serviceName(hostname), serviceName(c.hostname)) && !knownToDiffer(vhost, c.vhost)
}

// serviceName returns the part that all the DNS names of a Service share.
func serviceName(hostname string) string {
	if net.ParseIP(hostname) != nil {
		return hostname
	}
	name, _, _ := strings.Cut(hostname, ".")
	return name
}

// knownToDiffer takes "" for unknown.
func knownToDiffer(a, b string) bool { return a != "" && b != "" && a != b }

// splitURL returns the hostname and vhost of an AMQP or management URL. It returns neither for a URL
// with a placeholder, or one in which a piece of the password could pass for them.
func splitURL(raw string) (hostname, vhost string) {
	scheme, rest, ok := strings.Cut(raw, "://")
	if !ok {
		return "", ""
	}
	endOfCredentials := strings.LastIndex(rest, "@") + 1
	credentials := rest[:endOfCredentials]
	address := rest[endOfCredentials:]
	if strings.Contains(credentials, "/") || strings.Contains(address, "$") {
		return "", ""
	}
	u, err := url.Parse("//" + address)
	if err != nil {
		return "", ""
	}

	vhost = strings.TrimPrefix(u.Path, "/")
	if strings.HasPrefix(scheme, "http") {
		// What comes before the path's last segment is the management API's prefix.
		path := u.EscapedPath()
		vhost, _ = url.PathUnescape(path[strings.LastIndex(path, "/")+1:])
	}
	return strings.ToLower(u.Hostname()), vhostOrDefault(vhost)
}
