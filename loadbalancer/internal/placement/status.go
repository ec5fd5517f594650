package placement

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Ingress returns a region's part of the Service's status.
func Ingress(s settings.Settings, rewriting settings.Rewriting, addresses []netip.Addr) (all []corev1.LoadBalancerIngress) {
	for _, a := range addresses {
		switch {
		case s.Hostname != "":
			all = append(all, corev1.LoadBalancerIngress{Hostname: s.Hostname})
		case rewriting.AddsProxyHeader && s.Config.EnableIngressHostname && a.Is4():
			all = append(all, corev1.LoadBalancerIngress{Hostname: a.String() + "." + s.HostnameSuffix()})
		case rewriting.AddsProxyHeader, rewriting.SpeaksHTTP:
			// In VIP mode kube-proxy would send Pods' traffic past the balancer, with its TLS and without its headers.
			all = append(all, corev1.LoadBalancerIngress{IP: a.String(), IPMode: new(corev1.LoadBalancerIPModeProxy)})
		default:
			all = append(all, corev1.LoadBalancerIngress{IP: a.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)})
		}
	}
	return all
}

// Status joins the regions' parts of a status, in their order and without duplicates.
func Status(parts ...[]corev1.LoadBalancerIngress) corev1.LoadBalancerStatus {
	var status corev1.LoadBalancerStatus
	for _, ingress := range slices.Concat(parts...) {
		isSame := func(other corev1.LoadBalancerIngress) bool {
			return other.IP == ingress.IP && other.Hostname == ingress.Hostname
		}
		if !slices.ContainsFunc(status.Ingress, isSame) {
			status.Ingress = append(status.Ingress, *ingress.DeepCopy())
		}
	}
	return status
}

// InStatus reports whether a Service's status shows an address.
func InStatus(svc *corev1.Service, a netip.Addr) bool {
	return slices.ContainsFunc(svc.Status.LoadBalancer.Ingress, func(ingress corev1.LoadBalancerIngress) bool { return shows(ingress, a) })
}

// shows knows both forms of an address: itself, and ADDRESS.SUFFIX.
func shows(ingress corev1.LoadBalancerIngress, a netip.Addr) bool {
	return ingress.IP == a.String() || strings.HasPrefix(ingress.Hostname, a.String()+".")
}

// CurrentIngress returns the part of the Service's status that belongs to a
// region. That part stays in the status for as long as the region gives no answer.
//
// The status does not name regions. But each region's part starts with the
// address that its annotation records, and goes on until the next region's part.
func (p *Placement) CurrentIngress(svc *corev1.Service, region string, s settings.Settings) (part []corev1.LoadBalancerIngress) {
	own := p.find(region)
	status := svc.Status.LoadBalancer.Ingress
	inOwnPart := own.InheritsStatus
	showsUnrecordedAddress := false
	for _, ingress := range status {
		ip, _ := netip.ParseAddr(ingress.IP)
		switch owner := slices.IndexFunc(p.entries, func(e *Entry) bool { return shows(ingress, e.Address) }); {
		case owner >= 0:
			inOwnPart = p.entries[owner] == own
		case ingress.Hostname != "":
			noOtherOwner := len(status) == 1 && len(p.entries) == 1
			inOwnPart = own.HasServed() && (ingress.Hostname == s.Hostname || noOtherOwner)
		case !own.InheritsStatus && ip.BitLen() == own.Address.BitLen():
			// A region has one address in each family, so this cannot be its second.
			inOwnPart = false
			showsUnrecordedAddress = true
		}
		if inOwnPart {
			part = append(part, ingress)
		}
	}

	// If the process stopped between recording a new address and publishing it, the status still shows the old one.
	hasRecordedAddress := own.ServedID != "" && own.Address.IsValid()
	if part == nil && showsUnrecordedAddress && hasRecordedAddress {
		return Ingress(s, s.Rewriting(), []netip.Addr{own.Address})
	}
	return part
}

// SameStatus compares all that we set in a status.
func SameStatus(a, b corev1.LoadBalancerStatus) bool {
	return slices.EqualFunc(a.Ingress, b.Ingress, func(x, y corev1.LoadBalancerIngress) bool {
		return x.IP == y.IP && x.Hostname == y.Hostname && ptr.Equal(x.IPMode, y.IPMode)
	})
}
