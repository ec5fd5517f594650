package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

func hasLocalTraffic(svc *corev1.Service) bool {
	return svc.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// wantsMonitor gives Local traffic a monitor by default. But a pool that serves without
// one is left alone, since a probe that cannot get through would take its members down.
// Backup members get a monitor in any case, since that is what makes them take over.
func wantsMonitor(o *Observed, d *Desired, port servicePort, have lbaas.Pool) bool {
	isDueAMonitor := have.Description == ownership.MonitoredPoolDescription
	servesWithoutMonitor := have.Monitor == nil && len(have.Members) > 0 && !isDueAMonitor
	return ptr.Deref(port.settings.Monitor, d.Members.HasBackups || (hasLocalTraffic(o.Service) && !servesWithoutMonitor))
}

// desiredMonitor returns nil for none, and have.Monitor itself for one that must stay untouched.
func desiredMonitor(o *Observed, d *Desired, port servicePort, have lbaas.Pool) *lbaas.Monitor {
	if !wantsMonitor(o, d, port, have) {
		warnOfMissingMonitor(o, d)
		return nil
	}
	transport := lbaas.Transport(port.spec.Protocol)
	if transport == lbaas.SCTP && !o.Caps.checkOptional(SCTPProbes, findings.MonitorMissing, &d.Findings) {
		return have.Monitor
	}
	if !o.Caps.Has(RemoteProbes) && slices.ContainsFunc(d.Members.Targets, o.hasNoPortInRegion) {
		d.Findings.Warn(findings.MembersSkipped, "members outside the region get no traffic: %v, or set %s to false", o.Caps.Require(RemoteProbes), settings.KeyMonitor)
	}

	monitor := &lbaas.Monitor{
		Name:            o.Identity.ChildName("monitor", port.index),
		Type:            monitorType(o, transport),
		MonitorSettings: port.settings.Probe,
	}
	if monitor.Type == lbaas.HTTP {
		monitor.Method = "GET"
		monitor.Path = "/healthz"
		monitor.Codes = "200"
		hasUsualPace := hasHTTPMonitor(have) && samePace(have.Monitor.MonitorSettings, monitor.MonitorSettings)
		if port.settings.HasDefaultProbePace() && !hasUsualPace {
			monitor.Delay, monitor.Timeout, monitor.MaxRetriesDown = quickDelay, quickTimeout, quickRetriesDown
		}
	}
	if monitor.Type == udpConnect && monitor.Delay < leastUDPDelay {
		monitor.Delay = leastUDPDelay
		if port.settings.IsSet(settings.KeyMonitorDelay) {
			d.Findings.Warn(findings.SettingIgnored, "%s is below %d, which is the least that Octavia takes for UDP, so UDP ports get %[2]d", settings.KeyMonitorDelay, leastUDPDelay)
		}
	}
	if !o.Caps.Has(RetriesDown) {
		monitor.MaxRetriesDown = 0
	}
	if old := have.Monitor; old != nil && old.Type == monitor.Type {
		if !old.Status.Unready() || o.Caps.Has(UpdateRepairsMonitor) {
			monitor.ID = old.ID
		}
	}
	return monitor
}

const (
	udpConnect = "UDP-CONNECT"
	// leastUDPDelay is in seconds. It is the default of Octavia's udp_connect_min_interval_health_monitor.
	leastUDPDelay = 3
)

// A new monitor of kube-proxy's health check takes a Node out within about 3 s of its last Pod beginning to terminate.
const quickDelay, quickTimeout, quickRetriesDown = 1, 1, 3

func samePace(a, b lbaas.MonitorSettings) bool {
	return a.Delay == b.Delay && a.Timeout == b.Timeout && a.MaxRetriesDown == b.MaxRetriesDown
}

// hasUntouchableMonitor reports whether a pool's monitor can only go together with the pool.
func hasUntouchableMonitor(o *Observed, p lbaas.Pool) bool {
	return p.Monitor != nil && p.Monitor.Status == lbaas.PendingCreate && !o.Caps.Has(WritesToPendingMonitors)
}

// monitorType prefers to ask kube-proxy's health check, which knows whether the Node has a Pod of the Service.
func monitorType(o *Observed, transport string) string {
	hasHealthCheck := hasLocalTraffic(o.Service) && o.Service.Spec.HealthCheckNodePort != 0
	canProbeHTTP := o.Caps.Has(HTTPProbes) && (transport == lbaas.TCP || o.Caps.Has(UDPHTTPProbes))
	switch {
	case hasHealthCheck && canProbeHTTP:
		return lbaas.HTTP
	case transport == lbaas.UDP:
		return udpConnect
	}
	return transport
}

func warnOfMissingMonitor(o *Observed, d *Desired) {
	const keepGettingTraffic = "there are members in other regions and no health monitor, so Nodes in a failed region keep getting traffic"
	switch {
	case hasRemoteTarget(o, d) && !o.Caps.Has(RemoteProbes):
		d.Findings.Warn(findings.MonitorMissing, "%s: %v", keepGettingTraffic, o.Caps.Require(RemoteProbes))
	case hasLocalTraffic(o.Service) && o.Endpoints == nil:
		d.Findings.Warn(findings.MonitorMissing,
			"traffic is Local and there is no health monitor, so Nodes without a Pod get connections and drop them: set %s to true", settings.KeyMonitor)
	case hasRemoteTarget(o, d):
		d.Findings.Warn(findings.MonitorMissing, "%s: set %s to true", keepGettingTraffic, settings.KeyMonitor)
	}
}

func hasRemoteTarget(o *Observed, d *Desired) bool {
	return slices.ContainsFunc(d.Members.Targets, func(t Target) bool { return t.isRemoteFrom(o.Region) })
}

// hasNoPortInRegion is true for a Node of another region, and for one that is no server.
func (o *Observed) hasNoPortInRegion(t Target) bool {
	return t.isRemoteFrom(o.Region) || (t.Node != nil && t.Node.Location == NoServer)
}
