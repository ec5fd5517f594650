package planner

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Desired is what a region should have. Whatever exists already and stays has
// its ID, and whatever is to be created has none.
type Desired struct {
	// Findings holds those of Observed, and what deciding has added.
	Findings findings.Findings
	// Balancer is nil if nothing may be done. It has only the Service's own listeners.
	Balancer *lbaas.Balancer
	Members  MemberChoice
	// FollowsEndpoints is true if a pool has no monitor that sees where the Pods of Local traffic are.
	FollowsEndpoints bool
	Floating         DesiredFloating
	// Ranges says who may connect. It is empty for everyone.
	Ranges []netip.Prefix
	// KeepsRanges is true if the ranges in the cloud are to stay as they are, whatever Ranges says.
	KeepsRanges bool
}

// Decide returns what the region should have.
//
// If there is an error in the findings, the result is frozen: the listeners,
// pools and floating IP that exist stay, and only their settings and members change.
func Decide(o *Observed) *Desired {
	d := &Desired{Findings: o.Findings}
	found := &d.Findings
	if o.isJoining() {
		o.Settings.CheckAccessSettings(found)
	}
	balancer := desiredBalancer(o, found)
	d.Members = chooseMembers(o, memberFamilies(o, found), found)
	d.Ranges = desiredRanges(o, d.Members.Targets, found)
	d.Floating = desiredFloating(o, found)
	checkOptionalSettings(o, found)
	warnOfLackingTags(o, found)
	warnOfLackingHeaders(o, found)
	warnOfIgnoredMemberSubnet(o, found)
	warnOfNodesWithoutGroup(o, d.Members.Targets, found)
	ports := matchPorts(o)
	for _, port := range ports {
		checkPort(o, port, found)
	}

	if found.Err != nil {
		d.Floating = DesiredFloating{Use: o.Floating.Current()}
		if o.isJoining() {
			return d
		}
	}
	// Users often remove the ranges in the edit that makes a Service internal. The
	// ranges must then stay for as long as the public address does.
	asksForInternal := o.Settings.Internal || o.Settings.IsMalformed(settings.KeyInternal)
	stillPublic := asksForInternal && d.Floating.Use != nil
	d.KeepsRanges = o.Settings.IsMalformed(settings.KeySourceRanges) || (stillPublic && len(d.Ranges) == 0)

	balancer.Listeners = desiredListeners(o, d, ports)
	warnOfIneffectiveSettings(o, balancer.Listeners, found)
	d.Balancer = balancer
	return d
}

// Rewriting returns how the desired listeners and pools change what clients send.
func (d *Desired) Rewriting() (r settings.Rewriting) {
	for _, l := range d.Balancer.Listeners {
		r.AddsProxyHeader = r.AddsProxyHeader || l.PoolOrZero().ProxyProtocol() != ""
		r.SpeaksHTTP = r.SpeaksHTTP || l.Protocol == lbaas.HTTP || l.Protocol == lbaas.TLS
	}
	return r
}

// AddedMembers returns the addresses that some pool gains.
func (d *Desired) AddedMembers() map[netip.Addr]bool {
	added := map[netip.Addr]bool{}
	if d.Balancer == nil {
		return added
	}
	for _, l := range d.Balancer.Listeners {
		for _, member := range l.PoolOrZero().Members {
			if member.ID == "" {
				added[member.Address] = true
			}
		}
	}
	return added
}

// desiredBalancer returns the balancer without its listeners.
func desiredBalancer(o *Observed, found *findings.Findings) *lbaas.Balancer {
	if o.Balancer == nil {
		return newBalancer(o, found)
	}
	b := *o.Balancer
	b.Labels = o.labelsWithService(o.Balancer)
	if b.Name != o.Balancer.Name {
		found.Warn(findings.Rename, "load balancer %s is renamed from %s to %s", b.ID, o.Balancer.Name, b.Name)
	}
	if o.isJoining() {
		found.Add(o.Caps.Require(Tags))
		users := len(o.Identity.OtherUsers(b.Tags))
		if most := cmp.Or(o.Settings.Config.MaxShared, 2); users >= most {
			found.Fail("load balancer %s is shared by %d Services, and max-shared-lb is %d: raise that, or remove %s", b.ID, users, most, settings.KeyID)
		}
	}
	checkImmutableSettings(o, found)
	return &b
}

