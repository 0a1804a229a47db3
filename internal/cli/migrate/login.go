package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A login is how a trigger reaches its broker.
type login struct {
	host, username, password, ca, cert, key source
	// vhost and hostname are "" where the input does not tell them.
	vhost, hostname string
	// management is true if host is the management API's URL.
	management bool
	// hostVariable is the workers' variable that the trigger names for host, if any.
	hostVariable string
}

type keyReference struct {
	Parameter string `json:"parameter"`
	Name      string `json:"name"`
	Key       string `json:"key"`
}

type authSpec struct {
	Secrets    []keyReference `json:"secretTargetRef"`
	ConfigMaps []keyReference `json:"configMapTargetRef"`
	Env        []struct {
		Parameter string `json:"parameter"`
		Name      string `json:"name"`
		Container string `json:"containerName"`
	} `json:"env"`
}

// readLogin has KEDA's precedence: the trigger's metadata, its authentication, the workers' variables.
func readLogin(o *object, s scope, t *trigger) (*login, error) {
	auth, err := s.parameters(t)
	if err != nil {
		return nil, err
	}
	stated := func(field, value string) source {
		if value == "" {
			return source{}
		}
		return source{place: t.path + ".metadata." + field, value: strings.TrimSpace(value)}
	}
	m := t.Metadata
	l := &login{
		host:     cmp.Or(stated("host", m.Host), auth["host"], s.variable(m.HostFromEnv, ""), auth[missingHost]),
		username: cmp.Or(auth["username"], s.variable(m.UsernameFromEnv, "")),
		password: cmp.Or(auth["password"], s.variable(m.PasswordFromEnv, "")),
		ca:       auth["ca"], cert: auth["cert"], key: auth["key"], hostVariable: m.HostFromEnv,
	}
	protocol := cmp.Or(stated("protocol", m.Protocol), auth["protocol"])
	l.management = protocol.value == "http" || strings.HasPrefix(l.host.value, "http")
	l.hostname, l.vhost = splitURL(l.host.value)
	if vhost := cmp.Or(stated("vhostName", m.VhostName), auth["vhostName"]); vhost.place != "" {
		if l.vhost = vhost.value; l.vhost == "" {
			o.warn("the vhost is in %s, which is not in the input. Set spec.broker.vhost before you apply: it cannot be changed later.", vhost.place)
		}
	}
	return l, nil
}

// missingHost stands for the host of an authentication that is not in the input.
const missingHost = ""

func (s scope) parameters(t *trigger) (map[string]source, error) {
	if t.Auth.Name == "" {
		return nil, nil
	}
	k, namespace := kindAuth, s.namespace
	if t.Auth.Kind == kindClusterAuth.name {
		k, namespace = kindClusterAuth, ""
	}
	auth := s.in.find(k, namespace, t.Auth.Name)
	if auth == nil {
		return map[string]source{missingHost: {place: fmt.Sprintf("%s %q, which is not in the input", k.name, t.Auth.Name)}}, nil
	}
	var spec authSpec
	unread, err := auth.decode("spec", auth.Spec, &spec)
	if err != nil {
		return nil, fmt.Errorf("%s in %s: %w", auth, auth.file, err)
	}
	auth.warnUnread(unread)

	found := map[string]source{}
	for _, ref := range spec.Env {
		found[ref.Parameter] = s.variable(ref.Name, ref.Container)
	}
	for i, ref := range slices.Concat(spec.ConfigMaps, spec.Secrets) {
		holder := kindSecret
		if i < len(spec.ConfigMaps) {
			holder = kindConfigMap
		}
		at := scope{in: s.in, namespace: namespace}.entry(holder, ref.Name, ref.Key)
		if k == kindClusterAuth {
			at.place, at.secret = at.place+" in KEDA's namespace", ""
		}
		found[ref.Parameter] = at
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if !slices.Contains([]string{"host", "protocol", "vhostName", "username", "password", "tls", "ca", "cert", "key"}, name) {
			auth.warn("the parameter %q is not carried over.", name)
		}
	}
	return found, nil
}

// splitURL gives nothing for a URL in which a piece of the password could pass for the host or the vhost.
func splitURL(raw string) (hostname, vhost string) {
	scheme, rest, ok := strings.Cut(raw, "://")
	at := strings.LastIndex(rest, "@")
	if !ok || strings.Contains(rest[:at+1], "/") || strings.Contains(rest[at+1:], "$") {
		return "", ""
	}
	u, err := url.Parse("//" + rest[at+1:])
	if err != nil {
		return "", ""
	}
	vhost = strings.TrimPrefix(u.Path, "/")
	if strings.HasPrefix(scheme, "http") {
		// What comes before the last part is the management API's prefix.
		path := u.EscapedPath()
		vhost, _ = url.PathUnescape(path[strings.LastIndex(path, "/")+1:])
	}
	return strings.ToLower(u.Hostname()), cmp.Or(vhost, "/")
}

// joins tells whether a further trigger is about the vhost of the first, and warns if not or if in doubt.
func (l *login) joins(o *object, path string, first *login) bool {
	switch {
	case differ(l.vhost, first.vhost), differ(l.hostname, first.hostname):
		o.warn("%s is not carried over: it is on another broker or vhost than the first trigger, and a WorkQueue has one of each.", path)
		return false
	case l.vhost != first.vhost, l.host != first.host && (l.hostname == "" || first.hostname == ""):
		o.warn("%s is taken to be on the broker and vhost of the first trigger. If it is not, take its queue out of extraQueues.", path)
	}
	return true
}

// isBroker tells whether a worker's setting is the AMQP URL of this login's vhost, as far as the input shows.
func (l *login) isBroker(setting source) bool {
	if setting.value == "" {
		return !l.management && setting.place != "" && setting.place == l.host.place
	}
	hostname, vhost := splitURL(setting.value)
	// A Service goes by several names, which share their first part.
	service := func(hostname string) string {
		if net.ParseIP(hostname) == nil {
			hostname, _, _ = strings.Cut(hostname, ".")
		}
		return hostname
	}
	return amqpURL.MatchString(setting.value) && !differ(service(hostname), service(l.hostname)) && !differ(vhost, l.vhost)
}

var amqpURL = regexp.MustCompile(`^amqps?://\S+$`)

// differ is false where either is unknown.
func differ(a, b string) bool { return a != "" && b != "" && a != b }
