package planner

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// NewFloatingIP is the placeholder for the ID of the floating IP that a plan allocates.
const NewFloatingIP = "new floating IP"

// withdrawFloatingIPs takes the public addresses from a balancer that is to have none.
func (l *stepList) withdrawFloatingIPs(o *Observed, want DesiredFloating) {
	for _, ip := range want.Spare {
		if want.SetsSpareAside {
			l.setAside(o, ip)
		} else if released := l.giveUpFloatingIP(o, ip); released {
			continue
		}
		l.detachFloatingIP(ip)
	}
}

// setAside must come before the address is detached. After that, only its description shows whose it is.
func (l *stepList) setAside(o *Observed, ip neutron.FloatingIP) {
	if text := o.Identity.SetAsideDescription(); o.WasAllocatedForService(ip) && ip.Description != text {
		l.add(Update, ip.Address.String()+": set aside", DescribeFloatingIP{ip.ID, text})
	}
}

// exposeSteps puts the desired floating IP on the balancer. An old address is
// released last, so that it can be put back if the new one is refused.
func exposeSteps(o *Observed, want DesiredFloating) []Step {
	if want.Use == nil {
		return nil
	}
	l := stepList{chain: string(FloatingIP)}
	attach := AttachFloatingIP{ID: want.Use.ID}
	if o.Balancer != nil {
		vips := AddressesOf(o.Balancer, nil)
		attach.PortID = o.Balancer.PortID
		if i := slices.IndexFunc(vips, netip.Addr.Is4); i >= 0 {
			attach.FixedIP = vips[i]
		}
	}
	if len(want.Spare) > 0 {
		attach.FallbackID = want.Spare[0].ID
	}

	isAttached := want.Use == o.Floating.Current()
	if want.Use.ID == "" {
		ip := *want.Use
		// If the port is free, the address is created on it in one call. Then it can
		// be found again even if the process stops before it has been recorded.
		if isAttached = o.Floating.Current() == nil; isAttached {
			ip.PortID = attach.PortID
			ip.FixedIP = attach.FixedIP
		}
		l.allocateFloatingIP(ip, o.Floating.Sources)
		attach.ID = NewFloatingIP
		l.tagFloatingIP(o, neutron.FloatingIP{ID: NewFloatingIP, Address: ip.Address})
	} else {
		l.tagExistingFloatingIP(o, *want.Use)
	}
	for _, ip := range want.Spare {
		if want.SetsSpareAside {
			l.setAside(o, ip)
		}
		l.detachFloatingIP(ip)
	}
	if !isAttached {
		l.add(Update, want.Use.Address.String()+": attached", attach)
	}
	if want.Use.Description == o.Identity.SetAsideDescription() {
		l.add(Update, want.Use.Address.String()+": no longer set aside", DescribeFloatingIP{want.Use.ID, o.Identity.FloatingDescription()})
	}
	for _, ip := range want.Spare {
		if !want.SetsSpareAside {
			l.giveUpFloatingIP(o, ip)
		}
	}
	return l.steps
}

func (l *stepList) allocateFloatingIP(ip neutron.FloatingIP, sources []FloatingSource) {
	var networkIDs []string
	var wholeNetworks []FloatingSource
	for _, source := range sources {
		if !slices.Contains(networkIDs, source.NetworkID) {
			networkIDs = append(networkIDs, source.NetworkID)
			wholeNetworks = append(wholeNetworks, FloatingSource{NetworkID: source.NetworkID})
		}
	}
	detail := "in network " + strings.Join(networkIDs, " or ")
	if ip.Address.IsValid() {
		detail = fmt.Sprintf("%s %s, which %s asks for", ip.Address, detail, settings.Display(settings.KeyIP))
		sources = wholeNetworks // The address says which subnet it is in.
	}
	l.add(Create, detail, AllocateFloatingIP{ip, sources}).Creates = NewFloatingIP
}

func (l *stepList) detachFloatingIP(ip neutron.FloatingIP) {
	if ip.PortID != "" {
		l.add(Detach, ip.Address.String(), DetachFloatingIP{ip.ID})
	}
}

// giveUpFloatingIP releases an address that was allocated for the Service, unless it is to be kept.
func (l *stepList) giveUpFloatingIP(o *Observed, ip neutron.FloatingIP) (released bool) {
	if o.Settings.KeepsFloatingIP(ip.Address) || !o.WasAllocatedForService(ip) {
		l.markIfKept(o, ip)
		return false
	}
	l.add(Delete, ip.Address.String(), ReleaseFloatingIP{ip.ID})
	return true
}

// markIfKept changes the description of an address that is to be kept. With its old
// description, the balancer's last user or a later Service of the same name would release it.
func (l *stepList) markIfKept(o *Observed, ip neutron.FloatingIP) {
	if o.Settings.KeepsFloatingIP(ip.Address) && o.WasAllocatedForService(ip) {
		l.add(Update, ip.Address.String()+": kept", DescribeFloatingIP{ip.ID, o.Identity.KeptDescription()})
	}
}
