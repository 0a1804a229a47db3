package rabbitmq

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

func (e Endpoint) explainDial(err error) error {
	refusal, _ := errors.AsType[*amqp.Error](err)
	notAllowed := refusal != nil && refusal.Server && refusal.Code == amqp.NotAllowed
	switch {
	case notAllowed && strings.Contains(refusal.Reason, "connection limit"):
		return problem.New(v1alpha1.ReasonBrokerUnreachable,
			"The broker at %s is at its connection limit for vhost %q or user %q. Raise the limit, or close connections.", e.Address, e.Vhost, e.Username)
	case errors.Is(err, amqp.ErrCredentials), errors.Is(err, amqp.ErrSASL):
		return problem.New(v1alpha1.ReasonLoginRefused,
			"The broker at %s refused the login of user %q. Check the Secret's username and password.", e.Address, e.Username)
	case notAllowed, errors.Is(err, amqp.ErrVhost):
		return problem.New(v1alpha1.ReasonPermissionDenied,
			"The broker at %s refused vhost %q to user %q. Create the vhost, or give the user permissions on it.", e.Address, e.Vhost, e.Username)
	}
	return explainTransport(err, v1alpha1.ReasonBrokerUnreachable, "The broker at "+e.Address, "host and port")
}

// explainTransport words an error without the port numbers that differ from one try to the next,
// and without anything that the peer sent.
func explainTransport(err error, reason v1alpha1.Reason, peer, keys string) problem.Problem {
	if p, ok := errors.AsType[problem.Problem](err); ok {
		return p
	}
	if bad, ok := errors.AsType[x509.CertificateInvalidError](err); ok && bad.Reason == x509.Expired {
		// Its own words have the present time in them.
		return problem.New(v1alpha1.ReasonTLSFailed, "%s has a certificate that is valid only from %s to %s. Renew it.",
			peer, bad.Cert.NotBefore.Format(time.RFC3339), bad.Cert.NotAfter.Format(time.RFC3339))
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return problem.New(v1alpha1.ReasonTLSFailed, "%s has a certificate that is not trusted (%v). Check the Secret's ca.crt (or spec.broker.caRef) and host.", peer, bad.Err)
	}
	if alert, ok := tlsFailure(err); ok {
		return problem.New(v1alpha1.ReasonTLSFailed,
			"%s broke off TLS (%s). Check that the port speaks TLS, and the Secret's tls.crt and tls.key.", peer, alert)
	}
	cause := "the connection broke, or it speaks another protocol"
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		cause = "its name does not resolve"
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		cause = errno.Error()
	} else if os.IsTimeout(err) || errors.Is(err, context.DeadlineExceeded) {
		cause = "it does not answer"
	}
	return problem.New(reason, "%s cannot be reached: %s. Check that it runs, the Secret's %s, and any NetworkPolicy.", peer, cause, keys)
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

// explainRefusal words the broker's answer to a request about a queue or an exchange.
func (e Endpoint) explainRefusal(refusal *amqp.Error) problem.Problem {
	missing := refusal.Code == amqp.NotFound
	switch {
	case refusal.Code == amqp.AccessRefused:
		return problem.New(v1alpha1.ReasonPermissionDenied,
			"The broker said: %s. Give user %q the configure, write and read permissions for it.", refusal.Reason, e.Username)
	case missing && strings.HasPrefix(refusal.Reason, "NOT_FOUND - no exchange"):
		return problem.New(v1alpha1.ReasonExchangeNotFound, "The broker said: %s. Create the exchange, or give the binding an exchangeType.", refusal.Reason)
	case missing && strings.HasPrefix(refusal.Reason, "NOT_FOUND - no queue"):
		return problem.New(v1alpha1.ReasonQueueNotFound, "The broker said: %s.", refusal.Reason)
	case strings.Contains(refusal.Reason, "queue limit"):
		return problem.New(v1alpha1.ReasonDeclareRefused, "The broker said: %s. Raise that limit, or delete queues.", refusal.Reason)
	case missing:
		// A queue whose node is down gets a 404 as well.
		return problem.New(v1alpha1.ReasonQueueUnavailable, "The broker said: %s. Check its nodes.", refusal.Reason)
	}
	return problem.New(v1alpha1.ReasonDeclareRefused, "The broker said: %s.", refusal.Reason)
}
