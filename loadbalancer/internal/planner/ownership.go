package planner

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Ownership says whether a balancer is a Service's.
type Ownership int

// The answers of Identity.Ownership.
const (
	// Foreign balancers are never touched.
	Foreign Ownership = iota
	// Unproven balancers have the Service's name and no mark. Another cluster may
	// use the same name, so it takes an address in the Service's status, or members
	// that are its Nodes, to show that one is the Service's.
	Unproven
	// Owned balancers are the Service's to use.
	Owned
)

// Ownership judges a balancer by its name, tags and description. isAnnotated says
// that load-balancer-id names it. whyNot is for the user, if the balancer turns out not to be the Service's.
func (id Identity) Ownership(b *lbaas.Balancer, isAnnotated bool) (_ Ownership, whyNot string) {
	uids := id.markedUIDs(b)
	hasOtherClusterName := func(text string) bool { return id.isOwnName(text) && text != id.Name() }
	switch {
	case slices.Contains(uids, id.uid), slices.Contains(uids, id.adoptedUID):
		return Owned, ""
	case len(uids) > 0:
		return Foreign, fmt.Sprintf("it belongs to another Service of this name, with the UID %s; "+
			"if that one is gone for good, set %s to that UID", uids[0], settings.KeyAdopt)
	case b.Name == id.InTreeName():
		return Owned, ""
	case hasOtherClusterName(b.Name), slices.ContainsFunc(b.Tags, hasOtherClusterName):
		return Unproven, "it belongs to a Service of this name in a cluster of another name"
	case isAnnotated:
		return Owned, ""
	case b.Name == id.Name():
		return Unproven, ""
	}
	return Foreign, ""
}

// markedUIDs returns the UIDs in those of a balancer's marks that are for this namespace and name.
func (id Identity) markedUIDs(b *lbaas.Balancer) (uids []string) {
	prefix := id.markPrefix()
	for _, word := range slices.Concat(b.Tags, strings.Fields(b.Description)) {
		if uid, ok := strings.CutPrefix(word, prefix); ok {
			uids = append(uids, uid)
		}
	}
	return uids
}

// HasMarked reports whether a balancer has the Service's mark.
func (id Identity) HasMarked(b *lbaas.Balancer) bool {
	return slices.Contains(id.markedUIDs(b), id.uid)
}

// isOwnName reports whether a name or tag is this Service's, whatever the cluster
// was called. The suffix is enough, since no namespace or Service has an underscore in its name.
func (id Identity) isOwnName(text string) bool {
	return text == id.Name() || (strings.HasPrefix(text, servicePrefix) && strings.HasSuffix(text, id.NameSuffix()))
}

// isOwnTag reports whether we put a tag on a balancer for this Service, or for an earlier one of its name.
func (id Identity) isOwnTag(tag string) bool {
	return id.isOwnName(tag) || strings.HasPrefix(tag, id.markPrefix())
}

// createdFor reports whether the balancer was made for this Service, as opposed to shared with it.
func (id Identity) createdFor(b *lbaas.Balancer) bool {
	forAdopted := id.adoptedUID != "" && b.Name == inTreeName(id.adoptedUID)
	return id.isOwnName(b.Name) || b.Name == id.InTreeName() || forAdopted
}

// isLabelled reports whether the balancer has the Service's mark or tag.
func (id Identity) isLabelled(b *lbaas.Balancer) bool {
	return id.HasMarked(b) || slices.ContainsFunc(b.Tags, id.isOwnName)
}

// uses reports whether the Service is on the balancer already, as opposed to asking to share it.
func (id Identity) uses(b *lbaas.Balancer) bool { return id.isLabelled(b) || id.createdFor(b) }

// IsAttached reports whether the Service still has something on the balancer. A
// balancer that the Service has left to other users keeps the Service's name, and does not count.
func (id Identity) IsAttached(b *lbaas.Balancer) bool {
	return id.isLabelled(b) || (id.createdFor(b) && len(id.otherUsers(b.Tags)) == 0)
}

// otherUsers returns the tags of the other Services on a balancer or listener.
func (id Identity) otherUsers(tags []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !strings.HasPrefix(tag, servicePrefix) || id.isOwnName(tag) })
}

