package instances_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/providerid"
	"github.com/regionstack/regionstack/regions"
)

func TestDeletedServerIsAbsent(t *testing.T) {
	for _, region := range []string{"", "west", "RegionOne"} {
		run(t, "ID in "+region, twoClouds, func(w *world) {
			s := w.west.AddServer("a")
			node := registered(region, s.ID)
			w.exists(node)
			w.west.DeleteServer(s.ID)
			time.Sleep(cacheLife)
			w.absent(node)
			w.restart()
			w.absent(node)
		})
	}
}

func TestNotRunningIsNotGone(t *testing.T) {
	for status, want := range map[string]bool{
		"SHUTOFF": true, "SHELVED": true, "SHELVED_OFFLOADED": true, "SOFT_DELETED": true, "DELETED": true,
		"ACTIVE": false, "PAUSED": false, "SUSPENDED": false, "RESIZE": false, "VERIFY_RESIZE": false,
		"BUILD": false, "ERROR": false, "RESCUE": false, "UNKNOWN": false, "YET_TO_BE_INVENTED": false,
	} {
		run(t, status, oneRegion, func(w *world) {
			node := registered("", w.east.AddServer("a", func(s *server) { s.Status = status }).ID)
			w.exists(node)
			down, err := w.InstanceShutdown(w.Context(), node)
			require.NoError(w, err)
			assert.Equal(w, want, down)
		})
	}
}

func TestOutageIsAnErrorThatNamesTheRegion(t *testing.T) {
	fail := func(f fault) func(*openstacktest.Region) func() {
		return func(r *openstacktest.Region) func() { return r.Fail(f) }
	}
	const nova = openstacktest.Compute
	outages := map[string]func(*openstacktest.Region) (undo func()){
		"down":           fail(fault{Down: true}),
		"frozen":         fail(fault{Frozen: true}),
		"Nova down":      fail(fault{Service: nova, Down: true}),
		"Nova frozen":    fail(fault{Service: nova, Frozen: true}),
		"proxy 404":      fail(fault{ProxyNotFound: true}),
		"Nova proxy 404": fail(fault{Service: nova, ProxyNotFound: true}),
		"cut body":       fail(fault{Service: nova, CutBody: true}),
		"403":            fail(fault{Service: nova, Status: http.StatusForbidden}),
		"429":            fail(fault{Service: nova, Status: http.StatusTooManyRequests, RetryAfter: time.Second}),
		"503":            fail(fault{Service: nova, Status: http.StatusServiceUnavailable}),
		"no endpoint":    func(r *openstacktest.Region) func() { return r.DropFromCatalog(nova) },
		"refused login": func(r *openstacktest.Region) func() {
			old := r.Auth(openstacktest.AuthPassword).Password
			r.SetPassword("changed")
			return func() { r.SetPassword(string(old)) }
		},
	}
	for outage, begin := range outages {
		for form, nodeOf := range map[string]func(server) *corev1.Node{
			"regional ID": func(s server) *corev1.Node { return registered("west", s.ID) },
			"legacy ID":   func(s server) *corev1.Node { return registered("", s.ID) },
			"labels": func(s server) *corev1.Node {
				return registered("RegionOne", s.ID, regionLabel, "west", instances.LabelProjectID, s.ProjectID)
			},
			"system UUID": func(s server) *corev1.Node { return joining("other-name", s.ID) },
			"name":        func(s server) *corev1.Node { return joining(s.Name, "") },
		} {
			run(t, outage+"/"+form, twoClouds, func(w *world) {
				node := nodeOf(w.west.AddServer("worker"))
				time.Sleep(time.Hour) // Past the grace of a Node without an ID.
				undo := begin(w.west)
				w.unknown(node, "west")

				start := time.Now()
				w.exists(registered("", w.east.AddServer("neighbour").ID))
				assert.Zero(w, time.Since(start), "the other region waited")

				undo()
				time.Sleep(time.Hour)
				w.exists(node)
			})
		}
	}
}

func TestAbsenceNeedsEveryRegionThatCouldHoldTheServer(t *testing.T) {
	run(t, "a label is only where to look first", oneKeystone, func(w *world) {
		w.exists(registered("", w.west.AddServer("a").ID, regionLabel, "east"))
		w.west.Fail(fault{Down: true})
		w.unknown(registered("", noSuchServer, regionLabel, "east"), "west")
		w.absent(registered("east", noSuchServer))
	})
	run(t, "the region where it was found is enough", oneKeystone, func(w *world) {
		s := w.east.AddServer("a")
		w.exists(registered("", s.ID))
		w.east.DeleteServer(s.ID)
		w.west.Fail(fault{Down: true})
		time.Sleep(cacheLife)
		w.absent(registered("", s.ID))
	})
	run(t, "a cell that is down", oneKeystone, func(w *world) {
		s := w.west.AddServer("a", func(s *server) { s.CellDown = true })
		node := joining("a", s.ID)
		time.Sleep(time.Hour)
		w.unknown(registered("", s.ID), "west")
		w.unknown(node, "west")
	})
	run(t, "a miss is not remembered", oneRegion, func(w *world) {
		w.absent(registered("", noSuchServer))
		w.east.AddServer("a", func(s *server) { s.ID = noSuchServer })
		w.exists(registered("", noSuchServer))
	})
	run(t, "a caller who has left", oneKeystone, func(w *world) {
		ctx, cancel := context.WithCancel(w.Context())
		cancel()
		_, err := w.InstanceExists(ctx, registered("", noSuchServer))
		assert.ErrorIs(w, err, context.Canceled)
	})
}

