package simulation_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/regionstack/regionstack/openstacktest"
)

// holdings is what a region has, less what is foreign.
type holdings struct {
	balancers  []openstacktest.LoadBalancer
	addresses  []openstacktest.FloatingIP
	groups     []openstacktest.SecurityGroup
	ports      map[string]openstacktest.Port
	isRecorded map[string]bool
	// lent are our rules in the Nodes' own groups, as Neutron-LBaaS needs them.
	lent []openstacktest.SecurityGroupRule
}

// survey fails if something foreign has changed.
func (w *world) survey(r *region) (h holdings) {
	h.isRecorded = w.hasBeenRecorded
	groups := r.SecurityGroups()
	for i, g := range groups {
		if g.Name == "default" && r.backend == lbaas {
			lent := func(rule openstacktest.SecurityGroupRule) bool {
				_, theirs := r.foreign.groups[rule.RemoteGroupID]
				return rule.RemoteGroupID != "" && !theirs
			}
			h.lent, groups[i].Rules = where(g.Rules, lent), slices.DeleteFunc(g.Rules, lent)
		}
	}
	h.balancers = ours(w, r.LoadBalancers(), r.foreign.balancers, balancerID)
	h.addresses = ours(w, r.FloatingIPs(), r.foreign.addresses, addressID)
	h.groups = ours(w, groups, r.foreign.groups, groupID)
	h.ports = byID(ours(w, r.Ports(), r.foreign.ports, portID), portID)
	return w.withoutNeighbour(r, h)
}

func ours[T any](w *world, all []T, foreign map[string]T, id func(T) string) []T {
	now := byID(all, id)
	for key, was := range foreign {
		if !reflect.DeepEqual(was, now[key]) {
			w.fail("foreign resource touched", fmt.Sprintf("%T %+v is now %+v", was, was, now[key]))
		}
	}
	return slices.DeleteFunc(all, func(one T) bool {
		_, theirs := foreign[id(one)]
		return theirs
	})
}

func (h holdings) balancersOf(s *service) []openstacktest.LoadBalancer {
	return where(h.balancers, func(b openstacktest.LoadBalancer) bool { return s.marks(b) && b.Status != "PENDING_DELETE" })
}

func (h holdings) groupsOf(s *service) []openstacktest.SecurityGroup {
	return where(h.groups, func(g openstacktest.SecurityGroup) bool { return strings.Contains(g.Name, string(s.uid)) })
}

func (h holdings) addressesOn(portID string) []openstacktest.FloatingIP {
	return where(h.addresses, func(ip openstacktest.FloatingIP) bool { return ip.PortID == portID })
}

// addressOf returns where clients reach the Service in the way that it asks for, or nothing.
func (h holdings) addressOf(s *service) string {
	// Of twins, the one that has served comes first.
	balancers := h.balancersOf(s)
	for _, b := range slices.Concat(where(balancers, func(b openstacktest.LoadBalancer) bool { return h.isRecorded[b.ID] }), balancers) {
		if floating := h.addressesOn(b.PortID); s.internal && len(floating) == 0 {
			return b.VIP.String()
		} else if !s.internal && len(floating) > 0 {
			return floating[0].Address.String()
		}
	}
	return ""
}

// checkPromises checks what must hold at every moment. It also forgets what has gone.
func (w *world) checkPromises() {
	w.nodes = where(w.nodes, w.checkNode)
	if region := w.falseAlarm.Load(); region != nil {
		w.fail("a region that serves was called silent", *region)
	}
	w.noteRecordedBalancers()
	for _, r := range w.regions {
		h := w.survey(r)
		for _, n := range where(w.liveNodes(), func(n *node) bool { return n.region == r }) {
			has := h.ports[n.server.Ports[0].ID].SecurityGroups
			if slices.ContainsFunc(r.foreign.nodeGroups, func(id string) bool { return !slices.Contains(has, id) }) {
				w.fail("foreign resource touched", fmt.Sprintf("%v has lost a security group", n))
			}
		}
		// No step asks for another public address, so each is made on its port, and stays there.
		for _, ip := range h.addresses {
			if ip.PortID == "" || len(h.addressesOn(ip.PortID)) > 1 {
				w.fail("duplicate", fmt.Sprintf("floating IP %s of %s is spare", ip.Address, r.Name()))
			}
		}
		for _, s := range w.services {
			w.checkDuplicates(s, r, h)
			w.checkReleases(s, r)
			w.checkAddress(s, r, h)
			w.checkPools(s, r, h)
		}
	}
	for _, s := range w.services {
		w.checkStatus(s)
	}
	w.services = where(w.services, func(s *service) bool { return !s.deleted || w.kube.Service(s.name) != nil })
	// Both logs would only grow.
	w.kube.Client.ClearActions()
	w.cloud.ResetRequests()
}

