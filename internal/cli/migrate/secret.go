package migrate

import (
	"fmt"
	"slices"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

const (
	keyURI           = "uri"
	keyManagementURI = "managementUri"
	// exampleURI stands in the instructions where the input has no AMQP URL to copy.
	exampleURI = "uri (amqp://user:password@host:5672)"
)

// A secretPlan is where the operator is to find the broker's credentials.
type secretPlan struct {
	// existing names a Secret that the operator can read as it is, if there is one.
	existing string
	// instructions tell the user what to put in a new Secret otherwise.
	instructions string
	// caSecret names a further Secret, with ca.crt.
	caSecret string
}

// setBrokerSecret sets the draft's secretRef and caRef, and says what the user has to do about them.
func setBrokerSecret(d *draft, in input, override string) {
	plan := planSecret(d, in, override)
	name := plan.existing
	if !isObjectName(name) {
		name = truncateName(d.wq.Name, maxNamePrefix) + "-broker"
		d.source.warn("create the Secret %q with %s.", name, plan.instructions)
	}
	broker := &d.wq.Spec.Broker
	broker.SecretRef.Name = name
	if isObjectName(plan.caSecret) && plan.caSecret != name {
		broker.CARef = &v1alpha1.SecretReference{Name: plan.caSecret}
	}

	workers := d.wq.Spec.Workers
	workersGetCredentials := workers != nil && workers.Sidecar == nil
	if workersGetCredentials && strings.HasSuffix(name, defaultUserSuffix) {
		d.source.warn("Secret %q has an administrator's credentials, and the workers get them too unless you set spec.workers.secretRef.", name)
	}
	if broker.Vhost == "" {
		d.source.warn("the input does not tell the vhost, so it is that of the uri in Secret %q, else /.", name)
	}
}

// planSecret prefers the credentials that declared the queue, because KEDA's may only be allowed to read.
func planSecret(d *draft, in input, override string) secretPlan {
	switch {
	case override != "":
		return secretPlan{existing: override}
	case d.cluster != nil && d.cluster.Name != "":
		return planSecretOfCluster(d, findClusterCredentials(in, d.cluster))
	case d.connection != nil:
		return planSecretOfTrigger(d.connection)
	case d.cluster.ConnectionSecret.Name != "":
		const format = "%s, and managementUri, username and password from uri, username and password of Secret %q"
		return secretPlan{instructions: fmt.Sprintf(format, exampleURI, d.cluster.ConnectionSecret.Name)}
	default:
		return secretPlan{instructions: exampleURI}
	}
}

func planSecretOfCluster(d *draft, credentials clusterCredentials) secretPlan {
	var plan secretPlan
	if credentials.vaultPath != "" {
		plan.instructions = fmt.Sprintf("%s: %s keeps its user in Vault, at %q, and the operator reads only Secrets",
			exampleURI, d.cluster, credentials.vaultPath)
	} else {
		plan.instructions = fmt.Sprintf("host, port, username and password from Secret %q in the namespace of %s",
			credentials.secret, d.cluster)
	}
	if d.cluster.Namespace == d.wq.Namespace {
		plan.existing = credentials.secret
		plan.caSecret = credentials.caSecret
	}
	if credentials.usesTLS && plan.caSecret == "" {
		d.source.warn("%s serves TLS. If a private CA signed its certificate, "+
			"name a Secret of this namespace with that %s in spec.broker.caRef.", d.cluster, contract.KeyCA)
	}
	return plan
}

// A neededKey is a key that the operator's Secret must have, and where KEDA gets its value.
type neededKey struct {
	name string
	from parameter
}

// planSecretOfTrigger uses the Secret that has KEDA's host, if that has all the rest too.
func planSecretOfTrigger(conn *connection) secretPlan {
	var plan secretPlan
	urlKey := keyURI
	if conn.usesManagementAPI {
		urlKey = keyManagementURI
	}
	needed := []neededKey{
		{name: urlKey, from: conn.host},
		{name: "username", from: conn.username},
		{name: "password", from: conn.password},
		{name: contract.KeyCert, from: conn.cert},
		{name: contract.KeyKey, from: conn.key},
	}
	if conn.ca.key == contract.KeyCA && isObjectName(conn.ca.secret) {
		plan.caSecret = conn.ca.secret
	} else {
		needed = append(needed, neededKey{name: contract.KeyCA, from: conn.ca})
	}
	needed = slices.DeleteFunc(needed, func(key neededKey) bool { return !key.from.isGiven() })

	var steps []string
	if conn.usesManagementAPI || !conn.host.isGiven() {
		steps = append(steps, exampleURI)
	}
	plan.existing = conn.host.secret
	for _, key := range needed {
		steps = append(steps, key.instruction())
		if !key.isSatisfiedBy(conn.host.secret) {
			plan.existing = ""
		}
	}
	plan.instructions = strings.Join(steps, "; ")
	return plan
}

func (k neededKey) instruction() string {
	if k.name == keyManagementURI {
		return "managementUri, less its vhost, from " + k.from.place
	}
	return k.name + " from " + k.from.place
}

// isSatisfiedBy reports whether the operator would find the value in this Secret as it is.
func (k neededKey) isSatisfiedBy(secret string) bool {
	// The Cluster Operator's Secret has the address and the user, whichever of its keys KEDA read.
	isTLSKey := slices.Contains([]string{contract.KeyCA, contract.KeyCert, contract.KeyKey}, k.name)
	if strings.HasSuffix(secret, defaultUserSuffix) && !isTLSKey {
		return true
	}
	// KEDA's management URL ends in the vhost, and the operator's must not.
	if k.name == keyManagementURI {
		return false
	}
	return k.from.secret == secret && k.from.key == k.name
}
