package loadbalancer

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/lbaas"
)

func desiredPool(f *facts, m *model, o options, index int, protocol string, old livePort) *lbaas.Pool {
	port := f.svc.Spec.Ports[index]
	build := func(have lbaas.Pool) *lbaas.Pool {
		p := &lbaas.Pool{
			ID: have.ID, Name: f.id.childName("pool", index), Protocol: protocol, Algorithm: cmp.Or(o.method, "ROUND_ROBIN"),
			Monitor: desiredMonitor(f, m, o, index, have),
		}
		if f.caps.ovn() {
			p.Algorithm = cmp.Or(o.method, "SOURCE_IP_PORT")
		}
		if p.Algorithm == "SOURCE_IP_PORT" && !f.caps.has(portHashing) {
			p.Algorithm = have.Algorithm
		}
		if f.svc.Spec.SessionAffinity == corev1.ServiceAffinityClientIP {
			p.Persistence = &lbaas.Persistence{Type: bySourceIP}
		} else if have.Persistence != nil && have.Persistence.Type != bySourceIP {
			p.Persistence = have.Persistence
		}
		monitorPort := 0
		if p.Monitor != nil && p.Monitor.Type == protoHTTP {
			monitorPort = int(f.svc.Spec.HealthCheckNodePort)
		}
		p.Members = desiredMembers(f, m.targets, int(port.NodePort), monitorPort, have.Members)
		return p
	}
	if old.pool.Protocol == protocol {
		// A pool in ERROR takes no change of members, so only a new one can follow the Nodes.
		if p := build(old.pool); old.pool.Status != lbaas.Failed || m.fault != nil || sameMembers(p.Members, old.pool.Members) {
			return p
		}
	}
	return build(lbaas.Pool{})
}

func desiredMonitor(f *facts, m *model, o options, index int, have lbaas.Pool) *lbaas.Monitor {
	local := f.svc.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
	// A pool without members serves nobody yet, so a monitor cannot disturb it.
	on := local && (have.Monitor != nil || len(have.Members) == 0)
	if o.monitor != nil {
		on = *o.monitor
	}
	if !on {
		if local {
			m.warn(reasonNoMonitor,
				"traffic is Local and there is no health monitor, so Nodes without a Pod drop their share: set %s to true", keyMonitor)
		} else if slices.ContainsFunc(m.targets, func(t target) bool { return t.remoteFrom(f.region) }) {
			m.warn(reasonNoMonitor,
				"there are members in other regions and no health monitor, so a dead site keeps its share: set %s to true", keyMonitor)
		}
		return nil
	}

	monitor := &lbaas.Monitor{Name: f.id.childName("monitor", index), Type: "UDP-CONNECT", MonitorSettings: o.probe}
	switch protocol := transport(f.svc.Spec.Ports[index].Protocol); {
	case local && f.svc.Spec.HealthCheckNodePort != 0 && f.caps.has(httpProbes) && (protocol == protoTCP || f.caps.has(udpHTTPProbes)):
		monitor.Type, monitor.Method, monitor.Path, monitor.Codes = protoHTTP, "GET", "/healthz", "200"
	case protocol == protoTCP, protocol == protoSCTP && f.caps.has(sctpProbes):
		monitor.Type = protocol
	}
	if !f.caps.has(retriesDown) {
		monitor.MaxRetriesDown = 0
	}
	if have.Monitor != nil && have.Monitor.Type == monitor.Type {
		monitor.ID = have.Monitor.ID
	}
	return monitor
}