// checkDuplicates allows a second balancer or group only if it was planned while two leaders ran, or made by a late commit.
func (w *world) checkDuplicates(s *service, r *region, h holdings) {
	balancers := len(h.balancersOf(s))
	// When manage-security-groups is turned on, a group of the plain name replaces the one that nobody had asked for.
	auto := len(where(h.groupsOf(s), func(g openstacktest.SecurityGroup) bool { return strings.HasPrefix(g.Name, "lb-sg-auto-") }))
	groups := max(auto, len(h.groupsOf(s))-auto)
	count := max(balancers, groups)
	const longestPass = time.Minute
	if count > max(1, s.twins[r]) && time.Since(w.overlapEnds) > longestPass && !w.hasLateCommits.Load() {
		w.fail("duplicate", fmt.Sprintf("%s has %d balancers and %d groups in %s", s.name, balancers, groups, r.Name()))
	}
	s.twins[r] = count
}

func (w *world) checkNode(n *node) (exists bool) {
	object := w.kube.Node(n.server.Name)
	switch {
	case object == nil && !n.deleted:
		w.fail("live Node removed", n.String())
	case object != nil && object.Spec.ProviderID != "" && !strings.HasSuffix(object.Spec.ProviderID, n.server.ID):
		w.fail("wrong server", fmt.Sprintf("%v has the provider ID %s", n, object.Spec.ProviderID))
	}
	return object != nil
}

func (w *world) checkAddress(s *service, r *region, h holdings) {
	if !s.balanced() || !slices.Contains(s.regions, r) {
		return
	}
	address, published := h.addressOf(s), w.kube.Addresses(s.name)
	switch held := s.held[r]; {
	case held == "":
		// Until the controller has seen the last edition, it may rightly act on an earlier one.
		if slices.Contains(published, address) && w.leadersHaveSeen(s) {
			s.held[r] = address
		}
	case held != address:
		w.fail("address lost", fmt.Sprintf("%s had %s in %s, and has %q", s.name, held, r.Name(), address))
	case s.slip != "" && !slices.ContainsFunc(h.balancersOf(s), hasMembers):
		// An error has stopped a change of ports. The old ones are closed and the new ones not added, so the region may be withdrawn.
		delete(s.shown, r)
	case slices.Contains(published, held):
		if !s.mayWithdraw(r) && w.leadersHaveSeen(s) {
			s.shown[r] = true
		}
	case s.shown[r]:
		w.fail("address lost", fmt.Sprintf("the status of %s no longer has %s of %s", s.name, held, r.Name()))
	}
}

func hasMembers(b openstacktest.LoadBalancer) bool {
	return slices.ContainsFunc(b.Listeners, func(l openstacktest.Listener) bool { return l.Pool != nil && len(l.Pool.Members) > 0 })
}

// checkReleases fails if a floating IP has gone, although no edit has given up the Service's address in that region.
func (w *world) checkReleases(s *service, r *region) {
	held := s.held[r]
	exists := slices.ContainsFunc(r.FloatingIPs(), func(ip openstacktest.FloatingIP) bool { return ip.Address.String() == held })
	if held != "" && !s.internal && !exists {
		w.fail("address released", fmt.Sprintf("%s had %s in %s", s.name, held, r.Name()))
	}
}

func (w *world) noteRecordedBalancers() {
	for _, s := range w.services {
		if svc := w.kube.Service(s.name); svc != nil {
			for item := range strings.SplitSeq(svc.Annotations[keyPlacedIn], ",") {
				_, id, _ := strings.Cut(item, "=")
				w.hasBeenRecorded[id] = true
			}
		}
	}
}
