package ownership

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Ownership says whether a balancer is a Service's.
type Ownership int

// The answers of Identity.Ownership.
const (
	// Foreign balancers are never touched.
	Foreign Ownership = iota
	// Unproven balancers have the Service's name and not its mark. Another cluster may
	// use the same name, so it takes an address in the Service's status, or members
	// that are its Nodes, to show that one is the Service's.
	Unproven
	// Owned balancers are the Service's to use.
	Owned
)

// A namesake is a Service of the same namespace and name, in another cluster or at an earlier time.

// Ownership judges a balancer by its name, tags and description. isAnnotated says
// that load-balancer-id names it. whyNot is for the user, if the balancer turns out not to be the Service's.
func (id Identity) Ownership(b *lbaas.Balancer, isAnnotated bool) (_ Ownership, whyNot string) {
	uids := id.markedUIDs(b)
	switch {
	case id.hasOwnOrAdoptedMark(b):
		return Owned, ""
	case len(uids) > len(id.namesInOtherClusters(b)): // One of the marks is then from a cluster with our name.
		return Foreign, fmt.Sprintf("it belongs to another Service of this name, with the UID %s, in a cluster of this name; "+
			"to share it, the clusters need different values of --cluster-name; only if that Service is gone for good, set %s to that UID",
			uids[0], settings.KeyAdopt)
	case b.Name == id.InTreeName(), isAnnotated:
		return Owned, ""
	case (id.IsNameOfNamesake(b.Name) || id.hasCustomName(b)) && id.Uses(b):
		return Unproven, ""
	}
	return Foreign, ""
}

// markedUIDs returns the UIDs in those of a balancer's marks that are for this namespace and name.
func (id Identity) markedUIDs(b *lbaas.Balancer) []string {
	return valuesAfter(id.markPrefix(), wordsOf(b))
}

// HasMarked reports whether a balancer has the Service's mark.
func (id Identity) HasMarked(b *lbaas.Balancer) bool { return slices.Contains(wordsOf(b), id.Mark()) }

// NamesakeHasMarked reports whether a balancer has the mark of any Service with this namespace and name.
func (id Identity) NamesakeHasMarked(b *lbaas.Balancer) bool { return len(id.markedUIDs(b)) > 0 }

func (id Identity) hasOwnOrAdoptedMark(b *lbaas.Balancer) bool {
	return slices.ContainsFunc(wordsOf(b), id.isOwnMark)
}

func (id Identity) isOwnMark(word string) bool {
	return word == id.Mark() || (id.adoptedUID != "" && word == id.markPrefix()+id.adoptedUID)
}

// IsNameOfNamesake reports whether a name or tag is that of this Service, or of a namesake in any
// cluster. The suffix is enough, since no namespace or Service has an underscore in its name.
func (id Identity) IsNameOfNamesake(text string) bool {
	return text == id.Name() || (strings.HasPrefix(text, servicePrefix) && strings.HasSuffix(text, id.nameSuffix()))
}

// MayHaveServed reports whether a balancer's labels give a reason to look at it more closely.
func (id Identity) MayHaveServed(b *lbaas.Balancer) bool {
	return id.IsNameOfNamesake(b.Name) || id.hasCustomName(b) || id.NamesakeHasMarked(b)
}

// isOwnName reports whether a name or tag is this Service's.
func (id Identity) isOwnName(text string) bool {
	return text == id.Name() || (id.formerName != "" && text == id.formerName)
}

// isOwnTag reports whether a tag is on a balancer for this Service, or for the one that it adopts.
func (id Identity) isOwnTag(tag string) bool { return id.isOwnNameTag(tag) || id.isOwnMark(tag) }

// CreatedFor reports whether the balancer was made for this Service, as opposed to shared with it.
func (id Identity) CreatedFor(b *lbaas.Balancer) bool {
	// A balancer without tags cannot be shared, so its mark is enough, even if someone has renamed it.
	isMarkedWithoutTags := slices.ContainsFunc(strings.Fields(b.Description), id.isOwnMark)
	hasUsualName := id.isOwnName(b.Name) || b.Name == id.InTreeName() || id.hasAdoptedInTreeName(b)
	return hasUsualName || isMarkedWithoutTags || id.createdUnderCustomName(b)
}

func (id Identity) hasAdoptedInTreeName(b *lbaas.Balancer) bool {
	return id.adoptedUID != "" && b.Name == inTreeName(id.adoptedUID)
}

// isLabelled reports whether the balancer has the Service's mark or tag.
func (id Identity) isLabelled(b *lbaas.Balancer) bool {
	return id.hasOwnOrAdoptedMark(b) || slices.ContainsFunc(b.Tags, id.isOwnName)
}

// Uses reports whether the Service is on the balancer already, as opposed to asking to share it.
func (id Identity) Uses(b *lbaas.Balancer) bool { return id.isLabelled(b) || id.CreatedFor(b) }

// WouldJoin reports whether the Service would be a new user of the balancer.
func (id Identity) WouldJoin(b *lbaas.Balancer) bool { return !id.Uses(b) }

