package config

import (
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/spelling"
)

const internalLB = "internal-lb"

// guards are the keys of [LoadBalancer] that limit exposure. If one is ignored, a
// Service gets a public address, an address on another network, or no TLS.
var guards = []string{
	internalLB, "enabled", "default-tls-container-ref",
	"subnet-id", "network-id", "floating-subnet", "floating-subnet-id", "floating-subnet-tags",
}

// balancerKeyNames are the names of all keys of [LoadBalancer].
var balancerKeyNames = func() []string {
	sec, _ := new(draft).schema().section(secLoadBalancer)
	return sec.keyNames()
}()

// guardMeant returns the guard that an unknown key was probably meant to be, or "".
// With mayBeExtra the key may be a vendor's own, so it must be a closer match.
func guardMeant(s statement, known schema, mayBeExtra bool) string {
	name := strings.ToLower(s.key)
	meant := spelling.Nearest(name, balancerKeyNames)
	isAnotherWord := len(name) > len(meant)+2 || len(name) < len(meant)-2
	switch {
	case !slices.Contains(guards, meant):
		isLongForm := strings.HasPrefix(name, "internal") && !known.claims(name) && !mayBeExtra
		if isLongForm && known.isForBalancers(s.section) {
			return internalLB
		}
		return ""
	case mayBeExtra && isAnotherWord:
		return ""
	case meant == internalLB, known.isForBalancers(s.section):
		return meant
	}
	return "" // The other guards have names that another section may well use.
}

// isForBalancers reports whether a section is [LoadBalancer] or a class, or a slip for one of them.
func (s schema) isForBalancers(section string) bool {
	meant := spelling.Nearest(section, s.sectionNames())
	return meant == secLoadBalancer || meant == secClass
}