func newBalancer(o *Observed, found *findings.Findings) *lbaas.Balancer {
	s := o.Settings
	b := o.NewVIP
	b.Provider = o.Caps.Provider
	b.Labels = lbaas.Labels{Name: o.Identity.Name(), Description: o.Identity.Description()}
	b.Labels = o.labelsWithService(&b)
	found.Add(s.Require(settings.KeyFlavor, settings.KeyZone))
	if s.FlavorID != "" && o.Caps.checkOptional(Flavors, findings.SettingIgnored, found) {
		b.FlavorID = s.FlavorID
	}
	if s.Zone != "" && o.Caps.checkOptional(Zones, findings.ZonesIgnored, found) {
		b.Zone = s.Zone
	}
	return &b
}

// checkImmutableSettings warns of annotations that differ from what the balancer was created with.
func checkImmutableSettings(o *Observed, found *findings.Findings) {
	s := o.Settings
	b := o.Balancer
	provider := ptr.Deref(s.Config.Provider, "")
	for _, setting := range []struct {
		key, want, have string
		applies         bool
	}{
		{settings.KeySubnet, s.Networks.SubnetID, b.SubnetID, s.PortID == ""},
		{settings.KeyNetwork, s.Networks.NetworkID, b.NetworkID, s.PortID == "" && b.NetworkID != ""},
		{settings.KeyPort, s.PortID, b.PortID, true},
		{settings.KeyFlavor, s.FlavorID, b.FlavorID, o.Caps.Has(Flavors)},
		{settings.KeyZone, s.Zone, b.Zone, o.Caps.Has(Zones)},
		{settings.KeyProvider, provider, b.Provider, !o.Caps.isSameProvider(provider)},
	} {
		differs := setting.want != "" && setting.want != setting.have
		if setting.applies && s.IsSet(setting.key) && differs {
			warnCannotChange(found, setting.key, setting.want, setting.have)
		}
	}
}

func warnCannotChange(found *findings.Findings, key, want, have string) {
	found.Warn(findings.CannotChange, "%s is %q, but the balancer has %q, which cannot change: "+
		"restore the value, or recreate the Service, which changes its address", settings.Display(key), want, have)
}

// checkOptionalSettings reports tuning that the backend lacks.
func checkOptionalSettings(o *Observed, found *findings.Findings) {
	s := o.Settings
	timeoutKeys := []string{settings.KeyTimeoutClientData, settings.KeyTimeoutMemberData, settings.KeyTimeoutMemberConnect, settings.KeyTimeoutTCPInspect}
	if slices.ContainsFunc(timeoutKeys, s.IsSet) {
		o.Caps.checkOptional(Timeouts, findings.SettingIgnored, found)
	}
	if s.ConnectionLimit >= 0 {
		o.Caps.checkOptional(ConnectionLimit, findings.SettingIgnored, found)
	}
	if s.Method != "" {
		o.Caps.checkOptional(algorithmFeature(s.Method), findings.MethodUnknown, found)
	}
	if hasAffinity(o.Service) {
		o.Caps.checkOptional(Persistence, findings.SettingIgnored, found)
	}
	if s.IsSet(settings.KeyMonitorRetriesDown) {
		o.Caps.checkOptional(RetriesDown, findings.SettingIgnored, found)
	}
}

// memberFamilies returns the Service's families, less a second one in which the balancer has no address.
func memberFamilies(o *Observed, found *findings.Findings) []corev1.IPFamily {
	families := FamiliesOf(o.Service)
	if len(families) > 1 && o.isDualStack() {
		return families
	}
	if len(families) > 1 && ptr.Deref(o.Service.Spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicyRequireDualStack {
		found.Add(whyNotDualStack(o, families[1]))
	}
	if o.Caps.Has(MixedFamilies) || len(o.VIPSubnets) == 0 {
		return families[:1]
	}
	if i := slices.IndexFunc(families, o.hasVIPIn); i >= 0 {
		return families[i : i+1]
	}
	found.Add(o.Caps.Require(MixedFamilies))
	return families[:1]
}

func whyNotDualStack(o *Observed, second corev1.IPFamily) error {
	switch {
	case !o.Caps.Has(DualStack):
		return o.Caps.Require(DualStack)
	case o.RangesPreventDualStack():
		return o.Caps.Require(DualStackRanges)
	case o.Balancer != nil:
		return errors.New("a balancer cannot gain a second address family: recreate the Service, or set ipFamilyPolicy to PreferDualStack")
	}
	return fmt.Errorf("the balancer's network has no %s subnet: add one, or set ipFamilyPolicy to PreferDualStack", second)
}
