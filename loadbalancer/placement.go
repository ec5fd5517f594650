package loadbalancer

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// entry is what a Service's annotations say about one region.
type entry struct {
	region string
	// stored says that placed-in has the entry, with neutron and id.
	stored  bool
	neutron bool
	// id is set once the balancer has served.
	id string
	// named is load-balancer-id, which may be the user's.
	named   string
	address netip.Addr
	// published says that the Service's status can only be this region's.
	published bool
}

func (e entry) served() bool { return e.id != "" || e.published }

// record notes a balancer that serves. A load-balancer-id that names another is the user's, and stays.
func (e *entry) record(id string, address netip.Addr) {
	if e.named == e.id || e.named == "" {
		e.named = id
	}
	e.stored, e.id, e.address = true, id, address
}

// placement is where a Service is, and where it asks to be.
type placement struct {
	svc *corev1.Service
	// entries has home first. It is empty until settleIn if placed-in is not set.
	entries []*entry
	// listed holds the known names in the region annotation, and listFault is for the others.
	listed    []string
	listFault error
}

// readPlacement takes the names of the regions, the default one first.
func readPlacement(svc *corev1.Service, names []string) *placement {
	p := &placement{svc: svc}
	for _, name := range split(svc.Annotations[keyRegion]) {
		if !slices.Contains(names, name) {
			p.listFault = fmt.Errorf("%s names the unknown region %q: the config has %q", keyRegion, name, names)
		} else if !slices.Contains(p.listed, name) {
			p.listed = append(p.listed, name)
		}
	}
	stored, ok := svc.Annotations[keyPlacedIn]
	if !ok {
		return p
	}
	items := split(stored)
	if len(items) == 0 {
		items = []string{""}
	}
	for _, item := range items {
		where, id, _ := strings.Cut(item, "=")
		name, neutron := strings.CutSuffix(where, "/neutron")
		e := p.entry(cmp.Or(name, names[0]))
		e.stored, e.neutron, e.id = true, neutron, id
	}
	p.readStatus()
	return p
}

// settleIn gives a Service without placed-in its home.
func (p *placement) settleIn(region string) *entry {
	p.entries = nil
	home := p.entry(region)
	p.readStatus()
	return home
}

// readStatus credits a status that no region accounts for to home: it is from before our time.
func (p *placement) readStatus() {
	ingress := p.svc.Status.LoadBalancer.Ingress
	if len(ingress) == 0 || slices.ContainsFunc(p.entries, func(e *entry) bool { return e.id != "" }) {
		return
	}
	home := p.home()
	home.published = true
	if !home.address.IsValid() {
		home.address, _ = netip.ParseAddr(ingress[0].IP)
	}
}

func (p *placement) home() *entry { return p.entries[0] }

// entry returns a region's entry, and adds one if need be. The first is home.
func (p *placement) entry(region string) *entry {
	if i := slices.IndexFunc(p.entries, func(e *entry) bool { return e.region == region }); i >= 0 {
		return p.entries[i]
	}
	read := func(key string) string {
		text := p.svc.Annotations[key+"."+region]
		if text == "" && len(p.entries) == 0 {
			text = p.svc.Annotations[key]
		}
		return strings.TrimSpace(text)
	}
	e := &entry{region: region, named: read(keyID)}
	e.address, _ = netip.ParseAddr(read(keyAddress))
	p.entries = append(p.entries, e)
	return e
}

func (p *placement) moveHome(to *entry) {
	p.remove(to)
	p.entries = slices.Insert(p.entries, 0, to)
}

func (p *placement) remove(e *entry) {
	p.entries = slices.DeleteFunc(p.entries, func(other *entry) bool { return other == e })
}

// wanted reports whether the Service asks for a balancer in a region.
func (p *placement) wanted(e *entry) bool {
	if len(p.listed) > 0 {
		return slices.Contains(p.listed, e.region)
	}
	return e == p.home() || e.id != ""
}

// leaveUnusedHome lets a Service that never came up start again in the regions it lists now.
func (p *placement) leaveUnusedHome() {
	if home := p.home(); p.listFault == nil && !p.wanted(home) && !home.served() {
		to := p.entry(p.listed[0])
		to.named, home.named = cmp.Or(to.named, home.named), ""
		p.moveHome(to)
	}
}

// jump returns an error if the region annotation swaps all serving regions for
// new ones at once, which would leave DNS no time to follow.
func (p *placement) jump() error {
	var serving []string
	for _, e := range p.entries {
		if e.served() {
			if p.wanted(e) {
				return nil
			}
			serving = append(serving, e.region)
		}
	}
	if len(serving) == 0 {
		return nil
	}
	return fmt.Errorf("moving takes two edits, so that no address is lost: set %s to %q, point clients at the new address, then set it to %q",
		keyRegion, strings.Join(slices.Concat(serving, p.listed), ","), strings.Join(p.listed, ","))
}

// annotations returns the annotations that store the placement.
func (p *placement) annotations() map[string]string {
	all := map[string]string{}
	if !slices.ContainsFunc(p.entries, func(e *entry) bool { return e.stored }) {
		return all
	}
	var items []string
	for i, e := range p.entries {
		item, suffix := e.region, "."+e.region
		if i == 0 {
			suffix = ""
		}
		if e.named != "" {
			all[keyID+suffix] = e.named
		}
		if e.address.IsValid() {
			all[keyAddress+suffix] = e.address.String()
		}
		if e.neutron {
			item += "/neutron"
		}
		if e.id != "" {
			item += "=" + e.id
		}
		if e.stored || i == 0 {
			items = append(items, item)
		}
	}
	all[keyPlacedIn] = strings.Join(items, ",")
	return all
}

// placementKeys returns those of a Service's annotations that store its
// placement. A region's ID without its address is one that the user has set.
func placementKeys(annotations map[string]string) map[string]string {
	found := map[string]string{}
	for key, text := range annotations {
		suffix, isID := strings.CutPrefix(key, keyID+".")
		_, paired := annotations[keyAddress+"."+suffix]
		if key == keyPlacedIn || key == keyID || key == keyAddress || strings.HasPrefix(key, keyAddress+".") || isID && paired {
			found[key] = text
		}
	}
	return found
}
