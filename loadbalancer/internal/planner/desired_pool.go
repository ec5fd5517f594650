package planner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

const (
	roundRobin      = "ROUND_ROBIN"
	sourceIPAndPort = "SOURCE_IP_PORT"
	// persistBySourceIP is the session persistence that sessionAffinity: ClientIP asks for.
	persistBySourceIP = "SOURCE_IP"
)

// desiredPool keeps the port's pool if it can, and else returns a new one.
func desiredPool(o *Observed, d *Desired, port servicePort, protocol string) *lbaas.Pool {
	have := port.listener.PoolOrZero()
	if have.Protocol == protocol {
		want := poolFrom(o, d, port, protocol, have)
		// A pool in ERROR takes no change of members, so only a new one can follow the Nodes.
		isStuck := have.Status == lbaas.Failed && compareMembers(want.Members, have.Members).count() > 0
		if !isStuck || d.Findings.Err != nil {
			return want
		}
	}
	return poolFrom(o, d, port, protocol, lbaas.Pool{})
}

// poolFrom returns what an existing pool should become or, if have is zero, a new pool.
func poolFrom(o *Observed, d *Desired, port servicePort, protocol string, have lbaas.Pool) *lbaas.Pool {
	want := &lbaas.Pool{
		ID:        have.ID,
		Name:      o.Identity.childName("pool", port.index),
		Protocol:  protocol,
		Algorithm: cmp.Or(port.settings.Method, roundRobin),
		Monitor:   desiredMonitor(o, d, port, have),
	}
	if o.Caps.isOVN() {
		want.Algorithm = cmp.Or(port.settings.Method, sourceIPAndPort)
	}
	if want.Algorithm == sourceIPAndPort && !o.Caps.Has(PortHashing) {
		want.Algorithm = have.Algorithm
	}
	if o.Service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		want.Persistence = &lbaas.Persistence{Type: persistBySourceIP}
	} else if have.Persistence != nil && have.Persistence.Type != persistBySourceIP {
		want.Persistence = have.Persistence // Someone else has set it.
	}
	monitorPort := 0
	if want.Monitor != nil && want.Monitor.Type == lbaas.HTTP {
		monitorPort = int(o.Service.Spec.HealthCheckNodePort)
	}
	want.Members = desiredMembers(o, d.Members.Targets, int(port.spec.NodePort), monitorPort, have.Members)
	return want
}

func hasLocalTraffic(svc *corev1.Service) bool {
	return svc.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// desiredMonitor returns nil for none.
func desiredMonitor(o *Observed, d *Desired, port servicePort, have lbaas.Pool) *lbaas.Monitor {
	// Local traffic gets a monitor by default. But a pool that serves without one is
	// left alone, since a probe that cannot get through would take its members down.
	servesWithoutMonitor := have.Monitor == nil && len(have.Members) > 0
	wanted := hasLocalTraffic(o.Service) && !servesWithoutMonitor
	if port.settings.Monitor != nil {
		wanted = *port.settings.Monitor
	}
	if !wanted {
		warnOfMissingMonitor(o, d)
		return nil
	}

	monitor := &lbaas.Monitor{
		Name:            o.Identity.childName("monitor", port.index),
		Type:            monitorType(o, lbaas.Transport(port.spec.Protocol)),
		MonitorSettings: port.settings.Probe,
	}
	if monitor.Type == lbaas.HTTP {
		monitor.Method = "GET"
		monitor.Path = "/healthz"
		monitor.Codes = "200"
	}
	if !o.Caps.Has(RetriesDown) {
		monitor.MaxRetriesDown = 0
	}
	if have.Monitor != nil && have.Monitor.Type == monitor.Type {
		monitor.ID = have.Monitor.ID
	}
	return monitor
}

// monitorType prefers to ask kube-proxy's health check, which knows whether the Node has a Pod of the Service.
func monitorType(o *Observed, transport string) string {
	hasHealthCheck := hasLocalTraffic(o.Service) && o.Service.Spec.HealthCheckNodePort != 0
	canProbeHTTP := o.Caps.Has(HTTPProbes) && (transport == lbaas.TCP || o.Caps.Has(UDPHTTPProbes))
	switch {
	case hasHealthCheck && canProbeHTTP:
		return lbaas.HTTP
	case transport == lbaas.TCP, transport == lbaas.SCTP && o.Caps.Has(SCTPProbes):
		return transport
	}
	return "UDP-CONNECT"
}

func warnOfMissingMonitor(o *Observed, d *Desired) {
	if hasLocalTraffic(o.Service) {
		d.Findings.Warn(findings.MonitorMissing,
			"traffic is Local and there is no health monitor, so Nodes without a Pod get connections and drop them: set %s to true", settings.KeyMonitor)
	} else if hasRemoteTarget(o, d) {
		d.Findings.Warn(findings.MonitorMissing,
			"there are members in other regions and no health monitor, so Nodes in a failed region keep getting traffic: set %s to true", settings.KeyMonitor)
	}
}

func hasRemoteTarget(o *Observed, d *Desired) bool {
	return slices.ContainsFunc(d.Members.Targets, func(t Target) bool { return t.isRemoteFrom(o.Region) })
}
