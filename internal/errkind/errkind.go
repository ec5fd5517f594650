// Package errkind lets an error match others with errors.Is and errors.As, and leaves its text as it is.
package errkind

import (
	"errors"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
)

// ErrNotSent is the kind of a failure that came before the service could act on the request.
var ErrNotSent = errors.New("the request was not sent")

// Status returns gophercloud's error for an HTTP status. Code that is written
// for gophercloud decides by that error whether to try again.
func Status(code int) error { return gophercloud.ErrUnexpectedResponseCode{Actual: code} }

// With returns an error that reads like err, and that also matches each of the kinds.
// If err and a kind both fit a target of errors.As, err wins.
func With(err error, kinds ...error) error { return &marked{err, kinds} }

// marked does not unwrap to its kinds, since multierr would then report each as a failure of its own.
type marked struct {
	error
	kinds []error
}

func (m *marked) Unwrap() error { return m.error }

func (m *marked) Is(target error) bool {
	return slices.ContainsFunc(m.kinds, func(kind error) bool { return errors.Is(kind, target) })
}

func (m *marked) As(target any) bool {
	return errors.As(m.error, target) || slices.ContainsFunc(m.kinds, func(kind error) bool { return errors.As(kind, target) })
}
