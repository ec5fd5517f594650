package loadbalancer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
)

// networks is config.Networks once annotations, class and config are merged.
type networks struct {
	// subnetID, unless it is a fallback, wins over a network that it is not in.
	subnetID, networkID string
	subnetIsFallback    bool
	memberSubnetID      string
	floatingNetworkID   string

	floatingSubnetID, floatingSubnet, floatingSubnetTags string
}

func (o *options) chooseNetworks(in scope, found *findings) (n networks) {
	annotated, configured := o.annotated, in.own.Networks
	class, known := in.own.Classes[o.class]
	if o.class != "" && !known {
		found.fail("%s is %q: the config has the classes %q", keyClass, o.class, slices.Sorted(maps.Keys(in.own.Classes)))
	}
	// pick returns the value of the first level that has one, and that level.
	pick := func(key string, field func(config.Networks) *string, levels ...config.Networks) (string, int) {
		if ptr.Deref(field(class), "") == "" {
			o.bind(in, "[LoadBalancer %q]", key, field(configured), field(in.fallback.Networks))
			o.bind(in, `[LoadBalancerClass "`+strings.ReplaceAll(o.class, "%", "%%")+`@%s"]`, key, field(class), field(in.fallback.Classes[o.class]))
		}
		i := slices.IndexFunc(levels, func(l config.Networks) bool { return ptr.Deref(field(l), "") != "" })
		if i < 0 {
			return "", len(levels)
		}
		return *field(levels[i]), i
	}

	var subnetLevel, networkLevel int
	n.subnetID, subnetLevel = pick(keySubnet, func(l config.Networks) *string { return l.SubnetID }, annotated, class, configured)
	n.networkID, networkLevel = pick(keyNetwork, func(l config.Networks) *string { return l.NetworkID }, annotated, class, configured)
	n.subnetIsFallback = networkLevel < subnetLevel
	n.memberSubnetID, _ = pick(keyMemberSubnet, func(l config.Networks) *string { return l.MemberSubnetID }, annotated, class, configured)
	n.memberSubnetID = cmp.Or(n.memberSubnetID, ptr.Deref(configured.SubnetID, ""))

	// Here even an empty annotation replaces the config's value.
	floating := config.Networks{FloatingNetworkID: cmp.Or(annotated.FloatingNetworkID, configured.FloatingNetworkID)}
	n.floatingNetworkID, _ = pick(keyFloatingNetwork, func(l config.Networks) *string { return l.FloatingNetworkID }, class, floating)
	pick(keyFloatingSubnet, func(l config.Networks) *string { return l.FloatingSubnetID })
	for i, l := range []config.Networks{class, annotated, configured} {
		n.floatingSubnetID, n.floatingSubnet, n.floatingSubnetTags = ptr.Deref(l.FloatingSubnetID, ""), l.FloatingSubnet, l.FloatingSubnetTags
		if n.floatingSubnetID+n.floatingSubnet+n.floatingSubnetTags != "" || i == 1 && l.FloatingSubnetID != nil {
			break
		}
	}
	return n
}
