// Package status turns what a reconcile has found into a WorkQueue's conditions. It does no I/O.
//
// Each step of a reconcile returns [Findings], and never touches a condition. [Fold] then makes the
// conditions from all of them at once, and derives Ready from the others. A [History] remembers when each
// finding began, so that a problem is announced once however many reconciles find it.
package status

import (
	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

// A Severity says what a finding makes of its condition. Where a condition has several findings, the
// highest severity decides. The last three say that there is no verdict, so a step returns one of them alone.
type Severity int

const (
	// OK makes the condition true.
	OK Severity = iota
	// Warning leaves it true, but gives it the reason of something that should be looked at.
	Warning
	// Inactive makes it false because the spec asks for that, as with a pause.
	Inactive
	// Error makes it false.
	Error
	// Unknown makes it unknown.
	Unknown
	// Pending is for an answer that is about to come. It keeps what the condition last said of this spec, so
	// that a restart of the operator changes nothing. For a new spec the condition is unknown.
	Pending
	// Unchanged keeps what the condition last said, even if that was of an earlier spec.
	Unchanged
)

// A Finding is one thing that a step has to say about a condition.
type Finding struct {
	Condition string
	Severity  Severity
	Reason    v1alpha1.Reason
	Message   string
}

// Findings are in the order in which their messages are shown, within each severity.
type Findings []Finding

// A Condition makes findings about the condition of this type.
type Condition string

// Report gives one finding for each of the problems that exists.
func (c Condition) Report(severity Severity, problems ...problem.Problem) Findings {
	var findings Findings
	for _, p := range problems {
		if p.Exists() {
			findings = append(findings, Finding{Condition: string(c), Severity: severity, Reason: p.Reason, Message: p.Message})
		}
	}
	return findings
}

// OK says what is so if nothing worse is found.
func (c Condition) OK(reason v1alpha1.Reason, format string, args ...any) Findings {
	return c.Report(OK, problem.New(reason, format, args...))
}

// Warnings is Report with that severity.
func (c Condition) Warnings(problems ...problem.Problem) Findings {
	return c.Report(Warning, problems...)
}

// Errors is Report with that severity, except that a suspended WorkQueue is only Inactive.
func (c Condition) Errors(problems ...problem.Problem) Findings {
	findings := c.Report(Error, problems...)
	for i := range findings {
		if findings[i].Reason == v1alpha1.ReasonSuspended {
			findings[i].Severity = Inactive
		}
	}
	return findings
}

// Unknown says why the condition cannot be judged.
func (c Condition) Unknown(why problem.Problem) Findings { return c.Report(Unknown, why) }

// Pending says what is awaited.
func (c Condition) Pending(message string) Findings {
	return c.Report(Pending, problem.Problem{Reason: v1alpha1.ReasonPending, Message: message})
}

// Unchanged is for a condition about which nothing new is known.
func (c Condition) Unchanged() Findings {
	return Findings{{Condition: string(c), Severity: Unchanged}}
}
