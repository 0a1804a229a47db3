package plugin

import "testing"

func TestAServiceIsKnownByEachOfItsDNSNames(t *testing.T) {
	for host, want := range map[string]string{
		"mq":                                 "shop/mq ",
		"mq.brokers":                         "brokers/mq ",
		"MQ.brokers.svc":                     "brokers/mq ",
		"mq.brokers.svc.cluster.local.":      "brokers/mq ",
		"mq-0.mq-nodes.brokers.svc.internal": "brokers/mq-nodes mq-0",
		"mq.example.com":                     "",
		"10.0.0.1":                           "",
		"::1":                                "",
	} {
		got := ""
		if service, pod, ok := parseServiceHost(host, "shop"); ok {
			got = service.String() + " " + pod
		}
		if got != want {
			t.Errorf("%s gave %q, want %q", host, got, want)
		}
	}
}
