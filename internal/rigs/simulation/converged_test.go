package simulation_test

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/openstacktest"
)

// facts describe a world in lines that can be compared.
type facts []string

func (f *facts) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

// differences compares what the users have asked for with all that there is.
func (w *world) differences() (all []string) {
	var want, have facts
	w.describeNodes(&want, &have)
	holdingsIn := map[*region]holdings{}
	for _, r := range w.regions {
		h := w.survey(r)
		holdingsIn[r] = h
		w.describeBalancers(r, h, &want, &have)
		w.describeGroups(r, h, &want, &have)
	}
	for _, s := range w.services {
		if s.balanced() {
			w.describeStatus(s, holdingsIn, &want, &have)
		} else if s.deleted || !isCleanedUp(w.kube.Service(s.name)) {
			have.add("%s is not cleaned up", s.name)
		}
	}

	for _, fact := range want {
		if i := slices.Index(have, fact); i >= 0 {
			have = slices.Delete(have, i, i+1)
		} else {
			all = append(all, "missing: "+fact)
		}
	}
	for _, fact := range have {
		all = append(all, "unwanted: "+fact)
	}
	return all
}

func isCleanedUp(svc *corev1.Service) bool {
	hasOnlyForeignCondition := slices.Equal(svc.Status.Conditions, []metav1.Condition{foreignCondition})
	return len(svc.Finalizers) == 0 && svc.Annotations[keyPlacedIn] == "" && hasOnlyForeignCondition
}

func (w *world) describeNodes(want, have *facts) {
	for _, n := range w.liveNodes() {
		want.add("%s is at %s", n.server.Name, n.address())
		if n.server.Status == "SHUTOFF" {
			want.add("%s has the taint %s", n.server.Name, cloudproviderapi.TaintNodeShutdown)
		}
	}
	for _, n := range w.kube.Nodes() {
		for _, a := range n.Status.Addresses {
			have.add("%s is at %s", n.Name, a.Address)
		}
		// Only a Node that is Ready again loses the shutdown taint, and it may have been too briefly.
		for _, taint := range n.Spec.Taints {
			if fact := n.Name + " has the taint " + taint.Key; taint.Key != cloudproviderapi.TaintNodeShutdown || slices.Contains(*want, fact) {
				have.add("%s", fact)
			}
		}
	}
}

func (w *world) members(s *service, r *region) []*node {
	return where(w.liveNodes(), func(n *node) bool { return !n.isUnselected && (s.allMembers || n.region == r) })
}

func (w *world) servicesIn(r *region) []*service {
	return where(w.services, func(s *service) bool { return s.balanced() && slices.Contains(s.regions, r) })
}

func (w *world) describeBalancers(r *region, h holdings, want, have *facts) {
	for _, s := range w.servicesIn(r) {
		found := h.balancersOf(s)
		if len(found) == 0 {
			want.add("%s has a balancer in %s", s.name, r.Name())
			continue
		}
		at, svc := r.Name()+" "+found[0].ID, w.kube.Service(s.name)
		want.add("%s can be reached in %s: true", s.name, r.Name())
		have.add("%s can be reached in %s: %t", s.name, r.Name(), h.addressOf(s) != "")
		if fact := at + " is ACTIVE, " + string(r.backend); !slices.Contains(*want, fact) {
			want.add("%s", fact)
		}
		for _, port := range svc.Spec.Ports {
			want.add("%s listens on %d", at, port.Port)
			w.wantMembers(s, r, found[0], port, want)
		}
	}
	for _, b := range h.balancers {
		at := r.Name() + " " + b.ID
		have.add("%s is %s, %s", at, b.Status, either(b.NeutronLBaaS, lbaas, backend(b.Provider)))
		for _, l := range b.Listeners {
			have.add("%s listens on %d", at, l.Port)
			if l.Pool != nil {
				for _, m := range l.Pool.Members {
					have.add("%s sends %d to %s:%d%s", at, l.Port, m.Address, m.Port, either(m.Weight == 0, drained, ""))
				}
			}
		}
		for _, p := range b.LoosePools {
			have.add("%s has the loose pool %s", at, p.Name)
		}
	}
}

const drained = ", drained"

