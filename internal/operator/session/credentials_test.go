//go:build integration

package session_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/session"
	"workqueue.dev/operator/test/await"
)

func TestAUserThatLosesItsPermissionsAffectsNoOther(t *testing.T) {
	t.Parallel()
	v := rabbit.NewVhost(t)
	hub := startHub(t)
	first := endpointOf(t, v.AddUser("first", operatorTags))
	second := endpointOf(t, v.AddUser("second", operatorTags))
	// The one that joins first lists the vhost for both.
	await.Until(t, hubTimeout, func() error { return serve(hub, "a", first) })
	await.Until(t, hubTimeout, func() error { return serve(hub, "b", second) })

	v.Do(http.MethodDelete, v.Path("permissions", first.Username), nil, nil)
	v.Publish("b", "job")
	await.Until(t, hubTimeout, func() error {
		if err := serve(hub, "b", second); err != nil {
			t.Fatalf("the second login is affected: %v", err)
		}
		firstKey := session.Key{Namespace: "team", Name: "a"}
		refused := hub.Join(firstKey, first).Poller.Observe(firstKey).Unreachable
		namesBothCauses := strings.Contains(refused.Message, "has no permissions on the vhost, or it does not exist")
		if refused.Reason != v1alpha1.ReasonLoginRefused || !namesBothCauses {
			return fmt.Errorf("the first login is told %s: %s", refused.Reason, refused.Message)
		}
		secondKey := session.Key{Namespace: "team", Name: "b"}
		if counts := hub.Join(secondKey, second).Poller.Observe(secondKey).Counts.Listing; counts == nil || counts.Ready != 1 {
			return fmt.Errorf("the second login counts %+v", counts)
		}
		// Its new queues are still declared.
		return serve(hub, "c", second)
	})

	v.Do(http.MethodPut, v.Path("permissions", first.Username), map[string]string{"configure": ".*", "write": ".*", "read": ".*"}, nil)
	await.Until(t, hubTimeout, func() error { return serve(hub, "a", first) })
}