// TagsOfOthers returns, sorted, the tags of a balancer that are not this Service's.
func (id Identity) TagsOfOthers(b *lbaas.Balancer) []string {
	return slices.Sorted(slices.Values(replaceTags(b.Tags, id.isOwnTag)))
}

// isSoleUser reports whether the balancer is this Service's to expose and to delete.
// Unless it was created for the Service, its listeners must have been read.
func (id Identity) isSoleUser(b *lbaas.Balancer) bool {
	if len(id.otherUsers(b.Tags)) > 0 {
		return false
	}
	if id.createdFor(b) {
		return true
	}
	madeByKubernetes := strings.HasPrefix(b.Name, servicePrefix) || inTreePattern.MatchString(b.Name)
	return madeByKubernetes && len(id.Listeners(b)) == len(b.Listeners)
}

// Listeners returns the Service's own listeners on a balancer.
func (id Identity) Listeners(b *lbaas.Balancer) (own []*lbaas.Listener) {
	createdForUs := id.createdFor(b)
	for _, l := range b.Listeners {
		// Old controllers gave listeners no tag, and some gave them no name.
		looksOld := len(id.otherUsers(l.Tags)) == 0 && (l.Name == "" || strings.HasPrefix(l.Name, "listener_"))
		if slices.ContainsFunc(l.Tags, id.isOwnName) || (createdForUs && looksOld) {
			own = append(own, l)
		}
	}
	return own
}

// loosePools returns the Service's pools whose listener someone has deleted.
func (id Identity) loosePools(b *lbaas.Balancer) (own []*lbaas.Pool) {
	for _, p := range b.LoosePools {
		_, owner, _ := strings.Cut(p.Name, servicePrefix)
		hasOldName := id.createdFor(b) && strings.HasPrefix(p.Name, "pool_"+b.Name)
		if id.isOwnName(servicePrefix+owner) || hasOldName {
			own = append(own, p)
		}
	}
	return own
}

// OnlyOurMembers reports whether the listeners have members, and all of them are
// Nodes of this cluster at node ports of this Service. That proves whose they are.
func OnlyOurMembers(listeners []*lbaas.Listener, svc *corev1.Service, nodeAddresses []netip.Addr) bool {
	isNode := setOf(nodeAddresses)
	isNodePort := map[int]bool{}
	for _, port := range svc.Spec.Ports {
		isNodePort[int(port.NodePort)] = true
	}
	for _, l := range listeners {
		for _, m := range l.PoolOrZero().Members {
			if !isNode[m.Address] || !isNodePort[m.Port] {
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

// labelsWithService returns the labels that a balancer has while the Service uses it.
func (id Identity) labelsWithService(b *lbaas.Balancer, caps Capabilities) lbaas.Labels {
	labels := id.labelsWithoutService(b, caps)
	if id.createdFor(b) && b.Name != id.InTreeName() {
		labels.Name = id.Name() // It differs if the cluster was renamed.
	}
	if caps.Has(Tags) {
		labels.Tags = append(labels.Tags, id.Name(), id.Mark())
	} else {
		labels.Description = Truncate(labels.Description, maxText-len(id.Mark())-1) + " " + id.Mark()
	}
	return labels
}

// labelsWithoutService returns the labels that a balancer has once the Service has left it.
func (id Identity) labelsWithoutService(b *lbaas.Balancer, caps Capabilities) lbaas.Labels {
	labels := lbaas.Labels{Name: b.Name}
	labels.Description, _, _ = strings.Cut(b.Description, " "+id.markPrefix())
	if caps.Has(Tags) {
		labels.Tags = replaceTags(b.Tags, id.isOwnTag)
	}
	return labels
}

// replaceTags drops our tags, keeps those of others, and adds new ones. The
// result is never nil, because nil would leave the tags in OpenStack as they are.
func replaceTags(tags []string, isOurs func(string) bool, add ...string) []string {
	kept := slices.DeleteFunc(append([]string{}, tags...), func(tag string) bool { return tag == "" || isOurs(tag) })
	return append(kept, add...)
}

func sameTags(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
