// Package placement decides which regions a Service is in, when it may leave
// one, and which addresses its status shows. It does no I/O.
//
// The user lists regions in the annotation "region". The controller records in
// "placed-in" where something of the Service may exist. The first region there
// is the Service's home, where annotations without a suffix hold.
package placement

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Entry is what a Service's annotations say about one region.
type Entry struct {
	Region string
	// Stored is true if placed-in has the region. Nothing is written to a region before that.
	Stored bool
	// Neutron is true if the balancer is on Neutron-LBaaS.
	Neutron bool
	// ServedID is the balancer in placed-in. It gets there when its address is ready for the status, and stays through any outage.
	ServedID string
	// AnnotatedID is the value of load-balancer-id. It differs from ServedID if the user has set it.
	AnnotatedID string
	// Address is the value of load-balancer-address.
	Address netip.Addr
	// InheritsStatus is true if the Service has a status that placed-in does not
	// explain, as after another controller. Such a status is taken to be the home region's.
	InheritsStatus bool

	// isInStatus is the result of hasServedIn.
	isInStatus bool
}

// HasServed reports whether clients may know an address of the Service in this region.
func (e Entry) HasServed() bool { return e.ServedID != "" || e.InheritsStatus }

// Placement is where a Service is, and where it asks to be. Make one with [Read].
type Placement struct {
	// entries has the home region first. It is empty while the home region is not known.
	entries []*Entry
	// listed holds the regions in the annotation "region" that the config has.
	listed []string
	// listsUnknown is true if that annotation also has a name that the config lacks.
	listsUnknown bool
	// configured holds the names of the config's regions, the default one first.
	configured []string
	// recalled holds the entries in the conditions of a Service that lacks placed-in.
	recalled []Entry
}

// Read returns a Service's placement, and adds what is wrong with it to found.
// configured names the config's regions, the default one first. If the Service
// lacks placed-in, FindHome must be called before most other methods.
func Read(svc *corev1.Service, configured []string, found *findings.Findings) *Placement {
	p := &Placement{configured: configured}
	for _, name := range settings.SplitList(svc.Annotations[settings.KeyRegion]) {
		if !slices.Contains(configured, name) {
			p.listsUnknown = true
			found.Fail("%s names the unknown region %q: the config has %q", settings.KeyRegion, name, configured)
		} else if !slices.Contains(p.listed, name) {
			p.listed = append(p.listed, name)
		}
	}
	placedIn, isPlaced := svc.Annotations[settings.KeyPlacedIn]
	recalled := recall(svc)
	if !isPlaced {
		p.recalled = recalled
		return p
	}
	items := settings.SplitList(placedIn)
	if len(items) == 0 {
		items = []string{""} // A lone region without a name.
	}
	for _, item := range items {
		where, id, _ := strings.Cut(item, "=")
		name, neutron := strings.CutSuffix(where, neutronSuffix)
		e := p.add(cmp.Or(name, configured[0]), svc)
		e.Stored = true
		e.Neutron = neutron
		e.ServedID = id
		// A patch that crosses a wipe puts back only the annotations that it changes.
		if i := slices.IndexFunc(recalled, func(other Entry) bool { return other.Region == e.Region }); i >= 0 {
			e.fillIn(recalled[i])
		}
	}
	p.finishReading(svc)
	return p
}

// Served returns the placement of a Service whose one balancer has been published.
func Served(region string, neutron bool, balancerID string, address netip.Addr) *Placement {
	served := &Entry{Region: region, Stored: true, Neutron: neutron, ServedID: balancerID, AnnotatedID: balancerID, Address: address}
	return &Placement{entries: []*Entry{served}, configured: []string{region}}
}

func (p *Placement) finishReading(svc *corev1.Service) {
	if !slices.ContainsFunc(p.entries, func(e *Entry) bool { return e.ServedID != "" }) {
		p.entries[0].inheritStatus(svc)
	}
	p.addListed(svc)
}

func (e *Entry) inheritStatus(svc *corev1.Service) {
	ingress := svc.Status.LoadBalancer.Ingress
	e.InheritsStatus = len(ingress) > 0
	if e.InheritsStatus && !e.Address.IsValid() {
		e.Address, _ = netip.ParseAddr(ingress[0].IP)
	}
}

// addListed gives each listed region an entry, once the home region is known.
func (p *Placement) addListed(svc *corev1.Service) {
	// A Service that never came up in its home region may simply start again in the regions that it lists now.
	home := p.entries[0]
	if !p.listsUnknown && !p.Wants(home.Region) && !home.HasServed() {
		newHome := p.add(p.listed[0], svc)
		newHome.AnnotatedID = cmp.Or(newHome.AnnotatedID, home.AnnotatedID)
		home.AnnotatedID = ""
		p.MoveHome(newHome.Region)
	}
	for _, name := range p.listed {
		p.add(name, svc)
	}
}

