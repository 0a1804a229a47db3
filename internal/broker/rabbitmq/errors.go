package rabbitmq

import (
	"errors"
	"fmt"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// A Kind says what has gone wrong, precisely enough to decide what to do next.
type Kind int

const (
	// Unclassified is the kind of nil, and of an error from elsewhere.
	Unclassified Kind = iota
	// BrokerUnreachable means that the AMQP connection could not be made, or was lost.
	BrokerUnreachable
	// ManagementUnreachable means that the management API gave no usable answer.
	ManagementUnreachable
	// AddressNotAllowed means that the Guard refused the address.
	AddressNotAllowed
	// TLSFailed means that one side did not accept the other's certificate or protocol.
	TLSFailed
	// CredentialsRefused means that the user may not log in, or that the management API hides the vhost from it.
	CredentialsRefused
	// PermissionDenied means that the user lacks a permission or a tag.
	PermissionDenied
	// VhostNotFound means that the management API does not know the vhost.
	VhostNotFound
	// QueueNotFound means that the queue certainly does not exist.
	QueueNotFound
	// QueueUnavailable means that the queue exists, but its node or its leader is down.
	QueueUnavailable
	// ExchangeNotFound means that a binding's exchange does not exist.
	ExchangeNotFound
	// RequestRefused means that the broker will not make a change, for any other cause.
	RequestRefused
	// NoStatistics means that the management API does not show consumers, as when its collector is off.
	NoStatistics
)

// reasons has the reason that a condition shows for each kind.
var reasons = map[Kind]v1alpha1.Reason{
	BrokerUnreachable:     v1alpha1.ReasonBrokerUnreachable,
	ManagementUnreachable: v1alpha1.ReasonManagementUnreachable,
	AddressNotAllowed:     v1alpha1.ReasonAddressNotAllowed,
	TLSFailed:             v1alpha1.ReasonTLSFailed,
	CredentialsRefused:    v1alpha1.ReasonLoginRefused,
	PermissionDenied:      v1alpha1.ReasonPermissionDenied,
	VhostNotFound:         v1alpha1.ReasonVhostNotFound,
	QueueNotFound:         v1alpha1.ReasonQueueNotFound,
	QueueUnavailable:      v1alpha1.ReasonQueueUnavailable,
	ExchangeNotFound:      v1alpha1.ReasonExchangeNotFound,
	RequestRefused:        v1alpha1.ReasonDeclareRefused,
	NoStatistics:          v1alpha1.ReasonConsumersUnknown,
}

// An Error is a request's failure. The same failure gives an equal value each time, so a caller can
// keep one and see whether the next is news. The zero value stands for no failure.
type Error struct {
	Kind Kind
	// Message is for users. It says what is wrong and what to do, and has no password in it.
	Message string
	// httpStatus is the management API's answer, or 0.
	httpStatus int
}

func newError(kind Kind, format string, args ...any) Error {
	return Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e Error) Error() string {
	if e.httpStatus != 0 {
		return fmt.Sprintf("HTTP %d: %s", e.httpStatus, e.Message)
	}
	return e.Message
}

// Exists tells an error from the zero value.
func (e Error) Exists() bool { return e != Error{} }

// Problem is the error as a condition shows it. The zero value gives no problem.
func (e Error) Problem() problem.Problem {
	return problem.Problem{Reason: reasons[e.Kind], Message: e.Message}
}

// ErrorOf finds the Error in err, or else makes one of the given kind. Nil gives the zero value.
func ErrorOf(err error, otherwise Kind) Error {
	if err == nil {
		return Error{}
	}
	if found, ok := errors.AsType[Error](err); ok {
		return found
	}
	return Error{Kind: otherwise, Message: err.Error()}
}

// KindOf is the kind of the Error in err.
func KindOf(err error) Kind { return ErrorOf(err, Unclassified).Kind }

// DependsOnCredentials tells whether another user might succeed where one has failed with this error.
func DependsOnCredentials(err error) bool {
	switch KindOf(err) {
	case CredentialsRefused, TLSFailed:
		return true
	case VhostNotFound:
		// Newer brokers mean to give one answer for a missing vhost and for one that the user may not see.
		return true
	}
	return false
}

func hasHTTPStatus(err error, status int) bool {
	return ErrorOf(err, Unclassified).httpStatus == status
}
