package ownership

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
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

// isClusterTag reports whether a tag names a cluster.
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

// ClusterTags returns the tags that name a cluster.
func ClusterTags(words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !isClusterTag(word) })
}

// WantedClusterTags returns those that a resource with these tags is to have. isShared says that another cluster may use it.
func (id Identity) WantedClusterTags(have []string, isShared bool) []string {
	tags := ClusterTags(have)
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
	return ReplaceTags(b.Tags, func(tag string) bool { return id.isOwnTag(tag) || isClusterTag(tag) })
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

// LabelsWithService returns the labels that a balancer has while the Service uses it.
// hasTags says that its backend has tags, and annotated are those that the Service's annotation asks for.
func (id Identity) LabelsWithService(b *lbaas.Balancer, hasTags bool, annotated WantedTags) lbaas.Labels {
	labels := lbaas.Labels{Name: b.Name, Description: id.descriptionWithoutMark(b)}
	switch {
	case id.mayTakeCustomName(b):
		labels.Name = id.custom.Name
	case id.isOwnName(b.Name) || id.hasAdoptedInTreeName(b):
		labels.Name = id.Name()
	}
	clusters := id.WantedClusterTags(wordsOf(b), id.sharesWithOtherClusters)
	if hasTags {
		tags := id.noBalancerTags()
		tags.WantedTags = WantedTags{slices.Concat(id.custom.Tags, annotated.Tags), annotated.KeepsRecorded}
		labels.Tags = tags.applyTo(slices.Concat(id.withoutOwnTags(b), []string{id.Name(), id.Mark()}, clusters))
	} else {
		ending := " " + strings.Join(append(clusters, id.Mark()), " ")
		labels.Description = Truncate(labels.Description, max(0, MaxText-len(ending))) + ending
	}
	return labels
}

// LabelsWithoutService returns the labels that a balancer has once the Service has left it.
func (id Identity) LabelsWithoutService(b *lbaas.Balancer, hasTags bool) lbaas.Labels {
	labels := lbaas.Labels{Name: b.Name, Description: id.descriptionWithoutMark(b)}
	if !hasTags {
		return labels
	}
	hasOtherUsers := len(id.OtherUsers(b.Tags)) > 0
	labels.Tags = id.noBalancerTags().applyTo(id.withoutOwnTags(b))
	labels.Tags = slices.DeleteFunc(labels.Tags, func(tag string) bool { return tag == id.forksTag })
	for _, tag := range ClusterTags(b.Tags) {
		// A user of this cluster that we do not know of puts the tag back. A tag that stayed wrongly would let a sweep take the balancer.
		isOwn := tag == clusterTagPrefix+id.cluster.ID
		if id.sharesWithinCluster || (!isOwn && hasOtherUsers) {
			labels.Tags = append(labels.Tags, tag)
		}
	}
	return labels
}

// ReplaceTags drops our tags, keeps those of others, and adds new ones. The
// result is never nil, because nil would leave the tags in OpenStack as they are.
func ReplaceTags(tags []string, isOurs func(string) bool, add ...string) []string {
	kept := slices.DeleteFunc(append([]string{}, tags...), func(tag string) bool { return tag == "" || isOurs(tag) })
	return append(kept, add...)
}

// ignoredAddressPrefix is followed by a value of loadBalancerIP that the balancer did not have when we took it over.
const ignoredAddressPrefix = "regionstack_ignored_address_"

var describedIgnoredAddress = regexp.MustCompile(` ` + ignoredAddressPrefix + `\S+`)

// IgnoresAddress reports whether a balancer's labels say that an earlier controller has ignored this value of loadBalancerIP.
func IgnoresAddress(b *lbaas.Balancer, address netip.Addr) bool {
	return slices.Contains(wordsOf(b), ignoredAddressPrefix+address.String())
}

// WithIgnoredAddress returns a copy of a balancer whose labels record an ignored address. If that is invalid, they record none.
func WithIgnoredAddress(b lbaas.Balancer, address netip.Addr, hasTags bool) *lbaas.Balancer {
	b.Tags = ReplaceTags(b.Tags, func(tag string) bool { return strings.HasPrefix(tag, ignoredAddressPrefix) })
	b.Description = describedIgnoredAddress.ReplaceAllString(b.Description, "")
	switch word := ignoredAddressPrefix + address.String(); {
	case !address.IsValid():
	case hasTags:
		b.Tags = append(b.Tags, word)
	default:
		b.Description += " " + word
	}
	return &b
}
