package planner

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// ObservedFloating holds the floating IPs that matter to a Service in a region.
type ObservedFloating struct {
	// Attached holds those on the balancer's port. The first is the one to publish.
	Attached []neutron.FloatingIP
	// Requested is the one at the address that the Service asks for, unless that is among Attached.
	Requested *neutron.FloatingIP
	// Previous was the Service's address, and is attached to nothing now.
	Previous *neutron.FloatingIP
	// SetAside holds those that a change of the config or of the program's defaults has taken from the Service.
	SetAside []neutron.FloatingIP
	// Ignored is an address that the Service asks for, and that an earlier controller has not given it. It is usually invalid.
	Ignored netip.Addr
	// LostPublicAddress is true if the status shows an address that the balancer no longer has.
	LostPublicAddress bool

	// Sources says where to allocate, the best first. It is read only if NeedsNewFloatingIP.
	Sources []FloatingSource
}

// FloatingSource is an external network. If SubnetID is empty, Neutron chooses among its subnets.
type FloatingSource struct{ NetworkID, SubnetID string }

// Current returns the floating IP that the balancer is reached at, or nil.
func (f ObservedFloating) Current() *neutron.FloatingIP {
	if len(f.Attached) == 0 {
		return nil
	}
	return &f.Attached[0]
}

// DesiredFloating says which floating IP the balancer should have.
type DesiredFloating struct {
	// Use is nil for none. It has no ID if it is to be allocated.
	Use *neutron.FloatingIP
	// Spare ones are detached, and released if they were allocated for the Service.
	Spare []neutron.FloatingIP
	// SetsSpareAside is true if no edit of the Service has asked for that. They are then released only when the Service goes.
	SetsSpareAside bool
}

// IsPublic reports whether the Service asks for a floating IP, and can have one.
func (o *Observed) IsPublic() bool {
	return o.hasVIPIn(corev1.IPv4Protocol) && !o.Settings.Internal && !o.Settings.IsMalformed(settings.KeyInternal)
}

// isFirstLook reports whether the balancer is still as another controller has left it.
func (o *Observed) isFirstLook() bool {
	return o.IsTakeover && o.Balancer != nil && !o.Identity.NamesakeHasMarked(o.Balancer)
}

// IgnoreUnappliedAddress takes the address out of the settings if it is from an edit that an earlier controller has
// ignored. Clients may have used the balancer's own address for years. The attached floating IPs must have been read.
func (o *Observed) IgnoreUnappliedAddress() {
	asked, b := o.Settings.Address, o.Balancer
	if o.Floating.Current() == nil || !asked.Is4() || o.Settings.Internal || !o.Identity.CreatedFor(b) || slices.Contains(AddressesOf(b, o.Floating.Attached), asked) {
		return
	}
	if o.isFirstLook() || ownership.IgnoresAddress(b, asked) {
		o.Floating.Ignored, o.Settings.Address = asked, netip.Addr{}
	}
}

// NeedsNewFloatingIP reports whether the Service needs an address that does not exist yet.
func (o *Observed) NeedsNewFloatingIP() bool {
	current := o.Floating.Current()
	asked := o.Settings.Address
	switch {
	case !o.IsPublic():
		return false
	case !asked.Is4():
		return current == nil && o.Floating.Previous == nil && len(o.Floating.SetAside) == 0
	case o.Floating.Requested != nil:
		return false
	}
	return current == nil || (current.Address != asked && o.isSoleUser())
}

func desiredFloating(o *Observed, found *findings.Findings) DesiredFloating {
	if asked := o.Settings.Address; o.Balancer != nil && o.Settings.AddressIsVIP() {
		if !slices.Contains(AddressesOf(o.Balancer, nil), asked) {
			warnCannotChange(found, settings.KeyIP, asked.String(), o.Balancer.Address.String())
		}
	}
	current := o.Floating.Current()
	if o.Settings.IsMalformed(settings.KeyInternal) {
		return DesiredFloating{Use: current}
	}

	if ignored := o.Floating.Ignored; ignored.IsValid() {
		found.Warn(findings.SettingIgnored, "%s is %s, which an earlier controller has not applied, so the address stays %s: "+
			"set it to that address, or remove it and set it again to change the address", settings.Display(settings.KeyIP), ignored, current.Address)
	}

	want := DesiredFloating{Use: chooseFloatingIP(o, found)}
	if !o.isSoleUser() {
		checkSharedExposure(o, want.Use, found)
	}
	if want.Use != current {
		want.Spare = slices.Clone(o.Floating.Attached)
	}
	if previous := o.Floating.Previous; previous != nil {
		if isUsedAgain := want.Use != nil && want.Use.ID == previous.ID; !isUsedAgain {
			want.Spare = append(want.Spare, *previous)
		}
	}
	if want.Use == nil {
		want.SetsSpareAside = o.isFirstLook() || !o.Settings.IsInManifest(settings.KeyInternal)
	} else {
		isByDefault := o.Settings.IsSet(settings.KeyIP) && !o.Settings.IsInManifest(settings.KeyIP)
		// Only the old balancer could show whether the address that the Service names is from an edit that was ignored.
		want.SetsSpareAside = isByDefault || o.ReplacesBalancer
	}
	if want.SetsSpareAside && len(want.Spare) > 0 && found.Err == nil {
		found.Warn(findings.LeftBehind, "floating IP %s is detached although the Service was not edited, so it stays in the project: "+
			"to get it back, make the Service public and name the address in loadBalancerIP", want.Spare[0].Address)
	}
	return want
}

