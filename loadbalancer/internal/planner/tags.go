package planner

import (
	"fmt"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// labelsWithService returns the labels that a balancer has while the Service uses it.
func (o *Observed) labelsWithService(b *lbaas.Balancer) lbaas.Labels {
	if o.Identity.CreatedFor(b) {
		b = ownership.WithIgnoredAddress(*b, o.Floating.Ignored, o.Caps.Has(Tags))
	}
	return o.Identity.LabelsWithService(b, o.Caps.Has(Tags), wantedTags(o.Settings, settings.KeyBalancerTags, o.Settings.BalancerTags))
}

func wantedTags(s settings.Settings, key string, tags []string) ownership.WantedTags {
	return ownership.WantedTags{Tags: tags, KeepsRecorded: s.IsMalformed(key)}
}

// tagExistingFloatingIP corrects the tags of the balancer's address. If the balancer is shared, that is the job of the Service
// that created it. The other Services only add the tag to keep it, and correct its cluster tags once no other cluster uses it.
func (l *stepList) tagExistingFloatingIP(o *Observed, ip neutron.FloatingIP) {
	neutronHasTags, clusterTags := ip.Tags != nil, ownership.ClusterTags(ip.Tags)
	isResponsible := o.isSoleUser() || o.Identity.CreatedFor(o.Balancer)
	switch {
	case !neutronHasTags:
	case !o.WasAllocatedForService(ip):
		// An earlier Service has left it, and the user has chosen it. So no sweep may take it any more.
		if len(clusterTags) > 0 && !slices.Contains(ip.Tags, ownership.KeepTag) {
			l.retag(neutron.FloatingIPs, ip.ID, nil, []string{ownership.KeepTag})
		}
	case isResponsible || o.Settings.KeepsFloatingIP(ip.Address):
		l.tagFloatingIP(o, ip)
	case len(clusterTags) > 0 && !o.Identity.SharesWithOtherClusters():
		// The last Service that is restored is the first to see that the old cluster no longer uses the address.
		l.retag(neutron.FloatingIPs, ip.ID, clusterTags, o.Identity.WantedClusterTags(ip.Tags, false))
	}
}

// tagFloatingIP tags an address that was allocated for the Service. A new one has its placeholder as its ID.
func (l *stepList) tagFloatingIP(o *Observed, ip neutron.FloatingIP) {
	have := ownership.ClusterTags(ip.Tags)
	want := o.Identity.WantedClusterTags(ip.Tags, o.Identity.SharesWithOtherClusters())
	isKept := slices.Contains(ip.Tags, ownership.KeepTag)
	if isKept {
		have = append(have, ownership.KeepTag)
	}
	// The tag to keep comes first, so that a sweep never finds the cluster's tag alone.
	mayBeKeptByOthers := isKept && !o.isSoleUser()
	if mayBeKeptByOthers || (o.Settings.KeepsFloatingIP(ip.Address) && len(want) > 0) {
		want = slices.Insert(want, 0, ownership.KeepTag)
	}
	l.retag(neutron.FloatingIPs, ip.ID, have, want)
}

// retag changes some tags of a resource in Neutron. A Service can do without them, so a refusal gives only a warning.
func (l *stepList) retag(collection neutron.Collection, id string, have, want []string) {
	add := func(detail string, op Op) {
		l.add(Update, detail, op).WarnOnRefusal = findings.TagRefused
	}
	for _, tag := range want {
		if !slices.Contains(have, tag) {
			add(tag+": added to "+id, AddTag{collection, id, tag})
		}
	}
	for _, tag := range have {
		if !slices.Contains(want, tag) {
			add(tag+": removed from "+id, RemoveTag{collection, id, tag})
		}
	}
}

func sameTags(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// warnOfLackingTags gives no error, since a Service works without its tags.
func warnOfLackingTags(o *Observed, found *findings.Findings) {
	s := o.Settings
	if asked := slices.Concat(o.Identity.CustomTags(), s.BalancerTags, s.ListenerTags, s.PoolTags); len(asked) > 0 && !o.Caps.Has(Tags) {
		found.Warn(findings.SettingIgnored, "%v", o.Caps.Require(Tags.askedAs(fmt.Sprintf("the tags %q", asked), "")))
	}
}
