package instances

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/providerid"
	"github.com/regionstack/regionstack/regions"
)

// Cluster API matches provider IDs by the exact string, and volumes are bound to
// zones. So where the config leaves their form open, a new Node follows its peers.

// peers is what the existing Nodes of a region have, with one item for each Node.
type peers struct {
	// idRegions are the regions in their provider IDs. That of a legacy ID is empty.
	idRegions []string
	zones     []string
}

// peersIn reads the Nodes of a region.
func (in *Instances) peersIn(r *regions.Region) (p peers) {
	for _, node := range in.nodes.list() {
		if node.Spec.ProviderID == "" {
			continue
		}
		ref, err := readNodeRef(in.index, node)
		if err != nil || !in.isProbablyIn(ref, r) {
			continue
		}
		p.idRegions = append(p.idRegions, ref.id.Region())
		if zone := zoneLabel(node); zone != "" {
			p.zones = append(p.zones, zone)
		}
	}
	return p
}

// isProbablyIn makes no request. A Node that could be in the default region
// or in another is probably from the time when there was only the first.
func (in *Instances) isProbablyIn(ref nodeRef, r *regions.Region) bool {
	if ref.inUnknownRegion() && in.knownRegion(ref) == nil {
		return false
	}
	expected := in.expectedRegions(ref)
	if slices.Contains(expected, in.pool.Default()) {
		return r == in.pool.Default()
	}
	return slices.Contains(expected, r)
}

// idAndZone returns the provider ID and the zone label for the Node of a server.
func (in *Instances) idAndZone(l lookup, r *regions.Region, s *server) (id providerid.ID, zone string, err error) {
	// The pool's config shows what is unset, whereas the region's has defaults filled in.
	settings := in.pool.Config().Regions[slices.Index(in.pool.All(), r)].Instances
	followsPeers := l.purpose == initialise && in.nodes.hasInformer()
	var p peers
	if followsPeers {
		p = in.peersIn(r)
	}

	switch idRegion, hasPeers := commonest(p.idRegions); {
	case !l.ref.id.IsZero():
		id = l.ref.id
	case hasPeers && settings.ProviderIDFormat == "":
		id, err = providerid.New(idRegion, s.ID)
	default:
		id, err = r.ProviderID(s.ID)
	}

	switch {
	case s.Zone == "":
	case followsPeers && settings.ZonePrefix == "":
		zone = zoneAmong(p.zones, r.Name(), s.Zone, r == in.pool.Default())
	default:
		zone = labelValue(settings.ZonePrefix + s.Zone)
	}
	return id, zone, err
}

// zoneAmong returns the label ZONE or REGION-ZONE, whichever form the labels of the region's
// Nodes have. If there are none, only the default region gets ZONE, so that no two sites share a zone.
func zoneAmong(labels []string, region, zone string, isDefaultRegion bool) string {
	plain, prefixed := labelValue(zone), labelValue(region+"-"+zone)
	if len(labels) == 0 && !isDefaultRegion {
		return prefixed
	}
	inSameZone := slices.DeleteFunc(slices.Clone(labels), func(label string) bool { return label != plain && label != prefixed })
	if label, ok := commonest(inSameZone); ok {
		return label
	}
	prefix := labelValue(region) + "-"
	if strings.HasPrefix(plain, prefix) { // The cloud names its zones after the region, as in east-1.
		prefix += prefix
	}
	if label, _ := commonest(labels); strings.HasPrefix(label, prefix) {
		return prefixed
	}
	return plain
}

// commonest returns the most frequent value. Of several, it returns the first in sorted order.
func commonest(values []string) (value string, ok bool) {
	counts := map[string]int{}
	for _, v := range values {
		counts[v]++
	}
	if len(counts) == 0 {
		return "", false
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return counts[a] - counts[b] }), true
}

func zoneLabel(node *corev1.Node) string {
	return cmp.Or(node.Labels[corev1.LabelTopologyZone], node.Labels[corev1.LabelFailureDomainBetaZone])
}