func TestUnnamedRegionAsksTheWholeCatalog(t *testing.T) {
	unnamed := func(c *config.Config) { c.Regions[0].KeystoneRegion = "" }
	run(t, "several regions", oneKeystone, func(w *world) {
		s := w.west.AddServer("a")
		node := registered("", s.ID, instances.LabelProjectID, w.west.ProjectID())
		w.restart(onlyEast, unnamed)
		w.unknown(node, "set [Global] region = west")

		w.west.DeleteServer(s.ID)
		undo := w.west.Fail(fault{Service: openstacktest.Compute, Status: http.StatusInternalServerError})
		w.unknown(node, `may be in "west"`)
		undo()
		w.absent(node)
	})
	run(t, "another Nova is down", oneKeystone, func(w *world) {
		w.restart(onlyEast, unnamed)
		w.west.Fail(fault{Service: openstacktest.Compute, Down: true})
		s, stray := w.east.AddServer("a"), joining("stray", "")
		assert.Equal(w, "openstack:///"+s.ID, w.metadata(joining("a", noSuchServer)).ProviderID)
		w.east.DeleteServer(s.ID)
		time.Sleep(20 * time.Minute)
		w.absent(registered("", s.ID))
		w.unknown(stray, "set [Global] region")
	})
	run(t, "one region", oneRegion, func(w *world) {
		w.restart(unnamed)
		exists, err := w.InstanceExists(w.Context(), registered("", noSuchServer))
		require.NoError(w, err)
		assert.False(w, exists)
		assert.Equal(w, []string{"east /servers/" + noSuchServer}, w.calls())
	})
}

func TestProjectLabel(t *testing.T) {
	for name, where := range map[string]struct{ id, label string }{
		"regional ID": {"east", "east"}, "legacy ID": {"", "east"}, "no region at all": {},
	} {
		run(t, "wrong login/"+name, oneKeystone, func(w *world) {
			s := w.east.AddServer("a")
			node := registered(where.id, s.ID, regionLabel, where.label, instances.LabelProjectID, s.ProjectID)
			// West still logs in to the Node's project, and truly lacks the server.
			w.restart(func(c *config.Config) { c.Regions[0].Auth = w.east.Auth(openstacktest.AuthOtherProject) })
			w.unknown(node, instances.LabelProjectID, s.ProjectID)

			w.restart()
			w.east.DeleteServer(s.ID)
			w.absent(node)
		})
	}
	run(t, "wrong login, with the auth-url spelled otherwise", oneKeystone, func(w *world) {
		s := w.east.AddServer("a")
		w.restart(func(c *config.Config) {
			c.Regions[0].Auth = w.east.Auth(openstacktest.AuthOtherProject)
			c.Regions[0].Auth.URL += "/"
		})
		w.unknown(registered("", s.ID, instances.LabelProjectID, s.ProjectID), instances.LabelProjectID)
	})
	run(t, "a Node with a name only", oneKeystone, func(w *world) {
		ours := joining("gone", "", instances.LabelProjectID, w.east.ProjectID())
		theirs := joining("unseen", "", instances.LabelProjectID, w.east.OtherProjectID())
		time.Sleep(time.Hour)
		w.absent(ours)
		w.unknown(theirs, "restore the login")
	})
	run(t, "a project for each region", oneKeystone, func(w *world) {
		w.restart(func(c *config.Config) { c.Regions[1].Auth = w.west.Auth(openstacktest.AuthOtherProject) })
		w.absent(registered("", noSuchServer, regionLabel, "east", instances.LabelProjectID, w.east.ProjectID()))
		w.absent(registered("", noSuchServer, regionLabel, "west", instances.LabelProjectID, w.west.OtherProjectID()))
	})
	run(t, "dropped login", twoClouds, func(w *world) {
		s := w.west.AddServer("a")
		w.restart(onlyEast)
		w.unknown(registered("RegionOne", s.ID, instances.LabelProjectID, s.ProjectID), instances.LabelProjectID)
	})
	run(t, "another installation's outage does not keep the Node", twoClouds, func(w *world) {
		w.west.Fail(fault{Down: true})
		w.absent(registered("", noSuchServer, regionLabel, "east", instances.LabelProjectID, w.east.ProjectID()))
	})
}

