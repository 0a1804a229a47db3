//go:build integration

package controllers_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/broker"
)

const enoughTags = "monitoring,policymaker"

func (w *world) workersURL() string {
	w.t.Helper()
	var derived corev1.Secret
	w.get("worker-workqueue", &derived)
	return string(derived.Data[contract.KeyURL])
}

func TestAwkwardNamesAndPasswordsWork(t *testing.T) {
	t.Parallel()
	w := newNamespace(t, rabbit.NewNamedVhost(t, "team/a")).served()
	management, err := url.Parse(rabbit.ManagementURL())
	must(t, err)
	ingress := httptest.NewServer(http.StripPrefix("/rabbit", httputil.NewSingleHostReverseProxy(management)))
	defer ingress.Close()
	w.secret("rabbitmq", map[string]string{
		"host": rabbit.Host, "port": fmt.Sprint(rabbit.Port), "managementUri": ingress.URL + "/rabbit/",
		"username": w.addUser("a", enoughTags)["username"], "password": password,
	})
	f := w.newFleet(0)
	w.apply(tasks, scaled+"broker: {secretRef: {name: rabbitmq}, vhost: team/a}\nqueue: {name: a b}")
	w.awaitReady(tasks)
	w.Publish("a b", hold)
	f.awaitReplicas(1)
	conn, err := amqp.Dial(w.workersURL())
	must(t, err)
	defer conn.Close()
	must(t, equal("the workers' vhost", conn.Config.Vhost, "team/a"))
	if shown := w.kubectl("", "get", "workqueues,deployments,pods,events", "--output=yaml"); strings.Contains(shown, "hunter2") {
		t.Errorf("the password shows in:\n%s", shown)
	}

	w.secret("echoed", map[string]string{"uri": "amqp://guest:guest@" + rabbit.Address() + "\n", "managementUri": rabbit.ManagementURL() + "\n"})
	w.apply(w.ns, "broker: {secretRef: {name: echoed}}\nqueue: {deletionPolicy: Delete}")
	w.awaitReady(w.ns)
	must(t, equal("the default vhost", w.wq(w.ns).Status.Declared.Vhost, "/"))
}

func TestALateSecretAndItsRotationAreFollowed(t *testing.T) {
	w := newWorld(t)
	w.deploy("worker", 0)
	w.apply(tasks, workers+"broker: {secretRef: {name: late}}")
	w.awaitTrouble(tasks, v1alpha1.ReasonSecretNotFound, `"late"`)
	w.secret("late", map[string]string{"url": w.URL()})
	w.awaitTrouble(tasks, v1alpha1.ReasonSecretInvalid, "uri")

	var generations []int64
	for _, name := range []string{"first", "second"} {
		login := w.addUser(name, enoughTags)
		w.secret("late", login)
		w.until(func() error {
			var connections []struct{ User string }
			w.Do(http.MethodGet, w.Path("vhosts")+"/connections", nil, &connections)
			return equal("the connections", fmt.Sprint(connections), "[{"+login["username"]+"}]")
		})
		w.awaitReady(tasks)
		must(t, equal("the workers having the new user", strings.Contains(w.workersURL(), login["username"]), true))
		generations = append(generations, w.deployment("worker").Generation)
	}
	must(t, equal("the Deployment's generation", generations[1], generations[0]))
}

func TestAMissingVhostPermissionOrPasswordIsNamedAndHeals(t *testing.T) {
	w := newWorld(t)
	login := w.addUser("a", enoughTags)
	w.Do(http.MethodDelete, w.Path("vhosts"), nil, nil)
	w.secret("rabbitmq", login)
	w.apply(tasks, "")
	w.awaitTrouble(tasks, v1alpha1.ReasonVhostNotFound, w.Name)

	w.Vhost = rabbit.NewNamedVhost(t, w.Name)
	w.awaitTrouble(tasks, v1alpha1.ReasonPermissionDenied, login["username"], w.Name)
	w.permit(login["username"], "^other$")
	w.awaitTrouble(tasks, v1alpha1.ReasonPermissionDenied, "queue 'tasks'")
	w.permit(login["username"], `^(tasks(\.dead|\.failed|\.retry\..+)?|workqueue\.failures|amq\.default)$`)
	w.awaitReady(tasks)

	w.Do(http.MethodPut, "users/"+login["username"], map[string]string{"password": "changed", "tags": enoughTags}, nil)
	w.awaitTrouble(tasks, v1alpha1.ReasonLoginRefused, login["username"])
	login["password"] = "changed"
	w.secret("rabbitmq", login)
	w.awaitReady(tasks)
}

