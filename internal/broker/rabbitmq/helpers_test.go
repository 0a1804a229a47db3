package rabbitmq_test

import (
	"strings"
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
)

func newClient(t *testing.T, keysAndValues ...string) *rabbitmq.Client {
	t.Helper()
	endpoint, err := rabbitmq.ParseSecret(secret(keysAndValues...), "")
	must(t, err)
	client := rabbitmq.NewClient(endpoint, rabbitmq.Guard{})
	t.Cleanup(client.Close)
	return client
}

func secret(keysAndValues ...string) rabbitmq.SecretData {
	data := rabbitmq.SecretData{}
	for i := 0; i < len(keysAndValues); i += 2 {
		data[keysAndValues[i]] = []byte(keysAndValues[i+1])
	}
	return data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantProblem(t *testing.T, err error, reason v1alpha1.Reason, words string) {
	t.Helper()
	if p := rabbitmq.ErrorOf(err, rabbitmq.Unclassified).Problem(); p.Reason != reason || !strings.Contains(p.Message, words) {
		t.Errorf("got %s: %s\nwant %s with %q", p.Reason, p.Message, reason, words)
	}
}
