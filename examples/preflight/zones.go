package main

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// warnOfSharedZones tells of each zone label that Nodes of several regions have. The scheduler takes them for one site.
// A switch changes no label, so the verdict stays as it is.
func (c *checker) warnOfSharedZones(r *report) {
	namesByZoneAndRegion := map[string]map[string][]string{}
	for _, node := range r.Nodes {
		if node.zone == "" || node.Server == "" {
			continue
		}
		if namesByZoneAndRegion[node.zone] == nil {
			namesByZoneAndRegion[node.zone] = map[string][]string{}
		}
		namesByZoneAndRegion[node.zone][node.Region] = append(namesByZoneAndRegion[node.zone][node.Region], node.Name)
	}
	for _, zone := range slices.Sorted(maps.Keys(namesByZoneAndRegion)) {
		namesByRegion := namesByZoneAndRegion[zone]
		if len(namesByRegion) < 2 {
			continue
		}
		r.warn(safe, "the regions %s share the zone label %q, so Pods that are spread over zones may all land in one region",
			strings.Join(slices.Sorted(maps.Keys(namesByRegion)), " and "), zone)
		for _, region := range c.pool.All() {
			names := namesByRegion[region.Name()]
			if len(names) == 0 || region == c.pool.Default() {
				continue
			}
			prefix := region.Name() + "-"
			// The framework copies the older label over the newer one, so both must change.
			r.warn(safe, "to give %[1]s its own zone, set zone-prefix = %[2]s in [Instances %[1]q], check that no volume or Pod selects "+
				"the old label there, and run: kubectl label --overwrite nodes %[3]s %[4]s=%[6]s %[5]s=%[6]s",
				region.Name(), prefix, strings.Join(names, " "), corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, prefix+zone)
		}
	}
}
