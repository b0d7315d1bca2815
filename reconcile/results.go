package reconcile

import (
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// The results of an operation. Package [report] defines and explains them.
//
//nolint:errname,revive // The comments are with the definitions.
type (
	Report      = report.Report
	Change      = report.Change
	Status      = report.Status
	Gone        = report.Gone
	Due         = report.Due
	Search      = report.Search
	Evidence    = report.Evidence
	Intent      = report.Intent
	Hold        = report.Hold
	Enforcement = report.Enforcement
	Problem     = report.Problem
	Severity    = report.Severity
	Code        = report.Code
)

// The kinds of enforcement, the severities and the codes.
const (
	Detected               = report.Detected
	Prevented              = report.Prevented
	Warning                = report.Warning
	Refusal                = report.Refusal
	Failure                = report.Failure
	Unconfirmed            = report.Unconfirmed
	CodeNotice             = report.CodeNotice
	CodeHeld               = report.CodeHeld
	CodeUnknownHold        = report.CodeUnknownHold
	CodeSpentHold          = report.CodeSpentHold
	CodeTooManyHolds       = report.CodeTooManyHolds
	CodeAgainstFiles       = report.CodeAgainstFiles
	CodeLeased             = report.CodeLeased
	CodeStale              = report.CodeStale
	CodeUnsafe             = report.CodeUnsafe
	CodeTooManyChanges     = report.CodeTooManyChanges
	CodeForbidden          = report.CodeForbidden
	CodeInvalid            = report.CodeInvalid
	CodeInvalidFiles       = report.CodeInvalidFiles
	CodeNotFound           = report.CodeNotFound
	CodeUnreachable        = report.CodeUnreachable
	CodeFailed             = report.CodeFailed
	CodeStopNotConfirmed   = report.CodeStopNotConfirmed
	CodeMarkerNotConfirmed = report.CodeMarkerNotConfirmed
)

// Failed returns the report of an operation that got no further than err. Joined errors
// become a problem each.
func Failed(err error) *Report { return report.Failed(err) }

// Validate returns the errors and the warnings of the files, as other operations report them.
func Validate(desired schema.Desired) *Report { return report.OfFiles(desired) }

// conclude merges the parts into the report and the error that an operation returns.
func conclude(parts ...*Report) (*Report, error) {
	all := report.Merge(parts...)
	return all, all.Err()
}

// problem returns a report with one problem.
func problem(code Code, format string, args ...any) *Report {
	return Failed(report.Problemf(code, format, args...))
}

// asWarnings turns the report's problems into warnings, so that they do not fail the operation.
func asWarnings(warnings *Report) *Report {
	for i := range warnings.Problems {
		warnings.Problems[i].Severity = Warning
	}
	return warnings
}
