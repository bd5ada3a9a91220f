// Package fault classifies errors by what the caller should do about them, and
// maps each class to the exit code that every slipway binary shares.
package fault

import (
	"errors"
	"fmt"
)

// Exit codes.
const (
	ExitOK        = 0
	ExitFailed    = 1  // failed for good, or a check said no
	ExitInput     = 2  // the input has to change
	ExitTransient = 75 // worth retrying; the only one of these that Argo retries
)

type classified struct {
	error
	code int
}

func (c classified) Unwrap() error { return c.error }

// Input formats an error that only different input can cure.
func Input(format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), ExitInput}
}

// Transient formats an error that another attempt may not meet.
func Transient(format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), ExitTransient}
}

// Final formats an error that is not retried, whatever the errors it wraps.
func Final(format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), ExitFailed}
}

// ExitCode returns the code of the outermost class in err's chain.
// An error without a class has failed for good.
func ExitCode(err error) int {
	if err == nil {
		return ExitOK
	}
	if c, ok := errors.AsType[classified](err); ok {
		return c.code
	}
	return ExitFailed
}

// IsTransient reports whether err is worth retrying.
func IsTransient(err error) bool { return ExitCode(err) == ExitTransient }

// UnknownFormat is the error for a stored format of a version that this build does not read.
func UnknownFormat(what string, version any, reads int) error {
	return fmt.Errorf("%s has format version %v and this slipway reads %d; upgrade slipway", what, version, reads)
}
