package planner

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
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
	if have.Protocol != protocol {
		return poolFrom(o, d, port, protocol, lbaas.Pool{})
	}
	want := poolFrom(o, d, port, protocol, have)
	if !needsNewPool(o, *want, have) {
		return want
	}
	if d.Findings.Err != nil { // The pool is frozen, so it keeps what cannot be changed in place.
		if hasUntouchableMonitor(o, have) {
			want.Monitor = have.Monitor
		}
		return want
	}
	if port.settings.Monitor == nil && want.Monitor == nil {
		port.settings.Monitor = new(false) // The old pool served without a monitor, so the new one gets none by default.
	}
	return poolFrom(o, d, port, protocol, lbaas.Pool{})
}

func needsNewPool(o *Observed, want, have lbaas.Pool) bool {
	// A pool in ERROR takes no change of members, so only a new one is sure to follow the Nodes.
	cannotFollowNodes := have.Status == lbaas.Failed && compareMembers(want.Members, have.Members).count() > 0
	return cannotFollowNodes || hasUntouchableMonitor(o, have)
}

// poolFrom returns what an existing pool should become or, if have is zero, a new pool.
func poolFrom(o *Observed, d *Desired, port servicePort, protocol string, have lbaas.Pool) *lbaas.Pool {
	want := &lbaas.Pool{
		ID:          have.ID,
		Name:        o.Identity.ChildName("pool", port.index),
		Protocol:    protocol,
		Algorithm:   desiredAlgorithm(o.Caps, port.settings.Method, have.Algorithm),
		Persistence: desiredPersistence(o, have.Persistence),
		Monitor:     desiredMonitor(o, d, port, have),
	}
	if o.Caps.Has(Tags) && len(have.Tags)+len(o.Settings.PoolTags) > 0 {
		want.Tags = ownership.ChildTags(have.Tags, wantedTags(o.Settings, settings.KeyPoolTags, o.Settings.PoolTags))
	}
	hasDefaultMonitor := want.Monitor != nil && port.settings.Monitor == nil
	if hasDefaultMonitor && !o.Caps.Has(MonitorsBeforeMembers) {
		want.Description = ownership.MonitoredPoolDescription
	}
	if needsEndpoints(o.Service, *want) {
		d.FollowsEndpoints = true
	}
	want.Members = desiredMembers(o, d.Members, *want, int(port.spec.NodePort), have.Members)
	return want
}

func hasHTTPMonitor(pool lbaas.Pool) bool {
	return pool.Monitor != nil && pool.Monitor.Type == lbaas.HTTP
}

// needsEndpoints reports whether the Service has Local traffic, and the pool has no monitor that sees where its Pods are.
func needsEndpoints(svc *corev1.Service, pool lbaas.Pool) bool {
	return hasLocalTraffic(svc) && !hasHTTPMonitor(pool)
}

// algorithmFeature returns what a backend needs for an algorithm.
func algorithmFeature(algorithm string) Feature {
	if algorithm == sourceIPAndPort {
		return PortHashing
	}
	feature := OtherAlgorithms
	feature.name = "lb-method " + algorithm
	return feature
}

// desiredAlgorithm passes over one that the backend lacks. An existing pool then keeps its own.
func desiredAlgorithm(caps Capabilities, asked, have string) string {
	byDefault := roundRobin
	if !caps.Has(OtherAlgorithms) {
		byDefault = sourceIPAndPort
	}
	if asked != "" && !caps.Has(algorithmFeature(asked)) {
		return cmp.Or(have, byDefault)
	}
	return cmp.Or(asked, byDefault)
}

func hasAffinity(svc *corev1.Service) bool {
	return svc.Spec.SessionAffinity == corev1.ServiceAffinityClientIP
}

func desiredPersistence(o *Observed, have *lbaas.Persistence) *lbaas.Persistence {
	isSetBySomeoneElse := have != nil && have.Type != persistBySourceIP
	switch {
	case !o.Caps.Has(Persistence):
		return have
	case hasAffinity(o.Service):
		return &lbaas.Persistence{Type: persistBySourceIP}
	case isSetBySomeoneElse:
		return have
	}
	return nil
}
