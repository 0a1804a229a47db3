package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/internal/broker/rabbitmq"
)

// directDialTimeout is how long a Service has to answer directly, before the API server is used instead.
const directDialTimeout = 2 * time.Second

// A brokerDialer connects to a broker, through the API server where it has to. It works below TLS, so
// a certificate is checked against the Secret's host either way.
type brokerDialer struct {
	cluster cluster
	// forwarded has the addresses that are a Service's and cannot be reached from this machine.
	forwarded map[string]servicePort
}

// A servicePort is one port of a Service that selects pods.
type servicePort struct {
	service *corev1.Service
	port    corev1.ServicePort
	// pod is set if the address is that of one pod of a headless Service.
	pod string
}

// newBrokerClient returns a client that reaches the endpoint from this machine. The caller must close it.
func newBrokerClient(ctx context.Context, c cluster, endpoint rabbitmq.Endpoint) *rabbitmq.Client {
	dialer := &brokerDialer{cluster: c, forwarded: map[string]servicePort{}}
	var mu sync.Mutex
	var probes sync.WaitGroup
	for _, address := range []string{endpoint.Address, managementAddress(endpoint)} {
		probes.Go(func() {
			target, isService := findServicePort(ctx, c, address)
			if isService && !answersDirectly(ctx, address) {
				mu.Lock()
				defer mu.Unlock()
				dialer.forwarded[address] = target
			}
		})
	}
	probes.Wait()
	return rabbitmq.NewClient(endpoint, dialer)
}

// DialContext gives each connection a port-forward of its own, because a port-forward ends as a whole
// when one of its connections fails or its pod goes.
func (d *brokerDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	target, isForwarded := d.forwarded[address]
	if !isForwarded {
		return rabbitmq.Guard{}.DialContext(ctx, network, address)
	}
	conn, err := target.dial(ctx, d.cluster)
	if err != nil {
		// Package rabbitmq passes on an error of its own type, and would reword any other.
		message := fmt.Sprintf("%s cannot be reached from here, and forwarding to Service %s/%s failed: %v",
			address, target.service.Namespace, target.service.Name, err)
		return nil, rabbitmq.Error{Kind: rabbitmq.BrokerUnreachable, Message: message}
	}
	return conn, nil
}

// managementAddress returns the host and port that requests to the management API dial.
func managementAddress(endpoint rabbitmq.Endpoint) string {
	u, err := url.Parse(endpoint.ManagementURL)
	if err != nil {
		return ""
	}
	defaultPort := "80"
	if u.Scheme == "https" {
		defaultPort = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort))
}

func answersDirectly(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, directDialTimeout)
	defer cancel()
	conn, err := rabbitmq.Guard{}.DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}

// findServicePort finds nothing if the user may not read the Service, since the address may work all the same.
func findServicePort(ctx context.Context, c cluster, address string) (_ servicePort, found bool) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return servicePort{}, false
	}
	key, pod, ok := parseServiceHost(host, c.namespace)
	if !ok {
		return servicePort{}, false
	}
	service := &corev1.Service{}
	if err := c.client.Get(ctx, key, service); err != nil || len(service.Spec.Selector) == 0 {
		return servicePort{}, false
	}
	for _, candidate := range service.Spec.Ports {
		if strconv.Itoa(int(candidate.Port)) == port && candidate.Protocol == corev1.ProtocolTCP {
			return servicePort{service: service, port: candidate, pod: pod}, true
		}
	}
	return servicePort{}, false
}

// parseServiceHost reads the names that a cluster's DNS gives to a Service: NAME, NAME.NAMESPACE, and
// [POD.]NAME.NAMESPACE.svc with or without the cluster's domain.
func parseServiceHost(host, defaultNamespace string) (service client.ObjectKey, pod string, ok bool) {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if len(validation.IsDNS1123Subdomain(host)) > 0 {
		return client.ObjectKey{}, "", false
	}
	labels := strings.Split(host, ".")
	switch {
	case len(labels) == 1:
		return client.ObjectKey{Name: labels[0], Namespace: defaultNamespace}, "", true
	case len(labels) == 2 || labels[2] == "svc":
		return client.ObjectKey{Name: labels[0], Namespace: labels[1]}, "", true
	case len(labels) > 3 && labels[3] == "svc":
		return client.ObjectKey{Name: labels[1], Namespace: labels[2]}, labels[0], true
	}
	return client.ObjectKey{}, "", false
}

// dial connects to one of the Service's ready pods, since Kubernetes forwards only to pods.
func (s servicePort) dial(ctx context.Context, c cluster) (net.Conn, error) {
	var pods corev1.PodList
	err := c.client.List(ctx, &pods, client.InNamespace(s.service.Namespace), client.MatchingLabels(s.service.Spec.Selector))
	if err != nil {
		return nil, err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if port, hasPort := s.portIn(pod); hasPort && s.isServedBy(pod) {
			return dialPod(ctx, c.config, pod, port)
		}
	}
	return nil, errors.New("it has no ready pod")
}

func (s servicePort) isServedBy(pod *corev1.Pod) bool {
	isOtherPod := s.pod != "" && s.pod != pod.Spec.Hostname
	if isOtherPod || pod.DeletionTimestamp != nil {
		return false
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// portIn returns the number of the Service's target port in a pod.
func (s servicePort) portIn(pod *corev1.Pod) (_ int32, found bool) {
	if s.port.TargetPort.Type == intstr.Int {
		return s.port.TargetPort.IntVal, true
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == s.port.TargetPort.StrVal {
				return port.ContainerPort, true
			}
		}
	}
	return 0, false
}
