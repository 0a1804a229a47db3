// Package problem is an error that is fit to show in a condition.
package problem

import (
	"errors"
	"fmt"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
)

// A Problem says what is wrong, with the values, and what to do. The zero value is no problem.
type Problem struct {
	Reason  v1alpha1.Reason
	Message string
}

// New formats a problem's message.
func New(reason v1alpha1.Reason, format string, args ...any) Problem {
	return Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// From finds the problem in err, or gives err the reason otherwise. A nil error is no problem.
func From(err error, otherwise v1alpha1.Reason) Problem {
	if err == nil {
		return Problem{}
	}
	if p, ok := errors.AsType[Problem](err); ok {
		return p
	}
	return Problem{Reason: otherwise, Message: err.Error()}
}

// Exists tells a problem from the zero value.
func (p Problem) Exists() bool { return p.Reason != "" }

// And keeps the first reason and both messages. The first message gets a full stop if it lacks one.
func (p Problem) And(next Problem) Problem {
	switch {
	case !p.Exists():
		return next
	case !next.Exists() || next == p:
		return p
	}
	return Problem{Reason: p.Reason, Message: strings.TrimSuffix(p.Message, ".") + ". " + next.Message}
}

func (p Problem) Error() string { return p.Message }
