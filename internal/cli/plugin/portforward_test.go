//go:build integration

package plugin

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"workqueue.dev/operator/internal/broker/rabbitmq"
)

// servePortForward is the part of a kubelet that the API server's port-forwards end at. Its pod is the test's broker.
func servePortForward(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replySent <-chan struct{}) error {
		go func() {
			<-replySent
			defer stream.Close()
			if stream.Headers().Get(corev1.StreamType) != corev1.StreamTypeData {
				return
			}
			pod, err := net.Dial("tcp", net.JoinHostPort(rabbit.Host, stream.Headers().Get(corev1.PortHeader)))
			if err != nil {
				return
			}
			go func() {
				defer pod.Close()
				_, _ = io.Copy(pod, stream)
			}()
			_, _ = io.Copy(stream, pod)
		}()
		return nil
	})
	if conn != nil {
		<-conn.CloseChan()
	}
}

// runBrokerPod makes a ready pod for brokerService, on a node whose kubelet forwards to the test's broker.
func (u user) runBrokerPod() {
	u.Helper()
	kubelet := httptest.NewTLSServer(http.HandlerFunc(servePortForward))
	u.Cleanup(kubelet.Close)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: u.namespace}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: loopback}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	u.ok(api.Create(u.Context(), node))

	pod := &corev1.Pod{ObjectMeta: u.meta("rabbitmq-0")}
	pod.Labels = map[string]string{"app": "rabbitmq"}
	pod.Spec.NodeName = node.Name
	pod.Spec.Containers = []corev1.Container{{
		Name:  "rabbitmq",
		Image: "rabbitmq",
		Ports: []corev1.ContainerPort{{Name: "amqps", ContainerPort: int32(rabbit.TLSPort)}},
	}}
	u.ok(api.Create(u.Context(), pod))
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	u.ok(api.Status().Update(u.Context(), pod))
}

// brokerService is named localhost, because the broker's certificate has that name and it needs no DNS.
func (u user) brokerService(amqpsPort, httpsPort int) *corev1.Service {
	u.Helper()
	service := &corev1.Service{ObjectMeta: u.meta("localhost")}
	service.Spec.Selector = map[string]string{"app": "rabbitmq"}
	service.Spec.Ports = []corev1.ServicePort{
		{Name: "amqps", Port: int32(amqpsPort), TargetPort: intstr.FromString("amqps")},
		{Name: "https", Port: int32(httpsPort), TargetPort: intstr.FromInt(rabbit.ManagementTLSPort)},
	}
	u.ok(api.Create(u.Context(), service))
	return service
}

// refusingPort holds a port without listening on it, so that connections to it are refused.
func (u user) refusingPort() int {
	socket := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0))
	u.Cleanup(func() { _ = syscall.Close(socket) })
	u.ok(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	return must(syscall.Getsockname(socket)).(*syscall.SockaddrInet4).Port
}

func (u user) loginAtService(amqpsPort, httpsPort int) {
	u.secret(map[string]string{
		"uri":           fmt.Sprintf("amqps://localhost:%d", amqpsPort),
		"managementUri": fmt.Sprintf("https://localhost:%d", httpsPort),
		"ca.crt":        rabbit.PKI.CA,
	})
}

func TestThePluginForwardsToAServiceThatItCannotReach(t *testing.T) {
	u := newUser(t)
	v := u.withQueue(nil)
	amqpsPort := u.refusingPort()
	httpsPort := u.refusingPort()
	u.brokerService(amqpsPort, httpsPort)
	u.loginAtService(amqpsPort, httpsPort)
	u.run("publish tasks no").ends(exitFailed, "forwarding to Service "+u.namespace+"/localhost failed: it has no ready pod", "--url")

	u.runBrokerPod()
	u.run("publish tasks forwarded").ends(exitOK)
	u.wantBodies(u.take(v, "a b"), "forwarded")
	// This command uses the management API alone.
	u.run("release gone --secret broker --vhost "+v.Name).ends(exitOK, "no policy of the operator's")
}

func TestThePluginDoesNotForwardToAServiceThatItCanReach(t *testing.T) {
	u := newUser(t)
	u.withQueue(nil)
	u.brokerService(rabbit.TLSPort, rabbit.ManagementTLSPort) // It has no pod to forward to.
	u.loginAtService(rabbit.TLSPort, rabbit.ManagementTLSPort)
	u.run("publish tasks direct").ends(exitOK)
}

func TestAForwardedCertificateMustBeForTheSecretsHost(t *testing.T) {
	u := newUser(t)
	service := u.brokerService(5671, 15671)
	u.runBrokerPod()
	// The certificate is valid for the loopback address that the port-forward has, but not for this name.
	dialer := &brokerDialer{
		cluster: cluster{client: api, config: server.Config},
		forwarded: map[string]servicePort{
			"mq.invalid:5671":  {service: service, port: service.Spec.Ports[0]},
			"mq.invalid:15671": {service: service, port: service.Spec.Ports[1]},
		},
	}
	endpoint := must(rabbitmq.ParseSecret(rabbitmq.SecretData{"uri": []byte("amqps://mq.invalid"), "ca.crt": []byte(rabbit.PKI.CA)}, ""))
	client := rabbitmq.NewClient(endpoint, dialer)
	defer client.Close()

	_, amqpErr := client.Dial(t.Context(), "test")
	_, managementErr := client.Version(t.Context())
	for _, err := range []error{amqpErr, managementErr} {
		if err == nil || !strings.Contains(err.Error(), "not mq.invalid") {
			t.Errorf("want the certificate refused for its name, got %v", err)
		}
	}
}
