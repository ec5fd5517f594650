package ownership

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
)

// A balancer can know a Service by an earlier identity: under another UID, if the
// cluster was restored, or under another name, if the cluster was renamed.

// Adopts reports whether the Service asks to take over from an earlier one.
func (id Identity) Adopts() bool { return id.adoptedUID != "" || id.cluster.AdoptedID != "" }

// AdoptableUID returns that of a namesake on a balancer which has the tag of the cluster in adopt-cluster, or "".
// On a shared balancer, that namesake can be another cluster's all the same.
func (id Identity) AdoptableUID(b *lbaas.Balancer) string {
	uids := id.markedUIDs(b)
	if len(uids) == 0 || id.hasOwnOrAdoptedMark(b) || !slices.Contains(clusterIDs(wordsOf(b)), id.cluster.AdoptedID) {
		return ""
	}
	return uids[0]
}

// Adopting returns the identity that takes over from the balancer's namesake, if that was in the
// cluster that adopt-cluster names. isAnnotated says that load-balancer-id names the balancer.
func (id Identity) Adopting(b *lbaas.Balancer, isAnnotated bool) Identity {
	uid := id.AdoptableUID(b)
	if uid == "" || len(id.markedUIDs(b)) > 1 {
		return id
	}
	// No label says which cluster a mark is from. If there are signs of a third one, it takes the balancer's ID too.
	hasThirdTag := slices.ContainsFunc(clusterIDs(wordsOf(b)), func(c string) bool { return c != id.cluster.AdoptedID && c != id.cluster.ID })
	isProven := isAnnotated || usersHaveOneClusterName(b)
	if hasThirdTag {
		isProven = isAnnotated && slices.Contains(b.Tags, id.Name())
	}
	if isProven {
		id.adoptedUID = uid
	}
	return id
}

func usersHaveOneClusterName(b *lbaas.Balancer) bool {
	names := map[string]bool{}
	for _, tag := range nameTags(b.Tags) {
		names[namedService.ReplaceAllString(tag, "$1")] = true
	}
	return len(names) <= 1
}

// namesInOtherClusters returns the names that the balancer has for namesakes in clusters of other names.
func (id Identity) namesInOtherClusters(b *lbaas.Balancer) []string {
	names := nameTags(b.Tags)
	if len(names) == 0 {
		names = []string{b.Name}
	}
	return slices.DeleteFunc(names, func(name string) bool { return id.isOwnName(name) || !id.IsNameOfNamesake(name) })
}

// PossibleFormerNames returns the names on a balancer that may be this Service's, from before its
// cluster was renamed. Each may as well be a namesake's in another cluster, which shares the balancer.
// isMarked is true if the balancer has the Service's mark, so that one of them must be its own.
func (id Identity) PossibleFormerNames(b *lbaas.Balancer) (names []string, isMarked bool) {
	if slices.Contains(b.Tags, id.Name()) {
		return nil, false
	}
	names = id.namesInOtherClusters(b)
	marks := len(id.markedUIDs(b))
	isMarked = id.hasOwnOrAdoptedMark(b)
	if isMarked {
		marks--
	}
	if eachHasAnothersMark := len(names) <= marks; eachHasAnothersMark {
		return nil, false
	}
	return names, isMarked
}

// WithFormerName returns the identity of a Service that was known by this name.
func (id Identity) WithFormerName(name string) Identity {
	id.formerName = name
	return id
}

// FitsListeners reports whether the listeners that the identity has on a balancer look like the
// Service's. They do if one has its port, and a member at its node port or no member at all.
func (id Identity) FitsListeners(b *lbaas.Balancer) bool {
	isAtNodePort := func(m lbaas.Member) bool {
		return slices.ContainsFunc(id.ports, func(p corev1.ServicePort) bool { return int(p.NodePort) == m.Port })
	}
	return slices.ContainsFunc(id.Listeners(b), func(l *lbaas.Listener) bool {
		members := l.PoolOrZero().Members
		isAdopted := id.adoptedUID != "" // A restored Service can get other node ports.
		return id.hasPortOf(l) && (isAdopted || len(members) == 0 || slices.ContainsFunc(members, isAtNodePort))
	})
}

// Among returns the identity among a balancer's users. isInCluster reports whether a UID is that of a Service in this cluster.
func (id Identity) Among(b *lbaas.Balancer, isInCluster func(uid string) bool) Identity {
	others := serviceUIDs(slices.DeleteFunc(wordsOf(b), id.isOwnMark))
	inCluster := slices.DeleteFunc(others, func(uid string) bool { return !isInCluster(uid) })
	id.sharesWithinCluster = len(inCluster) > 0
	id.sharesWithOtherClusters = len(inCluster) < len(id.OtherUsers(b.Tags))
	return id
}

// SharesWithOtherClusters reports whether the balancer given to Among may have a user in another cluster.
func (id Identity) SharesWithOtherClusters() bool { return id.sharesWithOtherClusters }
