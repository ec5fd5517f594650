package planner

import (
	"regexp"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// A balancer has two tags for each of its Services, the name and the mark, and one for each of
// their clusters. Where there are no tags, the cluster's tag and the mark end the description.

// wordsOf returns all that can be a mark or a cluster's tag.
func wordsOf(b *lbaas.Balancer) []string { return slices.Concat(b.Tags, strings.Fields(b.Description)) }

func valuesAfter(prefix string, words []string) (values []string) {
	for _, word := range words {
		if value, ok := strings.CutPrefix(word, prefix); ok && value != "" {
			values = append(values, value)
		}
	}
	return values
}

func isClusterTag(word string) bool { return strings.HasPrefix(word, clusterTagPrefix) }

func clusterIDs(words []string) []string { return valuesAfter(clusterTagPrefix, words) }

// serviceUIDs returns those of all marks.
func serviceUIDs(words []string) (uids []string) {
	for _, word := range words {
		if match := markPattern.FindStringSubmatch(word); match != nil {
			uids = append(uids, match[1])
		}
	}
	return uids
}

// nameTags returns the tags that name a Service.
func nameTags(tags []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !strings.HasPrefix(tag, servicePrefix) })
}

func clusterTags(words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !isClusterTag(word) })
}

// wantedClusterTags returns those that a resource with these tags is to have. isShared says that another cluster may use it.
func (id Identity) wantedClusterTags(have []string, isShared bool) []string {
	tags := clusterTags(have)
	own := clusterTagPrefix + id.cluster.ID
	switch {
	case id.cluster.ID == "":
		// The tag must not outlive the adoption, or a sweep of that cluster would take the resource.
		return slices.DeleteFunc(tags, func(tag string) bool { return !isShared && tag == id.AdoptedClusterTag() })
	case !isShared:
		return []string{own}
	case slices.Contains(tags, own):
		return tags
	}
	return append(tags, own)
}

// TagsOfOthers returns, sorted, the tags of a balancer that no step of this Service changes.
func (id Identity) TagsOfOthers(b *lbaas.Balancer) []string {
	return slices.Sorted(slices.Values(id.noBalancerTags().applyTo(id.withoutOwnTags(b))))
}

func (id Identity) withoutOwnTags(b *lbaas.Balancer) []string {
	return replaceTags(b.Tags, func(tag string) bool { return id.isOwnTag(tag) || isClusterTag(tag) })
}

// describedMark matches a mark in a description, with the cluster's tag before it.
var describedMark = regexp.MustCompile(`(?:(?:^| )` + clusterTagPrefix + `\S+)*(?:^| )(regionstack_[0-9a-f]{16}_\S+)`)

func (id Identity) descriptionWithoutMark(b *lbaas.Balancer) string {
	return describedMark.ReplaceAllStringFunc(b.Description, func(text string) string {
		if slices.ContainsFunc(strings.Fields(text), id.isOwnMark) {
			return ""
		}
		return text
	})
}

// labelsWithService returns the labels that a balancer has while the Service uses it.
func (o *Observed) labelsWithService(b *lbaas.Balancer) lbaas.Labels {
	id := o.Identity
	labels := lbaas.Labels{Name: b.Name, Description: id.descriptionWithoutMark(b)}
	switch {
	case id.mayTakeCustomName(b):
		labels.Name = id.custom.Name
	case id.isOwnName(b.Name) || id.hasAdoptedInTreeName(b):
		labels.Name = id.Name()
	}
	clusters := id.wantedClusterTags(wordsOf(b), id.sharesWithOtherClusters)
	if o.Caps.Has(Tags) {
		labels.Tags = o.balancerTags().applyTo(slices.Concat(id.withoutOwnTags(b), []string{id.Name(), id.Mark()}, clusters))
	} else {
		ending := " " + strings.Join(append(clusters, id.Mark()), " ")
		labels.Description = Truncate(labels.Description, max(0, maxText-len(ending))) + ending
	}
	return labels
}

// labelsWithoutService returns the labels that a balancer has once the Service has left it.
func (id Identity) labelsWithoutService(b *lbaas.Balancer, caps Capabilities) lbaas.Labels {
	labels := lbaas.Labels{Name: b.Name, Description: id.descriptionWithoutMark(b)}
	if !caps.Has(Tags) {
		return labels
	}
	hasOtherUsers := len(id.otherUsers(b.Tags)) > 0
	labels.Tags = id.noBalancerTags().applyTo(id.withoutOwnTags(b))
	labels.Tags = slices.DeleteFunc(labels.Tags, func(tag string) bool { return tag == id.forksTag })
	for _, tag := range clusterTags(b.Tags) {
		// A user of this cluster that we do not know of puts the tag back. A tag that stayed wrongly would let a sweep take the balancer.
		isOwn := tag == clusterTagPrefix+id.cluster.ID
		if id.sharesWithinCluster || (!isOwn && hasOtherUsers) {
			labels.Tags = append(labels.Tags, tag)
		}
	}
	return labels
}

// replaceTags drops our tags, keeps those of others, and adds new ones. The
// result is never nil, because nil would leave the tags in OpenStack as they are.
func replaceTags(tags []string, isOurs func(string) bool, add ...string) []string {
	kept := slices.DeleteFunc(append([]string{}, tags...), func(tag string) bool { return tag == "" || isOurs(tag) })
	return append(kept, add...)
}

func sameTags(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// tagExistingFloatingIP leaves the address of a shared balancer to the Service that it was allocated for, while that is there.
func (l *stepList) tagExistingFloatingIP(o *Observed, ip neutron.FloatingIP) {
	neutronHasTags := ip.Tags != nil
	isResponsible := o.isSoleUser() || o.Identity.createdFor(o.Balancer)
	switch {
	case !neutronHasTags:
	case !o.WasAllocatedForService(ip):
		// An earlier Service has left it, and the user has chosen it. So no sweep may take it any more.
		if slices.ContainsFunc(ip.Tags, isClusterTag) && !slices.Contains(ip.Tags, keepTag) {
			l.retag(neutron.FloatingIPs, ip.ID, nil, []string{keepTag})
		}
	case isResponsible || o.Settings.KeepFloatingIP:
		l.tagFloatingIP(o, ip)
	}
}

// tagFloatingIP tags an address that was allocated for the Service. A new one has its placeholder as its ID.
func (l *stepList) tagFloatingIP(o *Observed, ip neutron.FloatingIP) {
	have := clusterTags(ip.Tags)
	want := o.Identity.wantedClusterTags(ip.Tags, o.Identity.sharesWithOtherClusters)
	isKept := slices.Contains(ip.Tags, keepTag)
	if isKept {
		have = append(have, keepTag)
	}
	// The tag to keep comes first, so that a sweep never finds the cluster's tag alone.
	mayBeKeptByOthers := isKept && !o.isSoleUser()
	if mayBeKeptByOthers || (o.Settings.KeepFloatingIP && len(want) > 0) {
		want = slices.Insert(want, 0, keepTag)
	}
	l.retag(neutron.FloatingIPs, ip.ID, have, want)
}

// retag changes some tags of a resource in Neutron. A Service can do without them, so a refusal gives only a warning.
func (l *stepList) retag(collection neutron.Collection, id string, have, want []string) {
	add := func(detail string, op Op) {
		step := l.add(Update, detail, op)
		step.FollowsNodes = true
		step.WarnOnRefusal = findings.TagRefused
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
