package planner

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// A user's tag is removed only if we have added it. To know that, the resource gets
// a record: a further tag with a short hash of each tag that we have added. It is
// written in the same request as they are. On a balancer, each Service has its own.
//
//	regionstack_tags_OWNER_HASH_HASH...
const (
	recordPrefix = "regionstack_tags_"
	// hashesPerRecord keeps a record within maxText. More tags take more records.
	hashesPerRecord = 24
	// soleOwner stands for the Service on a listener or a pool, which is never shared.
	soleOwner = "own"
)

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:4])
}

// userTags are the tags that one Service wants on one resource.
type userTags struct {
	wanted []string
	// keepsRecorded is true while the annotation is malformed. The tags that it had then stay.
	keepsRecorded bool
	// owners has the Service's part of a record's name, and then any that it had before.
	owners []string
}

func childTags(s settings.Settings, key string, wanted []string) userTags {
	return userTags{wanted: wanted, keepsRecorded: s.IsMalformed(key), owners: []string{soleOwner}}
}

// noBalancerTags takes the Service's tags off a balancer.
func (id Identity) noBalancerTags() userTags {
	return userTags{owners: []string{shortHash(id.Name()), shortHash(id.formerName)}}
}

func (o *Observed) balancerTags() userTags {
	tags := o.Identity.noBalancerTags()
	tags.wanted = slices.Concat(o.Identity.custom.Tags, o.Settings.BalancerTags)
	tags.keepsRecorded = o.Settings.IsMalformed(settings.KeyBalancerTags)
	return tags
}

// applyTo returns all tags that a resource is to have. The result is never nil.
func (u userTags) applyTo(have []string) []string {
	isOurs := map[string]bool{}
	isOfOtherService := map[string]bool{}
	tags := []string{}
	for _, tag := range have {
		record, isRecord := strings.CutPrefix(tag, recordPrefix)
		owner, hashes, _ := strings.Cut(record, "_")
		switch {
		case !isRecord:
			tags = append(tags, tag)
		case slices.Contains(u.owners, owner):
			maps.Copy(isOurs, setOf(strings.Split(hashes, "_")))
		default:
			maps.Copy(isOfOtherService, setOf(strings.Split(hashes, "_")))
			tags = append(tags, tag)
		}
	}

	// Octavia's database takes two tags that differ only in case for one. It refuses both together, and a change from one to the other.
	isWanted := lowerCaseSet(u.wanted)
	var record []string
	tags = slices.DeleteFunc(tags, func(tag string) bool {
		hash := shortHash(tag)
		stays := isWanted[strings.ToLower(tag)] || (u.keepsRecorded && isOurs[hash])
		if stays && (isOurs[hash] || isOfOtherService[hash]) {
			record = append(record, hash)
		}
		return !stays && isOurs[hash] && !isOfOtherService[hash]
	})

	isThere := lowerCaseSet(tags)
	for _, tag := range u.wanted {
		if !isThere[strings.ToLower(tag)] {
			isThere[strings.ToLower(tag)] = true
			tags = append(tags, tag)
			record = append(record, shortHash(tag))
		}
	}
	slices.Sort(record)
	for hashes := range slices.Chunk(record, hashesPerRecord) {
		tags = append(tags, recordPrefix+u.owners[0]+"_"+strings.Join(hashes, "_"))
	}
	return tags
}

func lowerCaseSet(tags []string) map[string]bool {
	set := make(map[string]bool, len(tags))
	for _, tag := range tags {
		set[strings.ToLower(tag)] = true
	}
	return set
}

// warnOfLackingTags gives no error on Neutron-LBaaS either, since earlier releases ignored these annotations there.
func warnOfLackingTags(o *Observed, found *findings.Findings) {
	s := o.Settings
	if asked := slices.Concat(o.Identity.custom.Tags, s.BalancerTags, s.ListenerTags, s.PoolTags); len(asked) > 0 && !o.Caps.Has(Tags) {
		found.Warn(findings.SettingIgnored, "%v", o.Caps.Require(Tags.askedAs(fmt.Sprintf("the tags %q", asked), "")))
	}
}
