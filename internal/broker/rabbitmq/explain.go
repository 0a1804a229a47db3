package rabbitmq

// This file gives every failure its kind and its message.

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/topology"
)

// Failures to connect.

func reservedAddressError(host string, addr netip.Addr) Error {
	return newError(AddressNotAllowed,
		"Host %q is at %s, a link-local or reserved address. Put the broker's own address in the Secret.", host, addr)
}

func unlistedHostError(host string, addr netip.Addr) Error {
	return newError(AddressNotAllowed,
		"Host %q (%s) is not in the operator's --allowed-broker-hosts. Use another broker, or have this one added.", host, addr)
}

// dialError explains a failure to open an AMQP connection or channel.
func dialError(e Endpoint, err error) Error {
	refusal, _ := errors.AsType[*amqp.Error](err)
	notAllowed := refusal != nil && refusal.Server && refusal.Code == amqp.NotAllowed
	switch {
	case notAllowed && strings.Contains(refusal.Reason, "connection limit"):
		return newError(BrokerUnreachable,
			"The broker at %s is at its connection limit for vhost %q or user %q. Raise the limit, or close connections.",
			e.Address, e.Vhost, e.Username)
	case errors.Is(err, amqp.ErrCredentials), errors.Is(err, amqp.ErrSASL):
		return newError(CredentialsRefused,
			"The broker at %s refused the credentials of user %q. Check the Secret's username and password.", e.Address, e.Username)
	case notAllowed, errors.Is(err, amqp.ErrVhost):
		return newError(PermissionDenied,
			"The broker at %s refused vhost %q to user %q. Create the vhost, or give the user permissions on it.",
			e.Address, e.Vhost, e.Username)
	}
	return transportError(err, BrokerUnreachable, "The broker at "+e.Address, "host and port")
}

// noAnswerError explains a request to the management API that got no answer.
func noAnswerError(e Endpoint, err error) Error {
	return transportError(err, ManagementUnreachable, "The management API at "+e.ManagementURL, "managementUri")
}

// transportError words an error without the port numbers that differ from one try to the next, and
// without anything that the peer sent. SecretKeys are those that say where the peer is.
func transportError(err error, unreachable Kind, peer, secretKeys string) Error {
	if fromGuard, ok := errors.AsType[Error](err); ok {
		return fromGuard
	}
	if bad, ok := errors.AsType[x509.CertificateInvalidError](err); ok && bad.Reason == x509.Expired {
		// Its own words have the present time in them.
		return newError(TLSFailed, "%s has a certificate that is valid only from %s to %s. Renew it.",
			peer, bad.Cert.NotBefore.Format(time.RFC3339), bad.Cert.NotAfter.Format(time.RFC3339))
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return newError(TLSFailed,
			"%s has a certificate that is not trusted (%v). Check the Secret's ca.crt (or spec.broker.caRef) and host.", peer, bad.Err)
	}
	if alert, ok := tlsFailure(err); ok {
		return newError(TLSFailed,
			"%s broke off TLS (%s). Check that the port speaks TLS, and the Secret's tls.crt and tls.key.", peer, alert)
	}
	return newError(unreachable, "%s cannot be reached: %s. Check that it runs, the Secret's %s, and any NetworkPolicy.",
		peer, networkFailure(err), secretKeys)
}

// tlsFailure goes by words, since most TLS errors have no type and amqp091-go flattens the rest.
// It reads only the start of the innermost error: net/http quotes an answer that it cannot parse.
func tlsFailure(err error) (words string, ok bool) {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	words = err.Error()
	if flattened, ok := errors.AsType[*amqp.Error](err); ok {
		words = flattened.Reason
	}
	return strings.CutPrefix(strings.TrimPrefix(words, "remote error: "), "tls: ")
}

func networkFailure(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its name does not resolve"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if os.IsTimeout(err) || errors.Is(err, context.DeadlineExceeded) {
		return "it does not answer"
	}
	return "the connection broke, or it speaks another protocol"
}

