package proxy

import (
	"testing"

	"workqueue.dev/operator/internal/contract"
)

func TestAURLWithoutPortOrVhostGetsTheDefaults(t *testing.T) {
	for raw, want := range map[string]string{
		"amqp://rabbit":          "rabbit:5672 /",
		"amqps://rabbit/\n":      "rabbit:5671 /",
		"amqp://[::1]:1/a%2Fb+c": "[::1]:1 a/b+c",
	} {
		up, err := brokerTargetOf(contract.Login{URL: raw})
		if got := up.address + " " + up.vhost; err != nil || got != want {
			t.Errorf("%q gives %q (%v), want %q", raw, got, err, want)
		}
	}
}
