package ownership

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
)

// Custom is what a program that embeds us has chosen for a Service's balancer.
//
// The program may have been a fork of OCCM before. Such a fork has used the name as
// OCCM uses its own: for the balancer, and as the Service's tag on that and on its listeners.
type Custom struct {
	// Name replaces the balancer's name, unless it is empty. It need not be unique, so it never shows by itself whose a balancer is.
	Name string
	Tags []string
}

// WithCustom returns the identity with a program's own choices.
func (id Identity) WithCustom(custom Custom) Identity {
	id.custom = custom
	return id
}

// WithForksTag returns the identity on a balancer. The custom name counts as the Service's tag there only if this cluster has made it.
func (id Identity) WithForksTag(b *lbaas.Balancer) Identity {
	if strings.HasPrefix(b.Description, balancerPrefix) && strings.HasSuffix(b.Description, " from cluster "+id.cluster.Name) {
		id.forksTag = id.custom.Name
	}
	return id
}

func (id Identity) hasCustomName(b *lbaas.Balancer) bool {
	return id.custom.Name != "" && b.Name == id.custom.Name
}

func (id Identity) isDescribedAsOurs(b *lbaas.Balancer) bool {
	return strings.HasPrefix(b.Description, id.DescriptionPrefix())
}

// mayTakeCustomName is false for a balancer whose name alone shows that it was made for the Service.
func (id Identity) mayTakeCustomName(b *lbaas.Balancer) bool {
	return id.custom.Name != "" && id.CreatedFor(b) && id.isDescribedAsOurs(b)
}

// createdUnderCustomName goes by the description, since the custom name may have changed, or be another Service's too.
func (id Identity) createdUnderCustomName(b *lbaas.Balancer) bool {
	switch {
	case id.custom.Name == "":
		return false
	case id.hasOwnOrAdoptedMark(b): // The cluster may have had another name.
		return b.Description == id.Description() || (id.isDescribedAsOurs(b) && len(id.OtherUsers(b.Tags)) == 0)
	}
	isLeftToOthers := len(b.Tags) > 0 && !slices.Contains(b.Tags, id.custom.Name)
	return b.Description == id.Description() && id.hasCustomName(b) && !id.NamesakeHasMarked(b) && !isLeftToOthers
}

// isOwnNameTag is isOwnName for a tag. A fork's tag that looks like ours must not count as another user.
func (id Identity) isOwnNameTag(tag string) bool {
	return id.isOwnName(tag) || (strings.HasPrefix(tag, servicePrefix) && tag == id.forksTag)
}

func (id Identity) hasForksTag(l *lbaas.Listener) bool {
	return id.forksTag != "" && slices.Contains(l.Tags, id.forksTag) && len(id.OtherUsers(l.Tags)) == 0 && strings.HasPrefix(l.Name, "listener_")
}

// mayBeForksGuest reports whether a listener that lacks the Service's tags may have those of another Service of a fork.
func (id Identity) mayBeForksGuest(l *lbaas.Listener) bool {
	return id.custom.Name != "" && len(l.Tags) > 0 && strings.HasPrefix(l.Name, "listener_")
}

// hasForksGuest is false until the balancer's listeners have been read.
func (id Identity) hasForksGuest(b *lbaas.Balancer) bool {
	if id.custom.Name == "" {
		return false
	}
	isOwn := sets.New(id.Listeners(b)...)
	return slices.ContainsFunc(b.Listeners, func(l *lbaas.Listener) bool { return !isOwn.Has(l) && id.mayBeForksGuest(l) })
}

// CustomTags returns the tags that the program has chosen.
func (id Identity) CustomTags() []string { return id.custom.Tags }
