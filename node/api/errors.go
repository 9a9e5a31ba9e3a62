package api

import (
	"context"
	"errors"
	"fmt"
)

// Code is the kind of an error. It decides the exit code.
type Code string

// The kinds of error.
const (
	Failed      Code = "error"
	Usage       Code = "usage"
	Ambiguous   Code = "ambiguous"
	NotFound    Code = "not_found"
	Unavailable Code = "unavailable"
	Forbidden   Code = "forbidden"
	Timeout     Code = "timeout"
	Exists      Code = "exists"
	Busy        Code = "busy"
	TooLarge    Code = "too_large"
	Cancelled   Code = "cancelled"
)

// ExitCode is what a command that fails with c exits with.
func (c Code) ExitCode() int {
	switch c {
	case Usage, Ambiguous:
		return 2
	case NotFound:
		return 3
	case Unavailable:
		return 4
	case Forbidden:
		return 5
	case Timeout:
		return 6
	case Exists, Busy:
		return 7
	default:
		return 1
	}
}

// Error is a failure as callers see it, on any machine.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty" help:"what to try next"`
	cause   error
}

// Errorf makes an Error. Its format takes %w.
func Errorf(code Code, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: cause.Error(), cause: cause}
}

// WithHint returns a copy of e that says what to try next.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.cause }

// AsError gives a non-nil err its whole message, and the code and hint of the
// first Error that it wraps.
func AsError(err error) *Error {
	out := &Error{Code: Failed, Message: err.Error(), cause: err}
	var inner *Error
	switch {
	case errors.As(err, &inner):
		out.Code, out.Hint = inner.Code, inner.Hint
	case errors.Is(err, context.DeadlineExceeded):
		out.Code = Timeout
	case errors.Is(err, context.Canceled):
		out.Code = Cancelled
	}
	return out
}

// CodeOf returns err's code, or "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return AsError(err).Code
}
