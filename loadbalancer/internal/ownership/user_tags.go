package ownership

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A user's tag is removed only if we have added it. To know that, the resource gets
// a record: a further tag with a short hash of each tag that we have added. It is
// written in the same request as they are. On a balancer, each Service has its own.
//
//	regionstack_tags_OWNER_HASH_HASH...
const (
	recordPrefix = "regionstack_tags_"
	// hashesPerRecord keeps a record within MaxText. More tags take more records.
	hashesPerRecord = 24
	// soleOwner stands for the Service on a listener or a pool, which is never shared.
	soleOwner = "own"
)

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:4])
}

// WantedTags are the tags that a user asks for on one resource.
type WantedTags struct {
	Tags []string
	// KeepsRecorded is true while the annotation is malformed. The tags that it had then stay.
	KeepsRecorded bool
}

// userTags are the tags that one Service wants on one resource.
type userTags struct {
	WantedTags
	// owners has the Service's part of a record's name, and then any that it had before.
	owners []string
}

// noBalancerTags takes the Service's tags off a balancer.
func (id Identity) noBalancerTags() userTags {
	return userTags{owners: []string{shortHash(id.Name()), shortHash(id.formerName)}}
}

// applyTo returns all tags that a resource is to have. The result is never nil.
func (u userTags) applyTo(have []string) []string {
	isOurs := sets.New[string]()
	isOfOtherService := sets.New[string]()
	tags := []string{}
	for _, tag := range have {
		record, isRecord := strings.CutPrefix(tag, recordPrefix)
		owner, hashes, _ := strings.Cut(record, "_")
		switch {
		case !isRecord:
			tags = append(tags, tag)
		case slices.Contains(u.owners, owner):
			isOurs.Insert(strings.Split(hashes, "_")...)
		default:
			isOfOtherService.Insert(strings.Split(hashes, "_")...)
			tags = append(tags, tag)
		}
	}

	// Octavia's database takes two tags that differ only in case for one. It refuses both together, and a change from one to the other.
	isWanted := lowerCaseSet(u.Tags)
	var record []string
	tags = slices.DeleteFunc(tags, func(tag string) bool {
		hash := shortHash(tag)
		stays := isWanted[strings.ToLower(tag)] || (u.KeepsRecorded && isOurs.Has(hash))
		if stays && (isOurs.Has(hash) || isOfOtherService.Has(hash)) {
			record = append(record, hash)
		}
		return !stays && isOurs.Has(hash) && !isOfOtherService.Has(hash)
	})

	isThere := lowerCaseSet(tags)
	for _, tag := range u.Tags {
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

// ChildTags returns all tags that a listener or a pool is to have. The result is never nil.
func ChildTags(have []string, wanted WantedTags) []string {
	return userTags{WantedTags: wanted, owners: []string{soleOwner}}.applyTo(have)
}
