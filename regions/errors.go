package regions

import (
	"errors"
	"fmt"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/errkind"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/internal/transport"
)

var (
	// ErrNotFound means that every region asked said, by itself and just now,
	// that the thing does not exist. An error that holds a failure of any
	// region is never ErrNotFound.
	ErrNotFound = rest.ErrNotFound
	// ErrAmbiguous means that a name belongs to more than one thing.
	ErrAmbiguous = rest.ErrAmbiguous
	// ErrUnknownRegion means that the pool has no region of that name.
	ErrUnknownRegion = errors.New("unknown region")
	// ErrNoEndpoint means that a region's catalog lacks a service. It also matches *gophercloud.ErrEndpointNotFound.
	ErrNoEndpoint = errkind.With(errors.New("no endpoint"), &gophercloud.ErrEndpointNotFound{})
	// ErrPaused means that a request was not sent, because its service or URL has
	// just failed or has asked for a pause. Try again later. For gophercloud.ResponseCodeIs,
	// the error has the status that caused the pause, or 503 if there was no answer.
	ErrPaused = transport.ErrPaused
	// ErrLoginRefused means that Keystone or the identity provider has turned the login down.
	// Retrying helps only once the credentials have been corrected, there or in the config.
	ErrLoginRefused = errors.New("the login was refused")
)

// Error is the failure of one region. Where several fail, the error has an
// Unwrap() []error method that returns one Error for each.
type Error struct {
	// Region is the region's name.
	Region string
	// Err is the cause.
	Err error
}

// Error names the region, if it has a name, and the cause.
func (e *Error) Error() string {
	if e.Region == "" {
		return fmt.Sprint(e.Err)
	}
	return fmt.Sprintf("region %q: %v", e.Region, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// wrap names the region in err, unless that is done.
func (r *Region) wrap(err error) error {
	if err == nil {
		return nil
	}
	if named, ok := errors.AsType[*Error](err); ok && named.Region == r.Name() {
		return err
	}
	return &Error{Region: r.Name(), Err: err}
}
