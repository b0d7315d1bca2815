package report

import (
	"errors"
	"fmt"

	"github.com/sandhold/sandhold/schema"
)

// Problem is something that went wrong, or that a person should know.
type Problem struct { //nolint:errname // It may be only a warning.
	Severity Severity `json:"severity"`
	Code     Code     `json:"code"`
	// Name and Address are empty when it concerns no one sandbox.
	Name    string         `json:"name,omitempty"`
	Address schema.Address `json:"address,omitzero"`
	HoldID  string         `json:"holdId,omitempty"`
	// File and Line are set for an error in the files.
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func (p *Problem) Error() string {
	switch {
	case p.File != "":
		return fmt.Sprintf("%s: %s", schema.Position{File: p.File, Line: p.Line}, p.Message)
	case p.Name != "":
		return p.Name + ": " + p.Message
	}
	return p.Message
}

// Severity decides the exit code.
type Severity string

// The severities.
const (
	Warning     Severity = "warning"
	Refusal     Severity = "refused"
	Failure     Severity = "error"
	Unconfirmed Severity = "unconfirmed" // a hold is recorded, but its stop or marker was not seen
)

// Code is a problem's stable cause, for programs.
type Code string

// The codes.
const (
	CodeNotice             Code = "NOTICE"
	CodeHeld               Code = "HELD"
	CodeUnknownHold        Code = "UNKNOWN_HOLD"
	CodeSpentHold          Code = "SPENT_HOLD_ID"
	CodeTooManyHolds       Code = "TOO_MANY_HOLDS" // never given: no limit keeps a hold out
	CodeAgainstFiles       Code = "AGAINST_FILES"
	CodeLeased             Code = "LEASED"
	CodeStale              Code = "STALE_PLAN"
	CodeUnsafe             Code = "UNSAFE_TRANSITION"
	CodeTooManyChanges     Code = "TOO_MANY_CHANGES"
	CodeForbidden          Code = "FORBIDDEN"
	CodeInvalid            Code = "INVALID_ARGUMENT"
	CodeInvalidFiles       Code = "INVALID_FILES"
	CodeNotFound           Code = "NOT_FOUND"
	CodeUnreachable        Code = "UNREACHABLE"
	CodeFailed             Code = "FAILED"
	CodeStopNotConfirmed   Code = "STOP_NOT_CONFIRMED"
	CodeMarkerNotConfirmed Code = "MARKER_NOT_CONFIRMED"
)

func (c Code) severity() Severity {
	switch c {
	case CodeNotice:
		return Warning
	case CodeHeld, CodeUnknownHold, CodeSpentHold, CodeTooManyHolds, CodeAgainstFiles, CodeLeased, CodeStale, CodeUnsafe, CodeTooManyChanges, CodeForbidden:
		return Refusal
	case CodeStopNotConfirmed, CodeMarkerNotConfirmed:
		return Unconfirmed
	default:
		return Failure
	}
}

// Problemf returns a problem with the severity that belongs to its code.
func Problemf(code Code, format string, args ...any) *Problem {
	return &Problem{Severity: code.severity(), Code: code, Message: fmt.Sprintf(format, args...)}
}

// About sets the hold that the problem concerns, and returns p.
func (p *Problem) About(holdID string) *Problem {
	p.HoldID = holdID
	return p
}

// Failed returns the report of an operation that got no further than err. Joined errors
// become a problem each.
func Failed(err error) *Report { return Merge(&Report{Problems: problemsOf(err)}) }

func problemsOf(err error) []Problem {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Join(joined.Unwrap()...).Error() == err.Error() {
		var all []Problem
		for _, one := range joined.Unwrap() {
			all = append(all, problemsOf(one)...)
		}
		return all
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		return []Problem{*p}
	}
	if bad, ok := errors.AsType[*schema.FileError](err); ok {
		p := Problemf(CodeInvalidFiles, "%s", bad.Message)
		p.File, p.Line = bad.At.File, bad.At.Line
		return []Problem{*p}
	}
	return []Problem{*Problemf(CodeFailed, "%v", err)}
}

// OfFiles returns the errors and the warnings of the files.
func OfFiles(desired schema.Desired) *Report {
	var warnings []Problem
	for _, warning := range desired.Warnings {
		notice := Problemf(CodeNotice, "%s", warning.Message)
		notice.File, notice.Line = warning.At.File, warning.At.Line
		warnings = append(warnings, *notice)
	}
	return Merge(Failed(desired.Err), &Report{Problems: warnings})
}
