package servergroups

import (
	"errors"
	"fmt"

	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// The errors that asking again does not cure, unless something else changes.
// Test for them with errors.Is.
var (
	// ErrNotFound means that Nova's whole list holds no group of the name. It is
	// regions.ErrNotFound, so Find suits regions.Only.
	ErrNotFound = rest.ErrNotFound
	// ErrInvalid means that an argument is wrong for any cloud.
	ErrInvalid = errors.New("invalid")
	// ErrUnsupported means that the region's Nova is too old for the Spec.
	ErrUnsupported = errors.New("the cloud is too old")
	// ErrQuota means, from Ensure, that the project may have no more groups. It is regions.ErrQuota.
	ErrQuota = rest.ErrQuota
	// ErrFull means that Nova has refused a server, because its group has as many members as the quota server_group_members
	// allows. regions.Classify finds it in the error of servers.Create. Nothing was created, so try again once there is room.
	ErrFull = rest.ErrGroupFull

	// ErrAmbiguous means that several groups without an owner have the name. It comes in a
	// [ConflictError], and is regions.ErrAmbiguous.
	ErrAmbiguous = rest.ErrAmbiguous
	// ErrMismatch means that the group has another Policy or MaxServersPerHost. It comes in a [ConflictError].
	ErrMismatch = errors.New("it exists with another policy")
	// ErrInUse means that the group has members. It comes in a [ConflictError].
	ErrInUse = errors.New("it has members")
)

// ConflictError tells which groups are in the way.
type ConflictError struct {
	// Groups are as Nova has them now.
	Groups []Group
	reason error
}

// Error gives the conflict and its remedy.
func (e *ConflictError) Error() string { return fmt.Sprint(e.reason) }

// Unwrap leads to ErrAmbiguous, ErrMismatch or ErrInUse.
func (e *ConflictError) Unwrap() error { return e.reason }

func conflict(kind error, groups []Group, format string, args ...any) error {
	return &ConflictError{groups, fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))}
}

// about names the group in an error.
func about(group string, err *error) {
	if *err != nil {
		*err = fmt.Errorf("server group %q: %w", group, *err)
	}
}
