//go:build integration

package declarer_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/operator/declarer"
)

// cluster waits, since a broker that has just started may not list its nodes.
func (s *scene) cluster() (cluster string) {
	s.t.Helper()
	s.until(func() (err error) {
		cluster, err = s.client.Cluster(s.t.Context())
		return err
	})
	return cluster
}

func TestAClaimIsBelievedAsFarAsTheBrokerBearsItOut(t *testing.T) {
	const same, inUse, unknown = "this cluster", v1alpha1.ReasonQueueInUse, v1alpha1.ReasonPending
	for name, c := range map[string]struct {
		namespace, cluster string
		// present is true if the rival has really declared the queue on this broker.
		present        bool
		runs, deletion v1alpha1.Reason
	}{
		"another spelling":                      {"team", same, true, inUse, inUse},
		"another spelling in another namespace": {"other", same, true, inUse, inUse},
		"a status with no identity":             {"team", "", true, inUse, unknown},
		"no identity in another namespace":      {"other", "", true, inUse, inUse},
		"another broker":                        {"team", "elsewhere", false, "", ""},
		"another broker with no identity":       {"team", "", false, "", unknown},
		"a server that repeats the identity":    {"other", same, false, "", inUse},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			if c.cluster == same {
				c.cluster = s.cluster()
			}
			if c.present {
				older := s.request("")
				older.Desired.Queues[0].Namespace = c.namespace
				s.await("older", older, "")
			}
			request := s.request("")
			request.Desired.Queues[0].Claims = []topology.Claim{{Namespace: c.namespace, Name: "older", Queue: tasks, Cluster: c.cluster}}
			outcome := s.await(tasks, request, c.runs)
			s.must(equal("having declared", outcome.Declared != nil, c.runs == ""))
			s.must(equal("being taken", s.declarer.MainQueueTaken(declarer.Key{Name: tasks}).Reason, c.runs))

			s.Publish(tasks, "job")
			s.declarer.Withdraw(declarer.Key{Name: tasks})
			request.Desired.Delete, request.Previous = true, &v1alpha1.Declared{Broker: rabbit.Address(), Vhost: s.Name, Queues: []string{tasks}}
			s.must(equal("being deleted", s.await(tasks, request, c.deletion).Deleted, c.deletion == ""))
			if c.deletion != "" {
				s.awaitStored(tasks, 1)
			}
		})
	}
}

func TestAQueueIsDeletedAtAnotherAddressOnlyOfTheSameCluster(t *testing.T) {
	s := newScene(t)
	s.cluster()
	request := s.request("")
	request.Previous, request.Desired.Delete = s.await(tasks, request, "").Declared.DeepCopy(), true
	cluster := request.Previous.Cluster
	request.Previous.Broker, request.Previous.Cluster = "old:5672", "elsewhere"
	s.declarer.Withdraw(declarer.Key{Name: tasks})
	s.await(tasks, request, v1alpha1.ReasonSecretInvalid, "another broker")

	request.Previous = request.Previous.DeepCopy()
	request.Previous.Cluster = cluster
	s.must(equal("being deleted", s.await("again", request, "").Deleted, true))
}

func TestASuccessorInheritsNothingFromAPassThatWasUnderWay(t *testing.T) {
	s := newScene(t)
	var successor declarer.Request
	var once sync.Once
	replaced := make(chan struct{})
	secret := s.AddUser("watched", "monitoring,policymaker")
	secret["managementUri"] = []byte(s.ManagementProxy(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.URL.Path, "/api/bindings") {
			once.Do(func() {
				s.declarer.Withdraw(declarer.Key{Name: tasks})
				s.declarer.Submit(declarer.Key{Name: tasks}, successor)
				close(replaced)
			})
		}
		return false
	}))
	s.client = s.clientOf(secret)
	successor = s.request("")
	successor.Desired.Delete = true
	s.declarer.Submit(declarer.Key{Name: tasks}, s.request(""))
	<-replaced

	// It has no record of the queue, so it may not delete it.
	s.await(tasks, successor, v1alpha1.ReasonSecretInvalid)
	s.awaitStored(tasks, 0)
}
