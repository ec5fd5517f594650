package servergroups

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// named returns the group that has a name in Nova. Twins with an owner are all ours, so
// every process can settle on the same: the one with the most members, and then the lowest ID.
func named(all []Group, novaName string) (Group, error) {
	twins := slices.DeleteFunc(slices.Clone(all), func(g Group) bool { return g.novaName() != novaName })
	switch {
	case len(twins) == 0:
		return Group{}, ErrNotFound
	case len(twins) == 1, twins[0].Owner != "":
		return slices.MinFunc(twins, func(a, b Group) int { return cmp.Or(len(b.Members)-len(a.Members), strings.Compare(a.ID, b.ID)) }), nil
	}
	described := make([]string, len(twins))
	for i, g := range twins {
		described[i] = fmt.Sprintf("%s (members: %d)", g.ID, len(g.Members))
	}
	return Group{}, conflict(ErrAmbiguous, twins, "several groups have the name: delete all but one of %s", strings.Join(described, ", "))
}

// checkPolicy returns ErrMismatch if a group is not what a normal Spec asks for.
func checkPolicy(group Group, spec Spec) error {
	if group.Spec == spec {
		return nil
	}
	return conflict(ErrMismatch, []Group{group},
		"%s has %s, not %s, and Nova cannot change that: ask for what it has, use another name, or delete it",
		group.ID, group.placement(), spec.placement())
}
