package instances_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestProviderID(t *testing.T) {
	for format, prefix := range map[config.ProviderIDFormat]string{
		"":                        "openstack://west/",
		config.ProviderIDLegacy:   "openstack:///",
		config.ProviderIDRegional: "openstack://west/",
		config.ProviderIDKeystone: "openstack://RegionOne/",
	} {
		run(t, "format "+string(format), twoClouds, func(w *world) {
			w.restart(func(c *config.Config) { c.Regions[1].Instances.ProviderIDFormat = format })
			s := w.west.AddServer("worker")
			node := joining("worker", "")
			assert.Equal(w, prefix+s.ID, w.metadata(node).ProviderID)

			for _, kept := range []string{"openstack:///", "openstack://west/", "openstack://RegionOne/", "/", "west/"} {
				for _, id := range []string{s.ID, strings.ToUpper(s.ID)} {
					node.Spec.ProviderID = kept + id
					assert.Equal(w, kept+id, w.metadata(node).ProviderID)
				}
			}
		})
	}
	run(t, "one region", oneRegion, func(w *world) {
		s := w.east.AddServer("worker")
		assert.Equal(w, "openstack:///"+s.ID, w.metadata(joining("worker", "")).ProviderID)
	})
}

func TestLabels(t *testing.T) {
	run(t, "of a new Node", twoClouds, func(w *world) {
		w.west.AddServer("worker")
		got := w.metadata(joining("worker", ""))
		assert.Equal(w, []string{"west", "nova", "m1.small"}, []string{got.Region, got.Zone, got.InstanceType})
		assert.Equal(w, map[string]string{instances.LabelProjectID: w.west.ProjectID()}, got.AdditionalLabels)
	})
	run(t, "a region label that fits is kept", twoClouds, func(w *world) {
		s := w.west.AddServer("worker")
		for label, want := range map[string]string{"RegionOne": "RegionOne", "west": "west", "east": "west", "mars": "west"} {
			assert.Equal(w, want, w.metadata(registered("", s.ID, regionLabel, label)).Region, label)
		}
	})
	run(t, "zone-prefix is per region", twoClouds, func(w *world) {
		w.restart(func(c *config.Config) { c.Regions[1].Instances.ZonePrefix = "west-" })
		assert.Equal(w, "nova", w.metadata(registered("", w.east.AddServer("a").ID)).Zone)
		assert.Equal(w, "west-nova", w.metadata(registered("", w.west.AddServer("b").ID)).Zone)
	})
	run(t, "zones become label values", oneRegion, func(w *world) {
		for zone, want := range map[string]string{
			"Hall 1 / rack:2":              "Hall-1-rack-2",
			"(zürich)":                     "z-rich",
			strings.Repeat("z", 62) + " 1": strings.Repeat("z", 62),
		} {
			s := w.east.AddServer("a", func(s *server) { s.Zone = zone })
			assert.Equal(w, want, w.metadata(registered("", s.ID)).Zone)
		}
	})
	run(t, "are not taken from a cached server that was being built", oneRegion, func(w *world) {
		s := w.east.AddServer("a", func(s *server) { s.Status, s.Zone = "BUILD", "pending" })
		w.exists(joining("a", s.ID))
		w.east.UpdateServer(s.ID, func(s *server) { s.Status, s.Zone = "ACTIVE", "az2" })
		assert.Equal(w, "az2", w.metadata(joining("a", s.ID)).Zone)
	})
}

func TestInstanceType(t *testing.T) {
	for version, namesDeletedFlavors := range map[string]bool{"2.38": false, "2.93": true} {
		nova := layout{{Name: "east", MaxMicroversion: version}}
		typeOf := func(w *world, flavor string) func() string {
			node := registered("", w.east.AddServer("a", func(s *server) { s.Flavor = flavor }).ID)
			return func() string { return w.metadata(node).InstanceType }
		}
		run(t, version+"/name", nova, func(w *world) {
			assert.Equal(w, "c2.large", typeOf(w, "c2.large")())
			w.calls()
			assert.Equal(w, "c2.large", typeOf(w, "c2.large")())
			assert.Len(w, w.calls(), 2, "a server and its ports")
		})
		run(t, version+"/name that is no label value", nova, func(w *world) {
			assert.Equal(w, w.east.FlavorID("4 CPUs (fast)"), typeOf(w, "4 CPUs (fast)")())
		})
		run(t, version+"/deleted flavor", nova, func(w *world) {
			got, want := typeOf(w, "retired"), w.east.FlavorID("retired")
			if namesDeletedFlavors {
				want = "retired"
			}
			w.east.DeleteFlavor("retired")
			assert.Equal(w, want, got())
		})
	}
}

// The controller would write half an answer to the Node, and labels are for ever.
func TestMetadataIsWholeOrAnError(t *testing.T) {
	for _, path := range []string{"/flavors", "/ports", "/networks"} {
		for name, f := range map[string]fault{"503": {Status: http.StatusServiceUnavailable}, "proxy 404": {ProxyNotFound: true}} {
			run(t, name+path, layout{{Name: "east", MaxMicroversion: "2.38"}}, func(w *world) {
				node := registered("", w.east.AddServer("a", func(s *server) {
					s.Ports[0].Subports = []openstacktest.Port{{Network: "vlan"}}
				}).ID)
				f.Path = path
				w.east.Fail(f)
				_, err := w.InstanceMetadata(w.Context(), node)
				require.ErrorContains(w, err, "east")
				assert.NotErrorIs(w, err, cloudprovider.InstanceNotFound)
				w.exists(node)
			})
		}
	}
}
