package migrate

import (
	"cmp"
	"encoding/json"
	"path"

	"workqueue.dev/operator/internal/contract"
)

// defaultUserSuffix ends the name of the Secret that the Cluster Operator makes for a RabbitmqCluster.
const defaultUserSuffix = "-default-user"

// A clusterReference is how the Topology Operator's objects name their broker: either a
// RabbitmqCluster, or a Secret with the address of another broker.
type clusterReference struct {
	Name             string `json:"name"`
	Namespace        string `json:"namespace"`
	ConnectionSecret struct {
		Name string `json:"name"`
	} `json:"connectionSecret"`
}

// seenFrom fills in the namespace of the object that has the reference.
func (c clusterReference) seenFrom(o *object) *clusterReference {
	c.Namespace = cmp.Or(c.Namespace, o.Metadata.Namespace)
	return &c
}

func (c *clusterReference) equal(other *clusterReference) bool {
	return c.Name == other.Name && c.ConnectionSecret == other.ConnectionSecret && sameNamespace(c.Namespace, other.Namespace)
}

func (c *clusterReference) String() string {
	return "RabbitmqCluster " + path.Join(c.Namespace, c.Name)
}

// clusterCredentials say where a RabbitmqCluster keeps its credentials. The Secrets are in its namespace.
type clusterCredentials struct {
	// The default user is either in secret or at vaultPath.
	secret    string
	vaultPath string
	// caSecret is "" if the input does not tell where the CA is.
	caSecret string
	usesTLS  bool
}

// findClusterCredentials assumes the defaults for a RabbitmqCluster that is not in the input.
func findClusterCredentials(in input, cluster *clusterReference) clusterCredentials {
	var spec struct {
		SecretBackend struct {
			Vault          struct{ DefaultUserPath string }
			ExternalSecret struct{ Name string }
		}
		TLS struct{ SecretName, CASecretName string }
	}
	if o := in.find(kindCluster, cluster.Namespace, cluster.Name); o != nil {
		_ = json.Unmarshal(o.Spec, &spec) // What cannot be read stays at its default.
	}

	credentials := clusterCredentials{
		vaultPath: spec.SecretBackend.Vault.DefaultUserPath,
		caSecret:  spec.TLS.CASecretName,
		usesTLS:   spec.TLS.SecretName != "",
	}
	if credentials.vaultPath == "" {
		credentials.secret = cmp.Or(spec.SecretBackend.ExternalSecret.Name, cluster.Name+defaultUserSuffix)
	}
	caBesideCertificate := lookUpKey(in, kindSecret, cluster.Namespace, spec.TLS.SecretName, contract.KeyCA)
	if credentials.caSecret == "" && caBesideCertificate.value != "" {
		credentials.caSecret = spec.TLS.SecretName
	}
	return credentials
}
