package rabbitmq_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

// refusedBy gives a client whose every request gets the same error.
func refusedBy(t *testing.T, status int, body map[string]any) *rabbitmq.Client {
	return clientOf(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}))
}

func TestARefusalQuotesTheBrokersReasonCleanedAndCapped(t *testing.T) {
	for name, c := range map[string]struct {
		kind   string
		reason any
		quote  string
	}{
		"several lines": {
			"bad_request", "Validation failed\n\npattern must not exceed 1024 bytes\n",
			" (it said: Validation failed pattern must not exceed 1024 bytes)",
		},
		"control characters": {"bad_request", "a\x1b[2J\x00b\u202ec 100%", " (it said: a [2J b c 100%)"},
		"the password":       {"bad_request", "hunter2 in Basic dTpodW50ZXIy", " (it said: *** in Basic ***)"},
		"a password at the cut": {
			"bad_request", strings.Repeat("a", 296) + "hunter2", " (it said: " + strings.Repeat("a", 296) + "***)",
		},
		"too long":            {"bad_request", "a" + strings.Repeat("é", 1000), " (it said: a" + strings.Repeat("é", 149) + "...)"},
		"too long to be read": {"bad_request", strings.Repeat("a", 1<<20), ""},
		"not text":            {"bad_request", []string{"private"}, ""},
		"not RabbitMQ's":      {"other", "private", ""},
	} {
		client := refusedBy(t, http.StatusBadRequest, map[string]any{"error": c.kind, "reason": c.reason})
		got := rabbitmq.ErrorOf(client.PutPolicy(t.Context(), topology.Policy{Name: "p"}), rabbitmq.Unclassified).Problem()
		want := problem.Problem{Reason: v1alpha1.ReasonDeclareRefused, Message: "The broker refused the queue's policy" + c.quote + "."}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestRefusedCredentialsAndBrokerErrorsQuoteTheReason(t *testing.T) {
	client := refusedBy(t, http.StatusUnauthorized, map[string]any{"error": "not_authorised", "reason": "Not management user"})
	_, err := client.Totals(t.Context())
	wantProblem(t, err, v1alpha1.ReasonLoginRefused, "Not management user")
	wantProblem(t, client.DeletePolicy(t.Context(), "p"), v1alpha1.ReasonPermissionDenied, "Not management user")

	client = refusedBy(t, http.StatusServiceUnavailable, map[string]any{"error": "service_unavailable", "reason": "timed out"})
	_, err = client.Totals(t.Context())
	wantProblem(t, err, v1alpha1.ReasonManagementUnreachable, "HTTP 503 (it said: timed out)")
}

func TestAHiddenVhostIsNotTakenForAMissingPolicyOrQueue(t *testing.T) {
	const bothCauses = "the user has no permissions on the vhost, or it does not exist"
	hidden := refusedBy(t, http.StatusNotFound, map[string]any{"error": "not_found", "reason": "Not Found"})
	wantProblem(t, hidden.DeletePolicy(t.Context(), "p"), v1alpha1.ReasonLoginRefused, bothCauses)
	_, _, err := hidden.DeliveryLimit(t.Context(), "q")
	wantProblem(t, err, v1alpha1.ReasonLoginRefused, bothCauses)

	missing := refusedBy(t, http.StatusNotFound, map[string]any{"error": "Object Not Found", "reason": "Not Found"})
	must(t, missing.DeletePolicy(t.Context(), "p"))
}
