package placement

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// `kubectl replace` wipes a Service's annotations, and leaves its status. So the message of each
// region's condition starts with a copy of the region's entry. Later releases read it, so its forms cannot change:
//
//	[Neutron-LBaaS ]load balancer ID at ADDRESS[ (home)]    a balancer that has served
//	the new [Neutron-LBaaS ]load balancer[ (home)]          placed-in has only the region
//	the region[ (home)]                                     nothing was written there
//
// The message can end with two more records:
//
//	; it left the status at TIME                            in a region that the Service no longer lists
//	; the security group is also in REGION,REGION           in the home region, for regions without a condition

const (
	neutronWord = "Neutron-LBaaS "
	homeWord    = " (home)"
)

var describedEntry = regexp.MustCompile(`^(?:the region|(the new )?(` + neutronWord + `)?load balancer(?: (\S+) at (\S+))?)( \(home\))? `)

// Describe returns the start of a message about a region. It names no balancer that may be another Service's.
func (p *Placement) Describe(region string) string {
	e := p.find(region)
	backend := ""
	if e.Neutron {
		backend = neutronWord
	}
	text := "the region"
	switch {
	case e.ServedID != "" && e.Address.IsValid() && !e.MayBeCopied():
		text = fmt.Sprintf("%sload balancer %s at %s", backend, e.ServedID, e.Address)
	case e.Stored:
		text = "the new " + backend + "load balancer"
	}
	if region == p.Home() && len(p.configured) > 1 {
		text += homeWord
	}
	return text
}

const (
	withdrawalWords = "; it left the status at "
	groupWords      = "; the security group is also in "
)

// DescribeWithdrawal returns the record of when a region's address has left the status.
func DescribeWithdrawal(at time.Time) string { return withdrawalWords + at.UTC().Format(time.RFC3339) }

// WithdrawnAt returns the time that a region's condition records, or zero.
func WithdrawnAt(svc *corev1.Service, region string) (at time.Time) {
	if c := conditions.Find(svc, conditions.ReadyIn(region)); c != nil {
		at, _ = time.Parse(time.RFC3339, recordIn(c.Message, withdrawalWords)) // Without a record, this gives zero.
	}
	return at
}

// DescribeGroupRegions returns the record of the regions in which the Service has only a security group. It is empty for none.
func DescribeGroupRegions(regions []string) string {
	if len(regions) == 0 {
		return ""
	}
	return groupWords + strings.Join(regions, ",")
}

func recordIn(message, words string) string {
	_, rest, _ := strings.Cut(message, words)
	record, _, _ := strings.Cut(rest, ";")
	return record
}

// parseEntry reads the start of a message. The entry is not stored if the message has another form.
func parseEntry(region, message string) (_ Entry, isHome bool) {
	match := describedEntry.FindStringSubmatch(message)
	if match == nil {
		return Entry{Region: region}, false
	}
	isNew := match[1] != ""
	e := Entry{Region: region, Stored: isNew || match[3] != "", Neutron: match[2] != "", ServedID: match[3]}
	e.Address, _ = netip.ParseAddr(match[4])
	return e, match[5] != ""
}

// recall returns the entries that a Service's conditions describe, the home region's first. It returns none unless one is stored.
func recall(svc *corev1.Service) (entries []Entry) {
	for _, c := range conditions.Ours(svc) {
		region, isOfRegion := strings.CutPrefix(c.Type, conditions.ReadyIn(""))
		switch e, isHome := parseEntry(region, c.Message); {
		case isOfRegion && isHome:
			entries = slices.Insert(entries, 0, e)
			for _, name := range settings.SplitList(recordIn(c.Message, groupWords)) {
				entries = append(entries, Entry{Region: name, Stored: true})
			}
		case isOfRegion && e.Stored:
			entries = append(entries, e)
		}
	}
	if !slices.ContainsFunc(entries, func(e Entry) bool { return e.Stored }) {
		return nil
	}
	return entries
}

// recallOnlyRegion is for a config with one region, which has no condition of its own. It reports whether placed-in had that region.
func recallOnlyRegion(svc *corev1.Service) (wasStored, neutron bool) {
	if c := conditions.Find(svc, conditions.Ready); c != nil {
		for sentence := range strings.SplitSeq(c.Message, ". ") {
			if e, _ := parseEntry("", sentence); e.Stored {
				return true, e.Neutron
			}
		}
	}
	return false, false
}

// WasWiped reports whether the Service lacks placed-in, and its conditions show that it had one.
func (p *Placement) WasWiped() bool { return len(p.recalled) > 0 }

// unrecalledRegions returns the configured regions of which the conditions say nothing.
func (p *Placement) unrecalledRegions() []string {
	return slices.DeleteFunc(slices.Clone(p.configured), func(region string) bool {
		return slices.ContainsFunc(p.recalled, func(e Entry) bool { return e.Region == region && e.Stored })
	})
}

// restore puts back the entries of a Service that was wiped, and adds the regions in which a search has found something.
// A search that has failed adds none: a region gets its condition as soon as the Service asks for a balancer there.
func (p *Placement) restore(svc *corev1.Service, results map[string]SearchResult) {
	for _, recalled := range p.recalled {
		e := p.add(recalled.Region, svc)
		e.Stored = recalled.Stored
		e.Neutron = recalled.Neutron
		e.ServedID = recalled.ServedID
		e.fillIn(recalled)
	}
	for _, region := range p.unrecalledRegions() {
		if result := results[region]; result.BalancerID != "" || result.HasGroup {
			e := p.add(region, svc)
			e.Stored = true
			e.Neutron = result.Neutron
		}
	}
	p.finishReading(svc)
}

// fillIn takes what the annotations lack from the entry in a condition, if that is for the same balancer.
func (e *Entry) fillIn(recalled Entry) {
	if e.ServedID == "" || e.ServedID != recalled.ServedID || e.Address.IsValid() {
		return
	}
	e.Address = recalled.Address
	e.AnnotatedID = cmp.Or(e.AnnotatedID, e.ServedID)
}

// hasServedIn reports whether the Service's status shows that it has had a balancer in a region.
// Annotations cannot show that, since they are copied with a manifest.
func hasServedIn(svc *corev1.Service, region string) bool {
	c := conditions.Find(svc, conditions.ReadyIn(region))
	hasAddress := len(svc.Status.LoadBalancer.Ingress) > 0
	if c == nil {
		return hasAddress
	}
	described, _ := parseEntry(region, c.Message)
	return described.ServedID != "" || (hasAddress && c.Reason != string(health.NoBalancer))
}

// MayBeCopied reports whether the entry has what only the controller writes, and the status does not bear it out.
func (e Entry) MayBeCopied() bool { return (e.Address.IsValid() || e.ServedID != "") && !e.isInStatus }
