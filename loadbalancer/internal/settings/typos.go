package settings

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/spelling"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// typo is an annotation that nothing reads, because its name or its region is misspelt.
type typo struct {
	// intendedKey is the key that the user most likely meant.
	intendedKey string
	// forOneRegion is true if the annotation has a region as its suffix.
	forOneRegion bool
}

// findTypos reports every annotation that is meant for us and that nothing
// reads. It returns those that are clearly a misspelling of a known key.
func findTypos(annotations map[string]string, regionNames []string, found *findings.Findings) (typos []typo) {
	known := table(&Settings{})
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		domain, name := path.Split(key)
		name, region, hasSuffix := strings.Cut(name, ".")

		i := slices.IndexFunc(known, func(a annotation) bool { return a.key == domain+name })
		if i < 0 {
			if intended, isClear := judgeUnknownKey(key, name, known, found); isClear {
				typos = append(typos, typo{intended, hasSuffix})
			}
			continue
		}

		switch a := known[i]; {
		case !hasSuffix, weWrote(a, region, annotations):
		case a.is(wholeService):
			found.Fail("%s has no form for one region: use %s", key, a.key)
		case !slices.Contains(regionNames, region):
			found.Fail("%s names the unknown region %q: the config has %q", key, region, regionNames)
			typos = append(typos, typo{a.key, true})
		}
	}
	return typos
}

// judgeUnknownKey warns of a key that may be meant for us. isClear is true if it counts as a
// malformed value of the intended key.
func judgeUnknownKey(key, name string, known []annotation, found *findings.Findings) (intended string, isClear bool) {
	intended = nearestKey(name, known)
	isForUs := intended != "" && isMeantForUs(key, intended)
	isClear = isForUs && isClearTypo(key, intended)

	switch {
	case isForUs:
		found.Warn(findings.AnnotationInvalid, "%s is unknown, and is ignored: did you mean %s?", key, intended)
	case strings.HasPrefix(key, Prefix):
		found.Warn(findings.AnnotationInvalid, "%s is unknown, and is ignored: correct or remove it", key)
	}
	return intended, isClear
}

// nearestKey returns the key of the annotation whose name is most like this one, or "".
func nearestKey(name string, known []annotation) string {
	names := make([]string, len(known))
	for i, a := range known {
		names[i] = path.Base(a.key)
	}
	if i := slices.Index(names, spelling.Nearest(name, names)); i >= 0 {
		return known[i].key
	}
	return ""
}

// weWrote reports whether the controller wrote an annotation with this suffix.
// Users set load-balancer-id too, but only we put an address beside it.
func weWrote(a annotation, region string, annotations map[string]string) bool {
	if a.key == KeyID {
		_, hasAddress := annotations[KeyAddress+"."+region]
		return hasAddress
	}
	return a.is(writtenByUs)
}

// isMeantForUs tells our users' typos from the annotations of other cloud
// providers, which share Kubernetes' domain and have names much like ours.
func isMeantForUs(key, similarKey string) bool {
	if strings.Contains(key, "openstack") {
		return true
	}
	return similarKey == KeySourceRanges && path.Dir(key) == path.Dir(similarKey)
}

// isClearTypo reports whether the similar key is to be treated as malformed.
func isClearTypo(key, similarKey string) bool {
	// Many names are close to load-balancer-ip. If it counted as malformed, a new Service would get no balancer.
	if similarKey == KeyIP {
		return false
	}
	return path.Dir(key) == path.Dir(similarKey) || strings.HasPrefix(key, Prefix)
}

// markTypos treats the setting behind each typo as malformed, so that a slip in
// an edit does not put it back to its default.
func (s *Settings) markTypos(typos []typo, annotations map[string]string, region string) {
	for _, t := range typos {
		_, setForRegion := annotations[t.intendedKey+"."+region]
		setCorrectly := setForRegion || (!t.forOneRegion && s.set[t.intendedKey])
		if !setCorrectly {
			s.malformed[t.intendedKey] = true
		}
	}
}

// publishedHostname returns the name that the status shows for a region, so that
// it can stay while the annotation is malformed. Names made from an address, and
// those that other regions are given, are passed over. The name for all regions
// is taken only if there is no other.
func publishedHostname(svc *corev1.Service, otherRegions []string, addressSuffix string) string {
	hostname := ""
	for _, ingress := range svc.Status.LoadBalancer.Ingress {
		if ingress.Hostname == "" || strings.HasSuffix(ingress.Hostname, "."+addressSuffix) {
			continue
		}
		ofOtherRegion := slices.ContainsFunc(otherRegions, func(region string) bool {
			return svc.Annotations[KeyHostname+"."+region] == ingress.Hostname
		})
		if ofOtherRegion {
			continue
		}
		if ingress.Hostname != svc.Annotations[KeyHostname] {
			return ingress.Hostname
		}
		hostname = ingress.Hostname
	}
	return hostname
}