func TestAUserWithoutItsTagsIsToldSoAndStillScales(t *testing.T) {
	w := newWorld(t)
	w.secret("rabbitmq", w.addUser("a", "management"))
	f := w.newFleet(0).run()
	w.Declare(tasks, nil)
	w.publish(2, hold)
	w.apply(tasks, scaled+"queue: {messageTTL: 1h}\nfailures: {action: Discard}")
	w.awaitTrouble(tasks, v1alpha1.ReasonPermissionDenied, "policymaker")
	w.awaitCondition(tasks, v1alpha1.ConditionConsumersConform, metav1.ConditionUnknown, v1alpha1.ReasonPermissionDenied, "monitoring")
	w.awaitCounts("0/2/0/-")
	f.wantHistory(settled, 0, 2)
	w.addUser("a", enoughTags)
	w.awaitReady(tasks)
}

func TestEachBrokerIsTrustedByItsOwnCA(t *testing.T) {
	w := newWorld(t)
	secretOf := func(v *broker.Vhost, ca string) map[string]string {
		return map[string]string{
			"uri":           fmt.Sprintf("amqps://guest:guest@localhost:%d/%s", v.Broker.TLSPort, v.Name),
			"managementUri": fmt.Sprintf("https://localhost:%d", v.Broker.ManagementTLSPort), "ca.crt": ca,
		}
	}
	older := broker.New(t, broker.Options{Line: broker.Older, TLS: true}).NewVhost(t)
	byCertificate := secretOf(w.Vhost, rabbit.PKI.CA)
	byCertificate["uri"] += "?auth_mechanism=external"
	byCertificate["tls.crt"], byCertificate["tls.key"] = rabbit.PKI.ClientCert, rabbit.PKI.ClientKey
	w.secret("one", byCertificate)
	w.secret("two", secretOf(older, older.Broker.PKI.CA))
	for _, name := range []string{"one", "two"} {
		w.apply(name, "broker: {secretRef: {name: "+name+"}}\nqueue: {type: Quorum}\nfailures: {retryDelays: [1s]}")
		w.awaitReady(name)
	}
	w.secret("two", secretOf(older, rabbit.PKI.CA))
	w.awaitTrouble("two", v1alpha1.ReasonTLSFailed, "ca.crt")
	must(t, isReady(w.wq("one")))
}

func TestAHostThatIsNotAllowedIsNotDialled(t *testing.T) {
	t.Parallel()
	w := newNamespace(t, rabbit.NewVhost(t)).served("--allowed-broker-hosts=rabbitmq.example.com")
	w.apply(tasks, "")
	w.awaitTrouble(tasks, v1alpha1.ReasonAddressNotAllowed, rabbit.Host)
	if _, err := w.Inspect(tasks); err == nil {
		t.Error("the queue was declared")
	}
}

func TestAWrongPasswordSeesNothingOfTheRightOnesCounts(t *testing.T) {
	w := newWorld(t)
	login := w.addUser("a", enoughTags)
	w.secret("right", login)
	w.apply("right", "broker: {secretRef: {name: right}}\nqueue: {name: other}")
	w.awaitReady("right")
	w.Declare(tasks, nil)
	login["password"] = "guessed"
	w.secret("rabbitmq", login)
	w.apply(tasks, "")
	w.awaitTrouble(tasks, v1alpha1.ReasonLoginRefused)
	w.awaitCounts("-/-/-/-")
}