// chooseFloatingIP returns the floating IP that the balancer should have, or nil.
func chooseFloatingIP(o *Observed, found *findings.Findings) *neutron.FloatingIP {
	s := o.Settings
	current := o.Floating.Current()
	asksForAddress := s.Address.Is4()
	switch {
	case !o.IsPublic():
		if !s.Internal && len(o.VIPSubnets) > 0 {
			found.Warn(findings.FloatingIPSkipped, "the balancer has no IPv4 address, so it gets no floating IP")
		}
		return nil

	case current != nil && (!asksForAddress || s.Address == current.Address):
		network := s.Networks.FloatingNetworkID
		if s.IsSet(settings.KeyFloatingNetwork) && network != "" && network != current.NetworkID {
			warnCannotChange(found, settings.KeyFloatingNetwork, network, current.NetworkID)
		}
		return current

	case current != nil && !o.isSoleUser():
		found.Warn(findings.CannotChange, "%s is %s, but a shared balancer keeps its address, %s", settings.Display(settings.KeyIP), s.Address, current.Address)
		return current

	case o.NeedsNewFloatingIP():
		return newFloatingIP(o, found)

	case asksForAddress:
		if port := o.Floating.Requested.PortID; port != "" {
			found.Fail("%s is %s, which is in use by port %s: detach it there, or choose another", settings.Display(settings.KeyIP), s.Address, port)
		}
		return o.Floating.Requested
	}
	if o.Floating.Previous == nil {
		return &o.Floating.SetAside[0]
	}
	return o.Floating.Previous
}

// checkSharedExposure refuses to give a shared balancer a floating IP, or to take
// it away. Either would change who can reach the other Services on it.
func checkSharedExposure(o *Observed, use *neutron.FloatingIP, found *findings.Findings) {
	isExposed := o.Floating.Current() != nil
	switch {
	case isExposed == (use != nil):
	case use != nil && use.ID != "" && o.Floating.LostPublicAddress:
		// We do not attach it again ourselves: an internal Service may have joined while the balancer had none.
		found.Fail("load balancer %s is shared, and has lost its floating IP: if all its Services are public, attach %s to port %s again",
			o.Balancer.ID, use.Address, o.Balancer.PortID)
	default:
		found.Fail("load balancer %s is shared, and a floating IP exposes all its ports or none: make %s agree with the other users",
			o.Balancer.ID, settings.KeyInternal)
	}
}

// newFloatingIP returns the floating IP to allocate, or nil if the region has no external network.
func newFloatingIP(o *Observed, found *findings.Findings) *neutron.FloatingIP {
	o.Settings.CheckAccessSettings(found)
	if b := o.Balancer; b != nil && b.Address.Is6() && !o.Caps.Has(OnePortForAllVIPs) {
		found.Fail("on %s a floating IP needs a balancer whose main address is IPv4: delete load balancer %s, and a new one gets that", o.Caps, b.ID)
	}
	ip := &neutron.FloatingIP{Description: o.Identity.FloatingDescription()}
	if o.Settings.Address.Is4() {
		ip.Address = o.Settings.Address
	}
	switch {
	case len(o.Floating.Sources) > 0:
		return ip
	case found.Err != nil: // The search for a network may be what failed, so its absence means nothing.
		return ip
	case ip.Address.IsValid():
		found.Fail("%s is %s, and the project has neither that floating IP nor an external network", settings.Display(settings.KeyIP), ip.Address)
	default:
		found.Warn(findings.ForcedInternal,
			"there is no external network, so the balancer's own address is published: set floating-network-id, or %s", settings.KeyInternal)
	}
	return nil
}

// WasAllocatedForService reports whether we allocated a floating IP for this
// Service, or for the one that its balancer was created for. Only then may it be released.
func (o *Observed) WasAllocatedForService(ip neutron.FloatingIP) bool {
	hasOurDescription := strings.HasPrefix(ip.Description, ownership.FloatingPrefix+o.Identity.DescriptionPrefix())
	// One that is older than both the Service and the balancer was kept from an earlier Service of the same name.
	created := ip.Created.Time()
	isFromEarlierService := !created.IsZero() && created.Unix() < o.Service.CreationTimestamp.Unix()
	if b := o.Balancer; b != nil {
		hasBalancersDescription := b.Description != "" && ip.Description == ownership.FloatingPrefix+b.Description
		hasOurDescription = hasOurDescription || hasBalancersDescription
		isFromEarlierService = isFromEarlierService && created.Before(b.Created.Time())
	}
	return hasOurDescription && !isFromEarlierService
}
