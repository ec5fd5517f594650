package servergroups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// Nova's groups have no tags and no description, so the owner is kept in the name:
// regionstack:OWNER:NAME. Clouds store this form, so it can never change.
const ownedPrefix = "regionstack:"

var (
	escapeOwner   = strings.NewReplacer("%", "%25", ":", "%3A")
	unescapeOwner = strings.NewReplacer("%25", "%", "%3A", ":")
)

// novaName returns the name that the group has in Nova.
func (s Spec) novaName() string {
	if s.Owner == "" || s.Existing {
		return s.Name
	}
	return ownedPrefix + escapeOwner.Replace(s.Owner) + ":" + s.Name
}

// specNamed returns the Owner and the Name in a name of Nova's.
func specNamed(novaName string) Spec {
	owner, name, _ := strings.Cut(strings.TrimPrefix(novaName, ownedPrefix), ":")
	if owned := (Spec{Owner: unescapeOwner.Replace(owner), Name: name}); name != "" && owned.novaName() == novaName {
		return owned
	}
	return Spec{Name: novaName}
}

// List returns the groups that [Ensure] has made for an owner in the client's project and region.
func List(ctx context.Context, compute *gophercloud.ServiceClient, owner string) ([]Group, error) {
	groups, err := listOwned(ctx, compute, owner)
	if err != nil {
		return nil, fmt.Errorf("server groups of %q: %w", owner, err)
	}
	return groups, nil
}

func listOwned(ctx context.Context, compute *gophercloud.ServiceClient, owner string) ([]Group, error) {
	if owner == "" {
		return nil, fmt.Errorf("%w: name the owner", ErrInvalid)
	}
	if err := (Spec{Owner: owner, Name: "x"}).validate(); err != nil {
		return nil, err
	}
	n, err := connect(ctx, compute)
	if err != nil {
		return nil, err
	}
	groups, err := n.list(ctx)
	return slices.DeleteFunc(groups, func(g Group) bool { return g.Owner != owner }), err
}

// DeleteOwned deletes the groups of [List], and no others. It succeeds once none is left.
// A group that has members stays, with [ErrInUse], and the others are deleted all the same.
func DeleteOwned(ctx context.Context, compute *gophercloud.ServiceClient, owner string) error {
	groups, failures := List(ctx, compute, owner)
	for _, group := range groups {
		failures = errors.Join(failures, Delete(ctx, compute, group.ID))
	}
	return failures
}
