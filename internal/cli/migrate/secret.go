package migrate

import (
	"fmt"
	"slices"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

const anyURI = "uri (amqp://user:password@host:5672)"

// A choice is where the operator is to find its login.
type choice struct {
	// secret can be read as it is. Otherwise recipe says what to put in a new one.
	secret, recipe string
	// ca is a further Secret, with ca.crt.
	ca string
}

// chooseSecret prefers the login that declared the queue, since KEDA's may only be allowed to read.
func (d *draft) chooseSecret(in input, given string) {
	c := choice{secret: given, recipe: anyURI}
	switch {
	case given != "":
	case d.cluster != nil && d.cluster.Name != "":
		c = d.clusterChoice(d.cluster.access(in))
	case d.login != nil:
		c = d.login.choice()
	case d.cluster.Connection.Name != "":
		c.recipe += fmt.Sprintf(", and managementUri, username and password from uri, username and password of Secret %q", d.cluster.Connection.Name)
	}
	if !isName(c.secret) {
		c.secret = stem(d.Name) + "-broker"
		d.source.warn("create the Secret %q with %s.", c.secret, c.recipe)
	}
	broker := &d.Spec.Broker
	if broker.SecretRef.Name = c.secret; isName(c.ca) && c.ca != c.secret {
		broker.CARef = &v1alpha1.SecretReference{Name: c.ca}
	}
	if strings.HasSuffix(c.secret, defaultUserSuffix) && d.Spec.Workers != nil && d.Spec.Workers.Sidecar == nil {
		d.source.warn("Secret %q is an administrator's login, and the workers get it too unless you set spec.workers.secretRef.", c.secret)
	}
	if broker.Vhost == "" {
		d.source.warn("the input does not tell the vhost, so it is that of the uri in Secret %q, else /.", c.secret)
	}
}

func (d *draft) clusterChoice(a access) choice {
	c := choice{recipe: fmt.Sprintf("host, port, username and password from Secret %q in the namespace of %s", a.secret, d.cluster)}
	if a.vaultPath != "" {
		c.recipe = fmt.Sprintf("%s: %s keeps its user in Vault, at %q, and the operator reads only Secrets", anyURI, d.cluster, a.vaultPath)
	}
	if d.cluster.Namespace == d.Namespace {
		c.secret, c.ca = a.secret, a.caSecret
	}
	if a.tls && c.ca == "" {
		d.source.warn("%s serves TLS. If a private CA signed its certificate, name a Secret of this namespace with that %s in spec.broker.caRef.", d.cluster, contract.KeyCA)
	}
	return c
}

type secretKey struct {
	name string
	from source
}

func (l *login) choice() choice {
	c, address := choice{secret: l.host.secret}, "uri"
	if l.management {
		address = "managementUri"
	}
	keys := []secretKey{{address, l.host}, {"username", l.username}, {"password", l.password}, {contract.KeyCert, l.cert}, {contract.KeyKey, l.key}}
	if l.ca.key == contract.KeyCA && isName(l.ca.secret) {
		c.ca = l.ca.secret
	} else {
		keys = append(keys, secretKey{contract.KeyCA, l.ca})
	}
	keys = slices.DeleteFunc(keys, func(key secretKey) bool { return key.from.place == "" })

	var parts []string
	if l.management || l.host.place == "" {
		parts = append(parts, anyURI)
	}
	// The Cluster Operator's Secret has the address and the user, whichever of its keys KEDA read.
	whole := strings.HasSuffix(c.secret, defaultUserSuffix)
	for _, key := range keys {
		if key.name == "managementUri" {
			parts = append(parts, "managementUri, less its vhost, from "+key.from.place)
		} else {
			parts = append(parts, key.name+" from "+key.from.place)
		}
		inPlace := key.from.secret == l.host.secret && key.from.key == key.name && key.name != "managementUri"
		if !inPlace && (!whole || slices.Contains([]string{contract.KeyCA, contract.KeyCert, contract.KeyKey}, key.name)) {
			c.secret = ""
		}
	}
	c.recipe = strings.Join(parts, "; ")
	return c
}
