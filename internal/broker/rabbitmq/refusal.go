package rabbitmq

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

const (
	// maxRefusalBytes is how much of the body of an error is read.
	maxRefusalBytes = 64 << 10
	// maxReasonBytes is how much of the broker's reason goes into a message.
	maxReasonBytes = 300
)

// statusError is an answer of the management API other than success.
type statusError int

func (s statusError) Error() string { return fmt.Sprintf("HTTP %d", int(s)) }

// An errorBody is the body that the management API sends with an error.
type errorBody struct {
	Kind   string `json:"error"`
	Reason string `json:"reason"`
}

// kindVhostHidden is the kind of the 404 that RabbitMQ gives, from 4.2.9 and 4.3.3, to a user who has
// no permissions in the vhost. The 404 for an object that does not exist has another kind.
const kindVhostHidden = "not_found"

// refusalKinds are those whose reason is shown. A Secret can point the operator at a server that the
// Secret's author cannot reach, so nothing is quoted from an answer that does not look like RabbitMQ's.
var refusalKinds = []string{
	"bad_request", "not_authorised", "not_authorized", "precondition_failed", "service_unavailable",
	"internal_server_error",
}

// refusalError explains an answer other than success to a request for a path below /api/.
func (e Endpoint) refusalError(response *http.Response, path string) error {
	var body errorBody
	if err := json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&body); err != nil {
		body = errorBody{}
	}
	if response.StatusCode == http.StatusNotFound && body.Kind == kindVhostHidden {
		// This has the reason that the 401 of older brokers gets. It has no statusError, since callers
		// take a 404 to mean that a policy or a queue does not exist.
		return problem.New(v1alpha1.ReasonLoginRefused,
			"The management API at %s does not show vhost %q to user %q. Either the user has no permissions on the vhost, "+
				"or it does not exist. Give the user permissions on it, or create it.", e.ManagementURL, e.Vhost, e.managementUser)
	}
	explanation := e.explainStatus(response.StatusCode, path, e.quoteReason(body))
	return fmt.Errorf("%w: %w", statusError(response.StatusCode), explanation)
}

// quoteReason gives the broker's reason in parentheses after a space, or "" if there is none to show.
// The reason is made one line of limited length, without control characters or passwords.
func (e Endpoint) quoteReason(body errorBody) string {
	if !slices.Contains(refusalKinds, body.Kind) {
		return ""
	}
	reason := body.Reason
	for _, secret := range e.secrets() {
		reason = strings.ReplaceAll(reason, secret, "***")
	}
	words := strings.FieldsFunc(reason, func(r rune) bool { return r == ' ' || !strconv.IsPrint(r) })
	reason = strings.Join(words, " ")
	if reason == "" {
		return ""
	}
	if len(reason) > maxReasonBytes {
		reason = strings.ToValidUTF8(reason[:maxReasonBytes], "") + "..."
	}
	return " (it said: " + reason + ")"
}

// secrets are the endpoint's passwords, and the form in which a request carries one. The longest
// comes first, since it may contain another.
func (e Endpoint) secrets() []string {
	secrets := []string{
		base64.StdEncoding.EncodeToString([]byte(e.managementUser + ":" + e.managementPassword)),
		e.managementPassword,
	}
	if uri, err := url.Parse(e.Login.URL); err == nil {
		password, _ := uri.User.Password()
		secrets = append(secrets, password)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// vhostKinds are the paths that are followed by the name of a vhost.
var vhostKinds = []string{"queues", "exchanges", "bindings", "policies", "operator-policies", "consumers", "vhosts"}

// explainStatus says what an HTTP status means for a path. The quote is from quoteReason.
func (e Endpoint) explainStatus(status int, path, quote string) problem.Problem {
	kind, _, _ := strings.Cut(path, "/")
	unauthorized := status == http.StatusUnauthorized || status == http.StatusForbidden
	badRequest := status == http.StatusBadRequest
	switch {
	case unauthorized && kind == "policies":
		return e.noPolicies(quote)
	case unauthorized:
		return problem.New(v1alpha1.ReasonLoginRefused,
			"The management API at %s refused user %q%s. Check its password, and that it has the tags monitoring and policymaker and permissions on vhost %q.",
			e.ManagementURL, e.managementUser, quote, e.Vhost)
	case status == http.StatusNotFound && slices.Contains(vhostKinds, kind):
		return problem.New(v1alpha1.ReasonVhostNotFound,
			"Vhost %q does not exist at %s, or user %q has no permissions on it. "+
				"Create the vhost, give the user permissions on it, or check the path in the Secret's managementUri.",
			e.Vhost, e.ManagementURL, e.managementUser)
	case badRequest && kind == "policies":
		return problem.New(v1alpha1.ReasonDeclareRefused, "The broker refused the queue's policy%s.", quote)
	case badRequest && (kind == "consumers" || kind == "vhosts"):
		return problem.New(v1alpha1.ReasonConsumersUnknown,
			"The broker lists no consumers, because its metrics collector is off. Set management_agent.disable_metrics_collector "+
				"and management.disable_stats to false.")
	case status < http.StatusBadRequest:
		return problem.New(v1alpha1.ReasonManagementUnreachable,
			"The management API at %s redirects (HTTP %d), which is not followed. Put the final address in the Secret's managementUri.", e.ManagementURL, status)
	}
	return problem.New(v1alpha1.ReasonManagementUnreachable,
		"The management API at %s answered HTTP %d%s. Check the broker's health, and the Secret's managementUri.", e.ManagementURL, status, quote)
}