// wantMembers takes the controller's choice among the Nodes that are not Ready, if that keeps the rules for drains.
func (w *world) wantMembers(s *service, r *region, b openstacktest.LoadBalancer, port corev1.ServicePort, want *facts) {
	var pool openstacktest.Pool
	if i := slices.IndexFunc(b.Listeners, func(l openstacktest.Listener) bool { return l.Port == int(port.Port) && l.Pool != nil }); i >= 0 {
		pool = *b.Listeners[i].Pool
	}
	members, nodes := pool.Members, w.members(s, r)
	factOf := func(n *node) string {
		return fmt.Sprintf("%s %s sends %d to %s:%d", r.Name(), b.ID, port.Port, n.address(), port.NodePort)
	}
	indexOf := func(n *node) int {
		return slices.IndexFunc(members, func(m openstacktest.Member) bool { return m.Address.String() == n.address() })
	}
	if followsEndpoints := s.local && (pool.Monitor == nil || pool.Monitor.Type != "HTTP"); followsEndpoints {
		isDue := func(n *node) bool { return slices.Contains(s.pods, n.server.Name) }
		if !slices.ContainsFunc(nodes, isDue) { // The pool stays as it was.
			isDue = func(n *node) bool { return indexOf(n) >= 0 && members[indexOf(n)].Weight > 0 }
		}
		if slices.ContainsFunc(nodes, isDue) {
			for _, n := range where(nodes, func(n *node) bool { return !isDue(n) && indexOf(n) >= 0 }) {
				want.add("%s%s", factOf(n), drained)
			}
			nodes = where(nodes, isDue)
		}
	}
	ready := len(where(nodes, func(n *node) bool { return !n.notReady }))
	anyWorks := slices.ContainsFunc(nodes, s.worksOn)
	for _, n := range nodes {
		fact, i := factOf(n), indexOf(n)
		mustBeDrained := n.server.Status == "SHUTOFF" || 2*ready >= len(nodes)
		// A Node that has been shut off may keep that taint while it is Ready only briefly.
		switch hasTaint := len(w.kube.Node(n.server.Name).Spec.Taints) > 0; {
		case (!n.notReady && !hasTaint) || !anyWorks:
			want.add("%s", fact)
		case i >= 0:
			want.add("%s%s", fact, either(members[i].Weight == 0 || (mustBeDrained && n.notReady), drained, ""))
		}
	}
}

func (w *world) describeGroups(r *region, h holdings, want, have *facts) {
	owners := map[string]string{}
	for _, s := range w.services {
		for _, g := range h.groupsOf(s) {
			owners[g.ID] = s.name
			// A group that guards a balancer's own port stays as it is when the key is turned off.
			if b := h.balancersOf(s); !w.managesGroups && len(b) > 0 && slices.Contains(h.ports[b[0].PortID].SecurityGroups, g.ID) {
				h.groups = where(h.groups, func(other openstacktest.SecurityGroup) bool { return other.ID != g.ID })
				h.lent = where(h.lent, func(rule openstacktest.SecurityGroupRule) bool { return rule.RemoteGroupID != g.ID })
			}
		}
		if addsGroup := !w.nodePortsAreOpen && r.backend != lbaas; (w.managesGroups || addsGroup) && s.balanced() && (s.allMembers || slices.Contains(s.regions, r)) {
			w.wantGroup(r, h, s, want)
		}
	}
	for _, g := range h.groups {
		at := r.Name() + " group of " + owners[g.ID]
		have.add("%s exists", at)
		var ports []int
		for _, rule := range g.Rules {
			if !rule.Egress && rule.Protocol == "tcp" && !slices.Contains(ports, rule.PortMin) {
				ports = append(ports, rule.PortMin)
				have.add("%s opens %d", at, rule.PortMin)
			}
		}
		for _, p := range h.ports {
			if slices.Contains(p.SecurityGroups, g.ID) {
				have.add("%s is on %s", at, p.FixedIPs[0])
			}
		}
	}
	for _, rule := range where(h.lent, func(rule openstacktest.SecurityGroupRule) bool { return !rule.IPv6 }) {
		have.add("%s group of %s reaches %d", r.Name(), owners[rule.RemoteGroupID], rule.PortMin)
	}
}

func (w *world) wantGroup(r *region, h holdings, s *service, want *facts) {
	at, spec := r.Name()+" group of "+s.name, w.kube.Service(s.name).Spec
	want.add("%s exists", at)
	if r.backend == lbaas {
		for _, b := range h.balancersOf(s) {
			want.add("%s is on %s", at, b.VIP)
		}
		for _, port := range spec.Ports {
			want.add("%s opens %d", at, port.Port)
			want.add("%s reaches %d", at, port.NodePort)
		}
		return
	}
	nodes := where(w.liveNodes(), func(n *node) bool { return n.region == r && !n.isUnselected })
	for _, n := range nodes {
		want.add("%s is on %s", at, n.address())
	}
	// Rules are made only for members. A Node need not be one if it is drained, or has no Pod of a Service with Local traffic.
	mayLackMembers := !slices.ContainsFunc(nodes, func(n *node) bool {
		lacksPod := s.local && !slices.Contains(s.pods, n.server.Name)
		return !n.notReady && !lacksPod && len(w.kube.Node(n.server.Name).Spec.Taints) == 0
	})
	wantOpen := func(port int32) {
		isOpen := slices.ContainsFunc(h.groupsOf(s), func(g openstacktest.SecurityGroup) bool {
			return slices.ContainsFunc(g.Rules, func(rule openstacktest.SecurityGroupRule) bool { return rule.PortMin == int(port) })
		})
		if isOpen || !mayLackMembers {
			want.add("%s opens %d", at, port)
		}
	}
	for _, port := range spec.Ports {
		wantOpen(port.NodePort)
	}
	if spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		wantOpen(spec.HealthCheckNodePort)
	}
}
