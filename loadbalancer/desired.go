package loadbalancer

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/neutron"
)

// facts is all that desired decides by, for one Service in one region.
type facts struct {
	svc    *corev1.Service
	id     identity
	region string
	opts   options
	caps   capabilities
	nodes  []node
	// known holds what was found wrong on the way.
	known findings

	// have is nil if there is no balancer, and vip then says where its address goes.
	have      *lbaas.Balancer
	listeners []*lbaas.Listener
	vip       lbaas.Balancer
	// vipSubnets has a key for each family that the balancer has an address in.
	vipSubnets map[corev1.IPFamily]string
	floating   floatingFacts
	// guardsVIP says that the Service's security group is on the balancer's port, not on the Nodes'.
	guardsVIP bool

	// These are read only when members are to be added, or security groups are managed.
	setMemberSubnet neutron.Subnet
	localPorts      map[netip.Addr]neutron.Port

	// unresolved is an outage that hides a Node's server. It fails the call even if the Node
	// is a member, since only a retry gives that its security group, or drops it as remote.
	unresolved error
}

// model is what a region should have. Whatever exists already and stays has its ID.
type model struct {
	findings
	// balancer is nil if nothing may be done. Its listeners are the Service's own.
	balancer *lbaas.Balancer
	targets  []target
	// ranges is who may connect, if not everyone.
	ranges []netip.Prefix
	// keepsRanges leaves the ranges that exist as they are instead.
	keepsRanges bool
	floating    floatingModel
}

// desired is pure.
func desired(f *facts) *model {
	m := &model{findings: findings{slices.Clone(f.known.warnings), f.known.fault}}
	joins := f.have == nil || !f.id.uses(f.have)
	if joins {
		f.opts.refuseGuesses(&m.findings)
	}
	b := desiredBalancer(f, &m.findings)
	m.targets = pickTargets(f, memberFamilies(f, &m.findings), &m.findings)
	m.ranges = desiredRanges(f, m.targets, &m.findings)
	m.floating = desiredFloating(f, &m.findings)
	checkTuning(f, &m.findings)
	for _, port := range f.svc.Spec.Ports {
		checkPort(f, port, &m.findings)
	}

	if m.fault != nil {
		m.floating = m.floating.frozen()
		if joins {
			return m
		}
	}
	// Ranges are often dropped together with the public address, so they stay for as long as it does.
	leavingPublic := m.floating.use != nil && (f.opts.internal || f.opts.malformed[keyInternal])
	m.keepsRanges = f.opts.malformed[keySourceRanges] || leavingPublic && len(m.ranges) == 0
	m.balancer, b.Listeners = b, desiredListeners(f, m)
	return m
}

func desiredBalancer(f *facts, found *findings) *lbaas.Balancer {
	o := f.opts
	if f.have == nil {
		b := f.vip
		b.Provider, b.Labels = f.caps.provider, lbaas.Labels{Name: f.id.name(), Description: f.id.description()}
		b.Labels = f.id.labels(&b, true, f.caps.has(tags))
		found.add(o.need(keyFlavor, keyZone))
		if o.flavorID != "" && tolerate(f.caps, flavors, reasonIgnored, found) {
			b.FlavorID = o.flavorID
		}
		if o.zone != "" && tolerate(f.caps, zones, reasonZonesIgnored, found) {
			b.Zone = o.zone
		}
		return &b
	}

	b := *f.have
	b.Labels = f.id.labels(f.have, true, f.caps.has(tags))
	if b.Name != f.have.Name {
		found.warn(reasonRename, "load balancer %s is renamed from %s to %s", b.ID, f.have.Name, b.Name)
	}
	if !f.id.uses(f.have) {
		found.add(f.caps.require(tags))
		if users, most := f.id.otherUsers(b.Tags), cmp.Or(o.config.MaxShared, 2); len(users) >= most {
			found.fail("load balancer %s is shared by %d Services, and max-shared-lb is %d: raise that, or remove %s", b.ID, len(users), most, keyID)
		}
	}
	for _, fixed := range []struct {
		key, want, have string
		can             bool
	}{
		{keySubnet, o.networks.subnetID, b.SubnetID, o.portID == ""},
		{keyNetwork, o.networks.networkID, b.NetworkID, o.portID == "" && b.NetworkID != ""},
		{keyPort, o.portID, b.PortID, true},
		{keyFlavor, o.flavorID, b.FlavorID, f.caps.has(flavors)},
		{keyZone, o.zone, b.Zone, f.caps.has(zones)},
	} {
		if o.given[fixed.key] && fixed.can && fixed.want != "" && fixed.want != fixed.have {
			cannotChange(found, fixed.key, fixed.want, fixed.have)
		}
	}
	return &b
}

func cannotChange(found *findings, key, want, have string) {
	found.warn(reasonCannotChange, "%s is %q, but the balancer has %q, which cannot change: "+
		"restore the value, or recreate the Service, which changes its address", shown(key), want, have)
}

// tolerate reports whether a backend has a feature that a Service can do
// without. On Octavia, Services have always been able to ask for one in vain.
func tolerate(caps capabilities, f feature, reason string, found *findings) bool {
	err := caps.require(f)
	if err != nil && caps.Neutron {
		found.add(err)
	} else if err != nil {
		found.warn(reason, "%v", err)
	}
	return err == nil
}

func checkTuning(f *facts, found *findings) {
	o := f.opts
	if slices.ContainsFunc(annotations(&o), func(a annotation) bool { return a.is(needsTimeouts) && o.given[a.key] }) {
		tolerate(f.caps, timeouts, reasonIgnored, found)
	}
	if o.method == "SOURCE_IP_PORT" {
		found.add(f.caps.require(portHashing))
	}
	if o.given[retriesDown.name] {
		tolerate(f.caps, retriesDown, reasonIgnored, found)
	}
}

func familiesOf(svc *corev1.Service) []corev1.IPFamily {
	if len(svc.Spec.IPFamilies) == 0 {
		return []corev1.IPFamily{corev1.IPv4Protocol}
	}
	return svc.Spec.IPFamilies
}

// memberFamilies leaves out a second family that the balancer has no address in.
func memberFamilies(f *facts, found *findings) []corev1.IPFamily {
	families := familiesOf(f.svc)
	if len(families) == 1 || len(f.vipSubnets) > 1 {
		return families
	}
	if ptr.Deref(f.svc.Spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicyRequireDualStack {
		switch err := f.caps.require(dualStack); {
		case err != nil:
			found.fail("%w; or set ipFamilyPolicy to PreferDualStack", err)
		case f.rangesBarDualStack():
			found.fail("%w; or set ipFamilyPolicy to PreferDualStack", f.caps.require(dualStackRanges))
		case f.have != nil:
			found.fail("a balancer cannot gain a second address family: recreate the Service, or set ipFamilyPolicy to PreferDualStack")
		default:
			found.fail("the balancer's network has no %s subnet: add one, or set ipFamilyPolicy to PreferDualStack", families[1])
		}
	}
	return families[:1]
}
