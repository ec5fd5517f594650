package regionstack_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

func oneKeystone() openstacktest.Options {
	return openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}}
}

// addUnlabelled adds a Node that another controller has initialised, and returns its server's ID.
func (w *world) addUnlabelled(region, name string) string {
	id := w.openstack.Region(region).AddServer(name).ID
	w.AddNode(kubesim.Joined(name, "openstack:///"+id))
	return id
}

// configOf returns the config of one region of the fake.
func (w *world) configOf(index int) *config.Config {
	return &config.Config{Regions: w.openstack.Config().Regions[index : index+1]}
}

// unnamedConfig returns a config that leaves the region to the catalog, which begins with east.
func (w *world) unnamedConfig() *config.Config {
	cfg := w.configOf(0)
	cfg.Regions[0].KeystoneRegion, cfg.Regions[0].Alias = "", ""
	return cfg
}

func TestAWrongLoginDeletesNoNode(t *testing.T) {
	for name, wrong := range map[string]func(*world) *config.Config{
		"project": func(w *world) *config.Config {
			cfg := w.configOf(0)
			cfg.Regions[0].Auth = w.openstack.Region("east").Auth(openstacktest.AuthOtherProject)
			return cfg
		},
		"project in one of two regions": func(w *world) *config.Config {
			cfg := w.openstack.Config()
			cfg.Regions[0].Auth = w.openstack.Region("east").Auth(openstacktest.AuthOtherProject)
			w.openstack.Region("west").AddServer("late")
			w.AddNode(kubesim.Joining("late", ""))
			return cfg
		},
		"region": func(w *world) *config.Config { return w.configOf(1) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, oneKeystone())
				w.addUnlabelled("east", "runs")
				w.openstack.Region("east").DeleteServer(w.addUnlabelled("east", "gone"))
				w.SetReady("runs", corev1.ConditionUnknown)
				w.SetReady("gone", corev1.ConditionUnknown)
				cfg := wrong(w)
				runWith := func(cfg *config.Config) {
					defer w.start(cfg)()
					pass(10 * time.Minute)
					require.NotNil(t, w.Node("runs"))
				}

				runWith(cfg)
				assert.Empty(t, w.Node("runs").Labels)
				runWith(w.openstack.Config())
				assert.Nil(t, w.Node("gone"))
				assert.Equal(t, map[string]string{
					instances.LabelProjectID: w.openstack.Region("east").ProjectID(), corev1.LabelTopologyRegion: "east",
				}, w.Node("runs").Labels)
				runWith(cfg)
			})
		})
	}
}

func TestARoleThatMayNotLabelNodesKeepsWorking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, installations("east"))
		var refused atomic.Int32
		w.Client.PrependReactor("patch", "nodes", func(action clienttesting.Action) (bool, runtime.Object, error) {
			if action.GetSubresource() != "" {
				return false, nil, nil
			}
			refused.Add(1)
			return true, nil, apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("no"))
		})
		w.addUnlabelled("east", "a")
		w.addUnlabelled("east", "b")
		w.start(w.openstack.Config())
		pass(50 * time.Minute)
		assert.NotEmpty(t, w.Node("a").Status.Addresses)
		assert.NotEmpty(t, w.Node("b").Status.Addresses)
		assert.EqualValues(t, 1, refused.Load())
	})
}

func TestNewNodesFollowTheirRegionsNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, installations("east", "west", "edge"))
		form := func(region, name string) string {
			id := w.openstack.Region(region).AddServer(name).ID
			w.AddNode(kubesim.Joining(name, id))
			pass(time.Minute)
			return strings.TrimSuffix(w.Node(name).Spec.ProviderID, id) + " " + w.Node(name).Labels[corev1.LabelTopologyZone]
		}
		w.addUnlabelled("east", "east-0")
		w.addUnlabelled("edge", "edge-0")
		w.EditNode("edge-0", func(n *corev1.Node) { n.Labels = map[string]string{corev1.LabelTopologyZone: "nova"} })
		cfg := w.openstack.Config()
		for i := range cfg.Regions {
			cfg.Regions[i].Instances = config.Instances{}
		}
		stop := w.start(cfg)
		assert.Equal(t, "openstack:/// nova", form("east", "east-1"))
		assert.Equal(t, "openstack:/// nova", form("edge", "edge-1"))
		assert.Equal(t, "openstack://west/ west-nova", form("west", "west-1"))
		assert.Equal(t, "openstack://west/ west-nova", form("west", "west-2"))
		stop()

		cfg.Regions[0].Instances = config.Instances{ProviderIDFormat: config.ProviderIDRegional, ZonePrefix: "e-"}
		w.start(cfg)
		assert.Equal(t, "openstack://east/ e-nova", form("east", "east-2"))
	})
}

func TestWithoutARegionTheNodesChooseIt(t *testing.T) {
	for name, addNode := range map[string]func(*world){
		"provider ID": func(w *world) { w.addUnlabelled("west", "a") },
		"system UUID": func(w *world) { w.AddNode(kubesim.Joining("a", w.openstack.Region("west").AddServer("other").ID)) },
		"name":        func(w *world) { w.AddNode(kubesim.Joining(w.openstack.Region("west").AddServer("a").Name, "")) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, oneKeystone())
				east, west := w.openstack.Region("east"), w.openstack.Region("west")
				addNode(w)
				w.AddService(kubesim.Balanced("web", 80))
				undo := west.Fail(openstacktest.Fault{Service: openstacktest.Compute, Down: true})
				stop := w.start(w.unnamedConfig())
				pass(time.Minute)
				undo()
				pass(30 * time.Minute)
				assert.Len(t, west.LoadBalancers(), 1)
				assert.Equal(t, "west", w.Node("a").Labels[corev1.LabelTopologyRegion])
				for _, r := range w.requests() {
					assert.False(t, r.Region == "east" && r.Service != openstacktest.Compute, "%s", r)
				}
				stop()

				// The label is enough, so balancers do not depend on Nova.
				west.Fail(openstacktest.Fault{Service: openstacktest.Compute, Down: true})
				w.AddService(kubesim.Balanced("shop", 80))
				w.start(w.unnamedConfig())
				pass(10 * time.Minute)
				assert.Len(t, west.LoadBalancers(), 2)
				assert.Empty(t, east.LoadBalancers())
			})
		})
	}
}
