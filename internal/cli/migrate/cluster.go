package migrate

import (
	"cmp"
	"encoding/json"
	"path"

	"workqueue.dev/operator/internal/contract"
)

// defaultUserSuffix names the Secret that the Cluster Operator makes for a RabbitmqCluster.
const defaultUserSuffix = "-default-user"

// A clusterReference is how the Topology Operator's objects name their broker.
type clusterReference struct {
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Connection struct {
		Name string `json:"name"`
	} `json:"connectionSecret"`
}

func (c clusterReference) from(o *object) *clusterReference {
	c.Namespace = cmp.Or(c.Namespace, o.Metadata.Namespace)
	return &c
}

func (c *clusterReference) is(other *clusterReference) bool {
	return c.Name == other.Name && c.Connection == other.Connection && sameNamespace(c.Namespace, other.Namespace)
}

func (c *clusterReference) String() string {
	return "RabbitmqCluster " + path.Join(c.Namespace, c.Name)
}

// An access is how a RabbitmqCluster is logged in to. The Secrets are in its namespace.
type access struct {
	// secret has the default user, unless that is at vaultPath.
	secret, vaultPath string
	// caSecret is "" if the input does not tell where the CA is.
	caSecret string
	tls      bool
}

// access takes a RabbitmqCluster that is not in the input to have the defaults.
func (c *clusterReference) access(in input) access {
	var spec struct {
		SecretBackend struct {
			Vault          struct{ DefaultUserPath string }
			ExternalSecret struct{ Name string }
		}
		TLS struct{ SecretName, CASecretName string }
	}
	if o := in.find(kindCluster, c.Namespace, c.Name); o != nil {
		_ = json.Unmarshal(o.Spec, &spec) // what cannot be read stays at its default
	}
	a := access{vaultPath: spec.SecretBackend.Vault.DefaultUserPath, caSecret: spec.TLS.CASecretName, tls: spec.TLS.SecretName != ""}
	if a.vaultPath == "" {
		a.secret = cmp.Or(spec.SecretBackend.ExternalSecret.Name, c.Name+defaultUserSuffix)
	}
	if a.caSecret == "" && (scope{in: in, namespace: c.Namespace}).entry(kindSecret, spec.TLS.SecretName, contract.KeyCA).value != "" {
		a.caSecret = spec.TLS.SecretName
	}
	return a
}