// IsAttached reports whether the Service still has something on the balancer. A
// balancer that the Service has left to other users keeps the Service's name, and does not count.
func (id Identity) IsAttached(b *lbaas.Balancer) bool {
	return id.isLabelled(b) || (id.CreatedFor(b) && len(id.OtherUsers(b.Tags)) == 0)
}

// OtherUsers returns the tags of the other Services on a balancer or listener.
func (id Identity) OtherUsers(tags []string) []string {
	return slices.DeleteFunc(nameTags(tags), id.isOwnNameTag)
}

// IsSoleUser reports whether the balancer is this Service's to expose and to delete.
// Unless it was created for the Service, its listeners must have been read.
func (id Identity) IsSoleUser(b *lbaas.Balancer) bool {
	if len(id.OtherUsers(b.Tags)) > 0 || id.hasForksGuest(b) {
		return false
	}
	return id.CreatedFor(b) || (IsMadeByKubernetes(b) && len(id.Listeners(b)) == len(b.Listeners))
}

// IsMadeByKubernetes goes by the name or, if someone has changed that, by the description.
func IsMadeByKubernetes(b *lbaas.Balancer) bool {
	return strings.HasPrefix(b.Name, servicePrefix) || inTreePattern.MatchString(b.Name) || strings.HasPrefix(b.Description, balancerPrefix)
}

// Listeners returns the Service's own listeners on a balancer.
func (id Identity) Listeners(b *lbaas.Balancer) (own []*lbaas.Listener) {
	createdForUs := id.CreatedFor(b)
	for _, l := range b.Listeners {
		// Old controllers gave listeners no tag, and some gave them no name.
		looksOld := len(id.OtherUsers(l.Tags)) == 0 && (l.Name == "" || strings.HasPrefix(l.Name, "listener_")) && !id.mayBeForksGuest(l)
		if slices.ContainsFunc(l.Tags, id.isOwnName) || id.hasForksTag(l) || (createdForUs && looksOld) || id.awaitsRename(b, l) {
			own = append(own, l)
		}
	}
	return own
}

// awaitsRename is true for a listener that has the cluster's old name, on a balancer that has the new one already.
func (id Identity) awaitsRename(b *lbaas.Balancer, l *lbaas.Listener) bool {
	// The description keeps the name that the cluster had when it made the balancer.
	oldCluster, isDescribed := strings.CutPrefix(b.Description, id.DescriptionPrefix())
	return id.HasMarked(b) && slices.ContainsFunc(l.Tags, func(tag string) bool {
		isFoundersName := isDescribed && tag == servicePrefix+oldCluster+id.nameSuffix() && id.CreatedFor(b)
		return id.isNameOfNoOtherUser(b, tag) && (isFoundersName || id.hasPortOf(l))
	})
}

// isNameOfNoOtherUser reports whether a name is a namesake's, and no other user of the balancer has it.
func (id Identity) isNameOfNoOtherUser(b *lbaas.Balancer, name string) bool {
	return id.IsNameOfNamesake(name) && !slices.Contains(id.OtherUsers(b.Tags), name)
}

func (id Identity) hasPortOf(l *lbaas.Listener) bool {
	return slices.ContainsFunc(id.ports, func(p corev1.ServicePort) bool {
		return int(p.Port) == l.Port && lbaas.Transport(p.Protocol) == lbaas.Transport(l.Protocol)
	})
}

// LoosePools returns the Service's pools whose listener someone has deleted.
func (id Identity) LoosePools(b *lbaas.Balancer) (own []*lbaas.Pool) {
	for _, p := range b.LoosePools {
		_, owner, _ := strings.Cut(p.Name, servicePrefix) // A pool keeps its name when the cluster is renamed.
		hasOldName := id.CreatedFor(b) && strings.HasPrefix(p.Name, "pool_"+b.Name)
		if id.isNameOfNoOtherUser(b, servicePrefix+owner) || hasOldName {
			own = append(own, p)
		}
	}
	return own
}

// OnlyOurMembers reports whether the listeners have members, and all of them are
// Nodes of this cluster at node ports of this Service. That proves whose they are.
func OnlyOurMembers(listeners []*lbaas.Listener, svc *corev1.Service, nodeAddresses []netip.Addr) bool {
	isNode := sets.New(nodeAddresses...)
	isNodePort := map[int]bool{}
	for _, port := range svc.Spec.Ports {
		isNodePort[int(port.NodePort)] = true
	}
	for _, l := range listeners {
		for _, m := range l.PoolOrZero().Members {
			if !isNode.Has(m.Address) || !isNodePort[m.Port] {
				return false
			}
		}
	}
	return HaveMembers(listeners)
}

// HaveMembers reports whether any of the listeners has a member.
func HaveMembers(listeners []*lbaas.Listener) bool {
	return slices.ContainsFunc(listeners, func(l *lbaas.Listener) bool { return len(l.PoolOrZero().Members) > 0 })
}
