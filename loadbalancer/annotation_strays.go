package loadbalancer

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/spelling"
)

// checkKeys finds annotations that are meant for us, and that nothing reads.
// It returns the keys that they were most likely meant to be, each with whether it has a suffix.
func checkKeys(svc *corev1.Service, regionNames []string, found *findings) map[string]bool {
	table, meant := annotations(&options{}), map[string]bool{}
	names := make([]string, len(table))
	for i, a := range table {
		names[i] = path.Base(a.key)
	}
	for _, key := range slices.Sorted(maps.Keys(svc.Annotations)) {
		domain, name := path.Split(key)
		name, region, suffixed := strings.Cut(name, ".")
		i := slices.IndexFunc(table, func(a annotation) bool { return a.key == domain+name })
		_, recorded := svc.Annotations[keyAddress+"."+region]
		switch {
		case i < 0:
			if near := slices.Index(names, spelling.Nearest(name, names)); near >= 0 {
				if like := table[near].key; misspelt(key, like, found) {
					meant[like] = meant[like] || suffixed
				}
			} else if domain == prefix {
				found.warn(reasonAnnotation, "%s is unknown, and is ignored: see docs/annotations.md for those that exist", key)
			}
		case !suffixed, table[i].is(written) && (table[i].key != keyID || recorded):
		case table[i].is(wholeService):
			found.fail("%s has no form for one region: use %s", key, table[i].key)
		case !slices.Contains(regionNames, region):
			found.fail("%s names the unknown region %q: the config has %q", key, region, regionNames)
			meant[table[i].key] = true
		}
	}
	return meant
}

// misspelt warns of a key that is like one of ours, and reports whether the likeness is to be acted on.
func misspelt(key, like string, found *findings) bool {
	sameDomain := path.Dir(key) == path.Dir(like)
	// Other providers share the domain of Kubernetes, and have names much like ours.
	if !strings.Contains(key, "openstack") && (!sameDomain || like != keySourceRanges) {
		return false
	}
	found.warn(reasonAnnotation, "%s is unknown, and is ignored: did you mean %s?", key, like)
	// Many a name is like load-balancer-ip, and must not hold up a new Service.
	return like != keyIP && (sameDomain || strings.HasPrefix(key, prefix))
}

// doubt counts a setting as malformed if its key is misspelt or names an unknown
// region, so that a slip does not undo it. It then keeps what no port can show.
func (o *options) doubt(meant map[string]bool, svc *corev1.Service, region string, regionNames []string) {
	for key, suffixed := range meant {
		_, own := svc.Annotations[key+"."+region]
		if !own && (suffixed || !o.given[key]) && (key != keyInternal || !o.config.Internal) {
			o.malformed[key] = true
		}
	}
	o.keepFloatingIP = o.keepFloatingIP || o.malformed[keyKeepFloatingIP] // A released address is gone for good.
	if o.malformed[keyHostname] {
		o.hostname = formerHostname(svc, without(regionNames, region), cmp.Or(o.config.IngressHostnameSuffix, "nip.io"))
	}
}

// formerHostname returns the name in the status that neither an address nor
// another region's annotation accounts for. The name for all regions comes last.
func formerHostname(svc *corev1.Service, otherRegions []string, suffix string) (former string) {
	for _, in := range svc.Status.LoadBalancer.Ingress {
		accounted := in.Hostname == "" || strings.HasSuffix(in.Hostname, "."+suffix) ||
			slices.ContainsFunc(otherRegions, func(region string) bool { return svc.Annotations[keyHostname+"."+region] == in.Hostname })
		if !accounted && (former == "" || former == svc.Annotations[keyHostname]) {
			former = in.Hostname
		}
	}
	return former
}