func TestUnservedRegionIsNeverAbsent(t *testing.T) {
	for name, node := range map[string]*corev1.Node{
		"ID":                     registered("west", noSuchServer),
		"label":                  registered("", noSuchServer, regionLabel, "west"),
		"beta label":             registered("", noSuchServer, corev1.LabelFailureDomainBetaRegion, "west"),
		"label with Keystone ID": registered("RegionOne", noSuchServer, regionLabel, "west"),
		"label without ID":       joining("worker", noSuchServer, regionLabel, "west"),
	} {
		for view, edits := range map[string][]func(*config.Config){
			"whole view":   {onlyEast},
			"partial view": {onlyEast, partialView},
			"no alias":     {onlyEast, partialView, func(c *config.Config) { c.Regions[0].Alias = "" }},
		} {
			run(t, name+"/"+view, twoClouds, func(w *world) {
				w.restart(edits...)
				w.unknownAs(regions.ErrUnknownRegion, node, "west")
			})
		}
	}
	run(t, "a stray label does not hide a server", oneKeystone, func(w *world) {
		w.restart(partialView)
		w.exists(registered("east", w.east.AddServer("a").ID, regionLabel, "mars"))
		w.absent(registered("east", noSuchServer, regionLabel, "west"))
	})
	run(t, "a region without a name ignores labels", oneRegion, func(w *world) {
		w.restart(func(c *config.Config) { c.Regions[0].KeystoneRegion, c.Regions[0].Alias = "", "" })
		w.exists(joining(w.east.AddServer("a").Name, "", regionLabel, "west"))
		w.absent(registered("", noSuchServer, regionLabel, "west"))
	})
}

func TestPartialView(t *testing.T) {
	run(t, "only our own Nodes are absent", twoClouds, func(w *world) {
		w.restart(onlyEast, partialView)
		w.exists(registered("", w.east.AddServer("a").ID))
		w.unknown(registered("", noSuchServer), "partial-view")
		w.unknown(registered("RegionOne", noSuchServer), "partial-view")
		w.absent(registered("east", noSuchServer))
		w.absent(registered("", noSuchServer, regionLabel, "east"))
		w.absent(registered("RegionOne", noSuchServer, instances.LabelProjectID, w.east.ProjectID()))
	})
	run(t, "Nodes without an ID", twoClouds, func(w *world) {
		w.restart(onlyEast, partialView)
		s, abandoned := w.east.AddServer("worker"), joining("gone", noSuchServer, regionLabel, "east")
		w.unknown(joining("worker", ""), "partial-view")
		w.exists(joining("worker", s.ID))
		w.exists(joining("worker", "", regionLabel, "east"))
		time.Sleep(time.Hour)
		w.unknown(abandoned, "--provider-id")
	})
}

func TestUnregisteredGrace(t *testing.T) {
	grace := func(d time.Duration) func(*config.Config) {
		return func(c *config.Config) { c.UnregisteredGrace = &d }
	}
	run(t, "counts from when it was last Ready", oneKeystone, func(w *world) {
		node := withReady(joining("worker", noSuchServer), corev1.ConditionTrue)
		time.Sleep(time.Hour)
		w.unknown(node, "--provider-id", instances.LabelUnmanaged)
		withReady(node, corev1.ConditionUnknown)
		time.Sleep(15*time.Minute - time.Second)
		w.unknown(node)
		time.Sleep(time.Second)
		w.absent(node)
		node.Spec.Taints = nil
		w.unknown(node)
	})
	run(t, "can be set and turned off", oneKeystone, func(w *world) {
		node := joining("worker", "")
		time.Sleep(time.Minute)
		w.restart(grace(time.Minute))
		w.absent(node)
		time.Sleep(24 * time.Hour)
		w.restart(grace(0))
		w.unknown(node)
	})
}

func TestNodesThatAreNotOurs(t *testing.T) {
	foreign := registered("", "")
	foreign.Spec.ProviderID = "aws:///eu-west-1a/i-1"
	for name, node := range map[string]*corev1.Node{
		"foreign ID":    foreign,
		"label":         registered("", noSuchServer, instances.LabelUnmanaged, "true"),
		"label, no ID":  joining("metal", "", instances.LabelUnmanaged, "true"),
		"label in caps": joining("metal", "", instances.LabelUnmanaged, "True"),
	} {
		run(t, name, oneKeystone, func(w *world) {
			w.exists(node)
			down, err := w.InstanceShutdown(w.Context(), node)
			require.NoError(w, err)
			assert.False(w, down)
			metadata, err := w.InstanceMetadata(w.Context(), node)
			require.NoError(w, err)
			if len(node.Spec.Taints) > 0 {
				assert.Nil(w, metadata)
			} else {
				assert.Equal(w, &cloudprovider.InstanceMetadata{}, metadata)
			}
			assert.Empty(w, w.cloud.Requests())
		})
	}
	run(t, "malformed ID", oneRegion, func(w *world) {
		w.unknownAs(providerid.ErrMalformed, registered("east", ""))
		assert.Empty(w, w.cloud.Requests())
	})
}