// Failures of AMQP requests.

// QueueUnavailableError is for a queue that exists but does not answer.
func QueueUnavailableError(queue string) Error {
	return Error{Kind: QueueUnavailable, Message: topology.Unavailable(queue).Message}
}

func connectionLostError(e Endpoint) Error {
	return newError(BrokerUnreachable, "The connection to the broker at %s was lost. Check that it runs.", e.Address)
}

// amqpRefusalError explains the broker's answer to a request about a queue or an exchange.
func amqpRefusalError(e Endpoint, refusal *amqp.Error) Error {
	said := refusal.Reason
	notFound := refusal.Code == amqp.NotFound
	switch {
	case refusal.Code == amqp.AccessRefused:
		return newError(PermissionDenied,
			"The broker said: %s. Give user %q the configure, write and read permissions for it.", said, e.Username)
	case notFound && strings.HasPrefix(said, "NOT_FOUND - no exchange"):
		return newError(ExchangeNotFound, "The broker said: %s. Create the exchange, or give the binding an exchangeType.", said)
	case notFound && strings.HasPrefix(said, "NOT_FOUND - no queue"):
		return newError(QueueNotFound, "The broker said: %s.", said)
	case strings.Contains(said, "queue limit"):
		return newError(RequestRefused, "The broker said: %s. Raise that limit, or delete queues.", said)
	case notFound:
		// A queue whose node is down gets a 404 as well.
		return newError(QueueUnavailable, "The broker said: %s. Check its nodes.", said)
	}
	return newError(RequestRefused, "The broker said: %s.", said)
}

// Failures of requests to the management API.

const (
	// maxRefusalBytes is how much of the body of an error is read.
	maxRefusalBytes = 64 << 10
	// maxReasonBytes is how much of the broker's reason goes into a message.
	maxReasonBytes = 300
)

// A refusalBody is what the management API sends with an error.
type refusalBody struct {
	Code   string `json:"error"`
	Reason string `json:"reason"`
}

// codeVhostHidden is the code of the 404 that RabbitMQ gives, from 4.2.9 and 4.3.3, to a user who has
// no permissions in the vhost. The 404 for an object that does not exist has another code.
const codeVhostHidden = "not_found"

// quotableCodes are those whose reason is shown. A Secret can point the operator at a server that the
// Secret's author cannot reach, so nothing is quoted from an answer that does not look like RabbitMQ's.
var quotableCodes = []string{
	"bad_request", "not_authorised", "not_authorized", "precondition_failed", "service_unavailable",
	"internal_server_error",
}

// vhostResources are the paths that are followed by the name of a vhost.
var vhostResources = []string{"queues", "exchanges", "bindings", "policies", "operator-policies", "consumers", "vhosts"}

// httpRefusalError explains an answer other than success to a request for a path below /api/.
func httpRefusalError(e Endpoint, response *http.Response, path string) Error {
	var body refusalBody
	if err := json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&body); err != nil {
		body = refusalBody{}
	}
	if response.StatusCode == http.StatusNotFound && body.Code == codeVhostHidden {
		// This has the kind that the 401 of older brokers gets. It has no HTTP status, since callers
		// take a 404 to mean that a policy or a queue does not exist.
		return newError(CredentialsRefused,
			"The management API at %s does not show vhost %q to user %q. Either the user has no permissions on the vhost, "+
				"or it does not exist. Give the user permissions on it, or create it.", e.ManagementURL, e.Vhost, e.managementUser)
	}
	err := statusError(e, response.StatusCode, path, quoteReason(body, e.passwords()))
	err.httpStatus = response.StatusCode
	return err
}

