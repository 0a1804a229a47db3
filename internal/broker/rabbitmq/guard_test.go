package rabbitmq_test

import (
	"net/netip"
	"strings"
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
)

// These tests call the guard as a function. Nothing here is dialled.

func TestTheGuardRefusesReservedAddressesWhateverIsAllowed(t *testing.T) {
	for _, allowed := range []string{"", "mq,0.0.0.0/0,::/0"} {
		var guard rabbitmq.Guard
		must(t, guard.Set(allowed))
		for _, address := range []string{
			"169.254.0.1", "::ffff:169.254.0.1", "fe80::1", "fe80::1%eth0", "0.0.0.0", "::", "224.0.0.1",
			"fd00:ec2::254", "fd20:ce::254", "168.63.129.16", "100.100.100.200",
		} {
			wantProblem(t, guard.Check("mq", netip.MustParseAddr(address)), v1alpha1.ReasonAddressNotAllowed, "reserved")
		}
	}
}

func TestTheGuardAllowsAListedNameOrNetwork(t *testing.T) {
	for _, c := range []struct {
		list, host, address string
		allowed             bool
	}{
		{"", "mq", "10.0.0.1", true},
		{"", "localhost", "127.0.0.1", true},
		{"other, MQ.example.", "mq.Example", "10.0.0.1", true},
		{"mq.example", "mq.example.", "10.0.0.1", true},
		{"mq.example", "a.mq.example", "10.0.0.1", false},
		{"*.svc", "mq.team.svc", "10.0.0.1", true},
		{"*.svc", "svc", "10.0.0.1", false},
		{"*.svc", "notsvc", "10.0.0.1", false},
		{"*.svc", "mq.svc.example", "10.0.0.1", false},
		{"10.0.0.0/8", "mq", "10.1.2.3", true},
		{"10.0.0.0/8", "mq", "::ffff:10.1.2.3", true},
		{"10.0.0.0/8", "10.0.0.1.example", "192.0.2.1", false},
		{"10.0.0.1", "mq", "10.0.0.1", true},
		{"10.0.0.1", "mq", "10.0.0.2", false},
		{"::ffff:10.0.0.1", "mq", "10.0.0.1", true},
		{"2001:db8::/32", "mq", "2001:db8::1", true},
	} {
		var guard rabbitmq.Guard
		must(t, guard.Set(c.list))
		if err := guard.Check(c.host, netip.MustParseAddr(c.address)); !c.allowed {
			wantProblem(t, err, v1alpha1.ReasonAddressNotAllowed, "--allowed-broker-hosts")
		} else if err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestTheGuardNamesABadEntry(t *testing.T) {
	for _, entry := range []string{"*", "*.", ".", "a*.example", "mq:5672", "amqp://mq", "10.0.0.0/33", "a b", "a;b"} {
		if err := new(rabbitmq.Guard).Set("good," + entry); err == nil || !strings.Contains(err.Error(), `"`+entry+`"`) {
			t.Errorf("%q: got %v", entry, err)
		}
	}
}
