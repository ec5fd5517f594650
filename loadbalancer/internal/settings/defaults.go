package settings

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// A program that embeds us can give annotations default values. They are never written to the Service.

// splitKey returns an annotation's key without its region, and that region.
func splitKey(key string) (plain, region string) {
	domain, name := path.Split(key)
	name, region, _ = strings.Cut(name, ".")
	return domain + name, region
}

// CheckDefaults returns an error for the first key or value that cannot be a default.
func CheckDefaults(defaults map[string]string, regionNames []string) error {
	known := table(&Settings{})
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		plain, region := splitKey(key)
		i := slices.IndexFunc(known, func(a annotation) bool { return a.key == plain })
		if i < 0 {
			return fmt.Errorf("%s is unknown", key)
		}
		a := known[i]
		takesSuffix := !a.is(wholeService) && slices.Contains(regionNames, region)
		switch text := defaults[key]; {
		case a.is(writtenByUs) || plain == KeyAdopt:
			return fmt.Errorf("%s says which balancer is the Service's, so it can have no default", key)
		case key != plain && !takesSuffix:
			return fmt.Errorf("%s has no form for the region %q", plain, region)
		case text != "" && !a.value.set(text):
			return fmt.Errorf("%s is %q: it must be %s", key, text, a.value.allowed)
		}
	}
	return nil
}

// withDefaults returns the Service with those of the defaults that its user has not
// overridden. A plain annotation of the user overrides the defaults for single regions
// too. So does a typo, which leaves its setting as it is.
func withDefaults(svc *corev1.Service, defaults map[string]string, regionNames []string) *corev1.Service {
	if len(defaults) == 0 {
		return svc
	}
	isOverridden := map[string]bool{
		KeyIP:           svc.Spec.LoadBalancerIP != "",
		KeySourceRanges: len(svc.Spec.LoadBalancerSourceRanges) > 0,
	}
	takesEmpty := map[string]bool{}
	for _, a := range table(&Settings{}) {
		takesEmpty[a.key] = !a.value.emptyInherits
	}
	for key, text := range svc.Annotations {
		plain, _ := splitKey(key)
		isOverridden[key] = isOverridden[key] || text != "" || takesEmpty[plain]
	}
	for _, t := range findTypos(svc.Annotations, regionNames, &findings.Findings{}) {
		isOverridden[t.intendedKey] = isOverridden[t.intendedKey] || !t.forOneRegion
	}

	merged := *svc
	merged.Annotations = map[string]string{}
	maps.Copy(merged.Annotations, svc.Annotations)
	for key, text := range defaults {
		if plain, _ := splitKey(key); !isOverridden[key] && !isOverridden[plain] {
			merged.Annotations[key] = text
		}
	}
	return &merged
}