// quoteReason gives the broker's reason in parentheses after a space, or "" if there is none to show.
// The reason is made one line of limited length, without control characters or passwords.
func quoteReason(body refusalBody, passwords []string) string {
	if !slices.Contains(quotableCodes, body.Code) {
		return ""
	}
	reason := body.Reason
	for _, password := range passwords {
		reason = strings.ReplaceAll(reason, password, "***")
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

// statusError says what an HTTP status means for a path. The quote is from quoteReason.
func statusError(e Endpoint, status int, path, quote string) Error {
	resource, _, _ := strings.Cut(path, "/")
	unauthorized := status == http.StatusUnauthorized || status == http.StatusForbidden
	badRequest := status == http.StatusBadRequest
	switch {
	case unauthorized && resource == "policies":
		return noPolicymakerTagError(e, quote)
	case unauthorized:
		return newError(CredentialsRefused,
			"The management API at %s refused user %q%s. "+
				"Check its password, and that it has the tags monitoring and policymaker and permissions on vhost %q.",
			e.ManagementURL, e.managementUser, quote, e.Vhost)
	case status == http.StatusNotFound && slices.Contains(vhostResources, resource):
		return newError(VhostNotFound,
			"Vhost %q does not exist at %s, or user %q has no permissions on it. "+
				"Create the vhost, give the user permissions on it, or check the path in the Secret's managementUri.",
			e.Vhost, e.ManagementURL, e.managementUser)
	case badRequest && resource == "policies":
		return newError(RequestRefused, "The broker refused the queue's policy%s.", quote)
	case badRequest && (resource == "consumers" || resource == "vhosts"):
		return newError(NoStatistics,
			"The broker lists no consumers, because its metrics collector is off. Set management_agent.disable_metrics_collector "+
				"and management.disable_stats to false.")
	case status < http.StatusBadRequest:
		return newError(ManagementUnreachable,
			"The management API at %s redirects (HTTP %d), which is not followed. "+
				"Put the final address in the Secret's managementUri.", e.ManagementURL, status)
	}
	return newError(ManagementUnreachable,
		"The management API at %s answered HTTP %d%s. Check the broker's health, and the Secret's managementUri.",
		e.ManagementURL, status, quote)
}

func noPolicymakerTagError(e Endpoint, quote string) Error {
	return newError(PermissionDenied,
		"User %q may not set policies in vhost %q%s, so the queue's settings and dead-lettering are not in force. "+
			"Give it the tag policymaker.", e.managementUser, e.Vhost, quote)
}

func noMonitoringTagError(e Endpoint) Error {
	return newError(PermissionDenied, "User %q cannot see other users' consumers. Give it the tag monitoring.", e.managementUser)
}

func unreadableAnswerError(e Endpoint) Error {
	return newError(ManagementUnreachable,
		"The answer from %s is not RabbitMQ's, or has more than %d MB or %d rows. Check the Secret's managementUri.",
		e.ManagementURL, maxAnswerBytes>>20, maxRows)
}

func unknownQueueError(e Endpoint, queue string) Error {
	return newError(QueueNotFound, "The management API at %s knows no queue %q in vhost %q.", e.ManagementURL, queue, e.Vhost)
}

func ackTimeoutNotShownError() Error {
	return newError(NoStatistics, "The management API does not show it, as when its metrics collector is off.")
}

// ListingRefusedError is for a listing that is refused although the user has access to the vhost. It
// does not name the user, so it can be shown to the others who share that listing.
func ListingRefusedError(e Endpoint) Error {
	return newError(ManagementUnreachable,
		"The management API at %s shows vhost %q, but refuses one of its listings. Check any proxy in front of it.",
		e.ManagementURL, e.Vhost)
}

// VhostMismatchError is for a vhost that AMQP reaches, but that the management API does not know.
func VhostMismatchError(e Endpoint) Error {
	return newError(ManagementUnreachable,
		"The management API at %s does not show vhost %q, though the broker has it. "+
			"Check the Secret's managementUri and its path, and that its user has permissions on the vhost.",
		e.ManagementURL, e.Vhost)
}
