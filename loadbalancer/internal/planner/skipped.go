package planner

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// This file warns of work that a Service asks for, and that is not done.

// firstNames returns the names of at most five Nodes, and how many there are. It leaves out those that skip says.
func firstNames(nodes []*Node, skip func(*Node) bool) (names []string, count int) {
	for _, n := range nodes {
		if !n.Uninitialized && !skip(n) {
			names = append(names, n.Name)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	return names[:min(len(names), 5)], len(names)
}

func warnOfSkippedNodes(o *Observed, c candidates, family corev1.IPFamily, found *findings.Findings) {
	if names, count := firstNames(c.withoutAddress, func(n *Node) bool { return n.IsRemoteFrom(o.Region) }); count > 0 {
		found.Warn(findings.MembersSkipped, "%d Nodes have no %s address, and are not added: %q", count, family, names)
	}
	// An outage is reported as an error.
	if names, count := firstNames(c.unplaced, func(n *Node) bool { return n.Outage != nil }); count > 0 {
		found.Warn(findings.MembersSkipped, "%d Nodes are not added, since no region has their server: %q; give each the label %s, or a provider ID",
			count, names, corev1.LabelTopologyRegion)
	}
	if c.selected == 0 && len(o.Nodes) > 0 {
		found.Warn(findings.MembersSkipped, "no Node fits node-selector, so the pools are empty: correct it, or label some Nodes")
	}
}

// warnOfNodesWithoutGroup names the members for which manage-security-groups finds no port.
func warnOfNodesWithoutGroup(o *Observed, targets []Target, found *findings.Findings) {
	if arePortsRead := o.Ports != nil; !arePortsRead || !o.ManagesGroup {
		return
	}
	var nodes []*Node
	for _, t := range targets {
		if t.isUndecided() {
			continue
		}
		_, hasPort := o.Ports[t.Address]
		if t.Node.Location != InConfiguredRegion || (t.IsIn(o.Region) && !hasPort) {
			nodes = append(nodes, t.Node)
		}
	}
	if names, count := firstNames(nodes, func(*Node) bool { return false }); count > 0 {
		found.Warn(findings.MembersSkipped, "%d Nodes get no security group, since no port of a known server has their address: %q; "+
			"open their node ports yourself, or give them provider IDs that start with openstack://", count, names)
	}
}

func warnOfIneffectiveSettings(o *Observed, listeners []*lbaas.Listener, found *findings.Findings) {
	s := o.Settings
	for _, port := range o.Service.Spec.Ports {
		if port.NodePort == 0 {
			found.Warn(findings.MembersSkipped, "port %s has no node port, so its pool is empty: set allocateLoadBalancerNodePorts to true, or give it a nodePort",
				portKey(int(port.Port), string(port.Protocol)))
		}
	}

	hasTCP := slices.ContainsFunc(o.Service.Spec.Ports, func(p corev1.ServicePort) bool { return lbaas.Transport(p.Protocol) == lbaas.TCP })
	isOn := map[string]bool{settings.KeyTLS: s.TLSRef != "", settings.KeyProxy: s.Proxy != ""}
	maps.Copy(isOn, setOf(s.HeaderKeys()))
	for _, key := range slices.Sorted(maps.Keys(isOn)) {
		if isOn[key] && s.IsSet(key) && !hasTCP {
			found.Warn(findings.SettingIgnored, "%s holds only for TCP ports, and the Service has none: remove it", key)
		}
	}

	saysWhetherMetrics := s.IsSet(settings.KeyMetrics) || s.IsMalformed(settings.KeyMetrics)
	for _, key := range []string{settings.KeyMetricsPort, settings.KeyMetricsRanges} {
		if s.IsSet(key) && !saysWhetherMetrics {
			found.Warn(findings.SettingIgnored, "%s has no effect by itself: set %s to true", key, settings.KeyMetrics)
		}
	}

	hasMonitor := slices.ContainsFunc(listeners, func(l *lbaas.Listener) bool { return l.PoolOrZero().Monitor != nil })
	isTurnedOff := s.IsSet(settings.KeyMonitor) || s.IsMalformed(settings.KeyMonitor)
	for _, key := range []string{settings.KeyMonitorDelay, settings.KeyMonitorTimeout, settings.KeyMonitorRetries, settings.KeyMonitorRetriesDown} {
		if s.IsSet(key) && !hasMonitor && !isTurnedOff {
			found.Warn(findings.SettingIgnored, "%s has no effect without a health monitor: set %s to true", key, settings.KeyMonitor)
		}
	}

	hasNeverServed := o.Balancer == nil && len(o.Service.Status.LoadBalancer.Ingress) == 0
	if cluster := o.Identity.AdoptedClusterID(); cluster != "" && hasNeverServed {
		found.Warn(findings.SettingIgnored, "adopt-cluster is %s, and that cluster has left no balancer for this Service here, so a new one is made", cluster)
	}
	if uid := o.Service.Annotations[settings.KeyAdopt]; uid != "" && hasNeverServed {
		found.Warn(findings.SettingIgnored, "%s is %q, and no balancer has that Service's mark, so a new one is made", settings.KeyAdopt, uid)
	}
}
