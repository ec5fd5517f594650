// Package servergroups keeps the Nova server groups of a machine controller, so
// that the machines of a control plane land on different hosts without an
// administrator making a group first.
//
// Every function takes the compute client that the controller has already. It
// settles the microversion with that client's region, and never changes the client.
package servergroups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// Policy says where Nova puts the members of a group.
type Policy string

// Nova's policies. A server that would break a hard one ends in ERROR, with the
// fault "No valid host was found". The soft ones need microversion 2.15, and are
// one weight among the scheduler's, which others can outvote.
const (
	SoftAntiAffinity Policy = "soft-anti-affinity" // on different hosts, if Nova sees fit
	AntiAffinity     Policy = "anti-affinity"      // on different hosts
	SoftAffinity     Policy = "soft-affinity"      // on one host, if Nova sees fit
	Affinity         Policy = "affinity"           // on one host
)

// Spec describes a group. Nova cannot change one once it is made.
type Spec struct {
	// Name is all that identifies the group in its project and region, so it
	// should include the owner, such as the namespace and the cluster.
	Name string
	// Policy defaults to SoftAntiAffinity.
	Policy Policy
	// MaxServersPerHost lets so many members of an AntiAffinity group share a
	// host. Zero means one, and more than one needs microversion 2.64.
	MaxServersPerHost int
}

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
// same endpoint. Nova cannot keep names unique, so two processes may make twins,
// which later calls report as [ErrAmbiguous].
//
// After a lost reply, call it again: it finds the group, and created is false.
func Ensure(ctx context.Context, compute *gophercloud.ServiceClient, spec Spec) (group Group, created bool, err error) {
	defer about(spec.Name, &err)
	if err := spec.validate(); err != nil {
		return Group{}, false, err
	}
	spec = spec.normal()
	n, err := connect(ctx, compute)
	if err != nil {
		return Group{}, false, err
	}
	if group, err = n.findMatching(ctx, spec); !errors.Is(err, ErrNotFound) {
		return group, false, err
	}

	release, err := takeTurn(ctx, turn{compute.ResourceBaseURL(), spec.Name})
	if err != nil {
		return Group{}, false, err
	}
	defer release()
	if group, err = n.findMatching(ctx, spec); !errors.Is(err, ErrNotFound) {
		return group, false, err
	}
	group, err = n.create(ctx, spec)
	return group, err == nil, err
}

// Find returns the project's one group with exactly this name, [ErrNotFound] or [ErrAmbiguous].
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

func (n nova) find(ctx context.Context, name string) (Group, error) {
	groups, err := n.list(ctx)
	if err != nil {
		return Group{}, err
	}
	groups = slices.DeleteFunc(groups, func(g Group) bool { return g.Name != name })
	switch len(groups) {
	case 0:
		return Group{}, ErrNotFound
	case 1:
		return groups[0], nil
	}
	twins := make([]string, len(groups))
	for i, g := range groups {
		twins[i] = fmt.Sprintf("%s (members: %d)", g.ID, len(g.Members))
	}
	return Group{}, conflict(ErrAmbiguous, groups, "several groups have the name: delete all but one of %s", strings.Join(twins, ", "))
}

func (n nova) findMatching(ctx context.Context, spec Spec) (Group, error) {
	group, err := n.find(ctx, spec.Name)
	if err == nil && group.Spec != spec {
		return Group{}, conflict(ErrMismatch, []Group{group},
			"%s has %s, not %s, and Nova cannot change that: ask for what it has, use another name, or delete it",
			group.ID, group.placement(), spec.placement())
	}
	return group, err
}

func (s Spec) validate() error {
	const maxName = 255
	hasValidLength := s.Name != "" && utf8.RuneCountInString(s.Name) <= maxName
	isPrintable := utf8.ValidString(s.Name) && !strings.ContainsFunc(s.Name, unicode.IsControl)
	switch {
	case !hasValidLength, !isPrintable, s.Name != strings.TrimSpace(s.Name):
		return fmt.Errorf("%w: give it a Name of 1 to %d printable characters, with no space at either end", ErrInvalid, maxName)
	case !slices.Contains([]Policy{"", SoftAntiAffinity, AntiAffinity, SoftAffinity, Affinity}, s.Policy):
		return fmt.Errorf("%w: Policy is %q; use %s, %s, %s or %s", ErrInvalid, s.Policy, SoftAntiAffinity, AntiAffinity, SoftAffinity, Affinity)
	case s.MaxServersPerHost < 0, s.MaxServersPerHost > 0 && s.Policy != AntiAffinity:
		return fmt.Errorf("%w: MaxServersPerHost is %d; leave it out, or use a positive number with the Policy %s",
			ErrInvalid, s.MaxServersPerHost, AntiAffinity)
	}
	return nil
}

// normal makes specs that mean the same equal.
func (s Spec) normal() Spec {
	s.Policy = cmp.Or(s.Policy, SoftAntiAffinity)
	if s.MaxServersPerHost == 1 {
		s.MaxServersPerHost = 0
	}
	return s
}

func (s Spec) placement() string {
	if s.MaxServersPerHost > 0 {
		return fmt.Sprintf("%s with %d servers a host", s.Policy, s.MaxServersPerHost)
	}
	return string(s.Policy)
}
