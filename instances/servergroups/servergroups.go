// Package servergroups keeps the Nova server groups of a machine controller, so
// that the machines of a control plane land on different hosts without an
// administrator making a group first.
//
// A group with an Owner needs no record of its own: [DeleteOwned] finds it again at teardown.
//
// Every function takes the compute client that the controller has already. It
// settles the microversion with that client's region, and never changes the client.
package servergroups

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// Group is a server group as Nova has it.
type Group struct {
	ID string
	// Spec has its Policy filled in. MaxServersPerHost is zero unless it is more than one.
	Spec
	// Members are the IDs of its servers, those that failed to boot included.
	Members []string
}

// Hint returns the last argument of [servers.Create] that boots a server into
// the group. A server cannot join later. Nova checks a policy against servers
// that have a host, so those that boot at the same time may fail or share one.
func (g Group) Hint() servers.SchedulerHintOpts { return servers.SchedulerHintOpts{Group: g.ID} }

// Ensure returns the group that spec names, and creates it if there is none. It
// never settles for another policy: see [ErrMismatch] and [ErrUnsupported].
//
// Callers in one process get one group, even from clients of their own for the
// same endpoint. Nova cannot keep names unique, so two processes may make twins.
// With an Owner, the two calls may return different ones. Later calls choose the
// same twin, and [DeleteOwned] deletes both. Without one, later calls return [ErrAmbiguous].
//
// After a lost reply, call it again: it finds the group, and created is false.
func Ensure(ctx context.Context, compute *gophercloud.ServiceClient, spec Spec) (group Group, created bool, err error) {
	defer about(spec.Name, &err)
	if err := spec.validate(); err != nil {
		return Group{}, false, err
	}
	n, err := connect(ctx, compute)
	if err != nil {
		return Group{}, false, err
	}
	if spec.Existing {
		if group, err = n.find(ctx, spec.Name); errors.Is(err, ErrNotFound) {
			err = fmt.Errorf("%w: create it in this region, or leave Existing out to have one made", err)
		}
		return group, false, err
	}
	spec = spec.normal()
	if group, err = n.findMatching(ctx, spec); !errors.Is(err, ErrNotFound) {
		return group, false, err
	}

	release, err := takeTurn(ctx, turn{compute.ResourceBaseURL(), spec.novaName()})
	if err != nil {
		return Group{}, false, err
	}
	defer release()
	if group, err = n.findMatching(ctx, spec); !errors.Is(err, ErrNotFound) {
		return group, false, err
	}
	made, err := n.create(ctx, spec)
	if err != nil || spec.Owner == "" {
		return made, err == nil, err
	}
	group, err = n.findMatching(ctx, spec) // Another process may have made a twin meanwhile.
	return group, group.ID == made.ID, err
}

// Find returns the project's one group with exactly this name in Nova, [ErrNotFound] or [ErrAmbiguous].
func Find(ctx context.Context, compute *gophercloud.ServiceClient, name string) (group Group, err error) {
	defer about(name, &err)
	if name == "" {
		return Group{}, fmt.Errorf("%w: give it a name", ErrInvalid)
	}
	n, err := connect(ctx, compute)
	if err != nil {
		return Group{}, err
	}
	return n.find(ctx, name)
}

// Delete removes the group with this ID, and succeeds if there is none. Unlike
// Nova, it refuses a group that has members, with [ErrInUse]. Nova has no
// conditional delete, so stop booting servers into the group first.
func Delete(ctx context.Context, compute *gophercloud.ServiceClient, id string) (err error) {
	defer about(id, &err)
	// Nova would answer a name with 404, which would pass for success.
	if !isID(id) {
		return fmt.Errorf("%w: that is no UUID; pass the ID that Ensure or Find returns", ErrInvalid)
	}
	n, err := at(compute, base)
	if err != nil {
		return err
	}
	switch group, err := n.get(ctx, id); {
	case errors.Is(err, ErrNotFound):
		return nil
	case err != nil:
		return err
	case len(group.Members) > 0:
		return conflict(ErrInUse, []Group{group}, "delete its servers first, and wait until they are gone: %s", strings.Join(group.Members, ", "))
	}
	return rest.Delete(ctx, n.client, nil, collection, id)
}

func (n nova) find(ctx context.Context, novaName string) (Group, error) {
	groups, err := n.list(ctx)
	if err != nil {
		return Group{}, err
	}
	return named(groups, novaName)
}

func (n nova) findMatching(ctx context.Context, spec Spec) (Group, error) {
	group, err := n.find(ctx, spec.novaName())
	if err == nil {
		err = checkPolicy(group, spec)
	}
	if err != nil {
		return Group{}, err
	}
	return group, nil
}