// ListServedRegions has the Service ask for each region in which it has served too. It returns those that this adds.
func (p *Placement) ListServedRegions() (added []string) {
	for _, e := range p.entries {
		if p.ListsRegions() && e.HasServed() && !slices.Contains(p.listed, e.Region) && slices.Contains(p.configured, e.Region) {
			added = append(added, e.Region)
		}
	}
	p.listed = append(p.listed, added...)
	return added
}

// Add gives a region an entry, unless it has one. Security groups can be needed in a region without a balancer.
func (p *Placement) Add(region string, svc *corev1.Service) { p.add(region, svc) }

func (p *Placement) add(region string, svc *corev1.Service) *Entry {
	if e := p.find(region); e != nil {
		return e
	}
	e := readEntry(svc, region, len(p.entries) == 0)
	p.entries = append(p.entries, &e)
	return &e
}

func (p *Placement) find(region string) *Entry {
	if i := slices.IndexFunc(p.entries, func(e *Entry) bool { return e.Region == region }); i >= 0 {
		return p.entries[i]
	}
	return nil
}

// Has reports whether a region has an entry.
func (p *Placement) Has(region string) bool { return p.find(region) != nil }

// Entry returns a region's entry. It is empty for a region that is not among Regions, such as one that is only searched.
func (p *Placement) Entry(region string) Entry {
	if e := p.find(region); e != nil {
		return *e
	}
	return Entry{Region: region}
}

// Home returns the name of the home region.
func (p *Placement) Home() string { return p.entries[0].Region }

// Regions returns the regions that have an entry: the home region, and then the others by name.
func (p *Placement) Regions() (names []string) {
	for _, e := range p.entries {
		names = append(names, e.Region)
	}
	if len(names) > 1 {
		slices.Sort(names[1:])
	}
	return names
}

// RegionsByPreference returns Regions in the order of the annotation "region". Those that it omits come last.
func (p *Placement) RegionsByPreference() []string {
	omitted := slices.DeleteFunc(p.Regions(), func(name string) bool { return slices.Contains(p.listed, name) })
	return slices.Concat(p.listed, omitted)
}

// ListsRegions reports whether the annotation "region" names a region of the config.
func (p *Placement) ListsRegions() bool { return len(p.listed) > 0 }

// Wants reports whether the Service asks for a balancer in one of Regions. A
// Service that lists no region stays wherever it has one.
func (p *Placement) Wants(region string) bool {
	if p.ListsRegions() {
		return slices.Contains(p.listed, region)
	}
	return region == p.Home() || p.find(region).ServedID != ""
}

// CheckTwoStepMove returns an error if one edit has swapped all regions that have
// served for new ones. That would leave DNS no time to follow.
func (p *Placement) CheckTwoStepMove() error {
	var haveServed []string
	for _, e := range p.entries {
		if e.HasServed() {
			haveServed = append(haveServed, e.Region)
		}
	}
	if len(haveServed) == 0 || slices.ContainsFunc(haveServed, p.Wants) {
		return nil
	}
	return fmt.Errorf("moving takes two edits, so that no address is lost: set %s to %q, point clients at the new address, then set it to %q",
		settings.KeyRegion, strings.Join(slices.Concat(haveServed, p.listed), ","), strings.Join(p.listed, ","))
}

// RecordRegion puts a region in placed-in. neutron says which backend its balancer is on.
func (p *Placement) RecordRegion(region string, neutron bool) {
	e := p.find(region)
	e.Stored = true
	e.Neutron = neutron
}

// RecordBalancer notes the balancer whose address goes into the status for a region.
func (p *Placement) RecordBalancer(region string, neutron bool, id string, address netip.Addr) {
	p.RecordRegion(region, neutron)
	e := p.find(region)
	setByUser := e.AnnotatedID != "" && e.AnnotatedID != e.ServedID
	if !setByUser {
		e.AnnotatedID = id
	}
	e.ServedID = id
	e.Address = address
	e.InheritsStatus = false
	e.isInStatus = true
}

// ForgetBalancer notes that a region has no balancer and no floating IP of the
// Service any more. The region stays in placed-in, since it may have a security group.
func (p *Placement) ForgetBalancer(region string) {
	e := p.find(region)
	*e = Entry{Region: region, Stored: e.Stored, Neutron: e.Neutron}
}

// MoveHome makes one of Regions the home region.
func (p *Placement) MoveHome(region string) {
	e := p.find(region)
	p.entries = slices.DeleteFunc(p.entries, func(other *Entry) bool { return other == e })
	p.entries = slices.Insert(p.entries, 0, e)
}

// Remove takes out a region that the Service does not want, and that holds nothing of it.
func (p *Placement) Remove(region string) {
	if region == p.Home() {
		p.MoveHome(p.listed[0])
	}
	p.entries = slices.DeleteFunc(p.entries, func(e *Entry) bool { return e.Region == region })
}
