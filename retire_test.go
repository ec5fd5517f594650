package regionstack_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// The steps are those of docs/migration.md.
func TestRetiringARegion(t *testing.T) {
	for _, tc := range []struct {
		name    string
		regions []string
		dead    bool
	}{
		{"alive", []string{"new", "old"}, false},
		{"dead", []string{"new", "old"}, true},
		{"the default, alive", []string{"old", "new"}, false},
		{"the default, dead", []string{"old", "new"}, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { retire(newWorld(t, installations(tc.regions...)), tc.dead) })
		})
	}
}

func retire(w *world, dead bool) {
	const prefix = "loadbalancer.openstack.org/"
	t, cfg, old := w.t, w.openstack.Config(), w.openstack.Region("old")
	edit := func(name string, edit func(annotations map[string]string)) {
		w.EditService(name, func(svc *corev1.Service) { edit(svc.Annotations) })
		pass(11 * time.Minute) // This outlasts release-delay.
	}
	for i, r := range cfg.Regions {
		cfg.Regions[i].LoadBalancer.ManageSecurityGroups = true
		w.AddNode(kubesim.Joining(r.Name(), w.openstack.Region(r.Name()).AddServer(r.Name()).ID))
	}
	stop := w.start(cfg)
	pass(time.Minute)
	for name, region := range map[string]string{"moves": "old", "both": "old,new", "stays": "new"} {
		svc := kubesim.Balanced(name, 80)
		svc.Annotations[prefix+"region"] = region
		if name == "moves" {
			svc.Annotations[prefix+"subnet-id"] = old.Network("private").Subnets[0].ID
		}
		w.AddService(svc)
	}
	pass(6 * time.Minute)
	require.Len(t, w.Addresses("both"), 2)
	want := map[string][]string{"both": w.Addresses("both")[1:], "stays": w.Addresses("stays")}
	if dead {
		old.Fail(openstacktest.Fault{Down: true})
	}

	edit("moves", func(a map[string]string) { a[prefix+"region"], a[prefix+"subnet-id.new"] = "old,new", "" })
	require.Len(t, w.Addresses("moves"), 2, w.Warnings("moves"))
	want["moves"] = w.Addresses("moves")[1:]
	for _, name := range []string{"moves", "both"} {
		edit(name, func(a map[string]string) { a[prefix+"region"] = "new"; delete(a, prefix+"subnet-id") })
		assert.Equal(t, want[name], w.Addresses(name))
		if dead {
			edit(name, func(a map[string]string) { a[prefix+"placed-in"], _, _ = strings.Cut(a[prefix+"placed-in"], ",old") })
		}
		require.NotContains(t, w.Service(name).Annotations[prefix+"placed-in"], "old")
	}
	require.NoError(t, w.Client.CoreV1().Nodes().Delete(t.Context(), "old", metav1.DeleteOptions{}))
	stop()
	if cfg.Regions[0].Name() == "old" {
		cfg.Regions[0] = cfg.Regions[1]
	}
	cfg.Regions = cfg.Regions[:1]
	w.start(cfg)
	pass(6 * time.Minute)

	for name, addresses := range want {
		assert.Equal(t, addresses, w.Addresses(name), name)
		w.DeleteService(name)
		pass(6 * time.Minute)
		assert.Nil(t, w.Service(name), "%s is stuck: %q", name, w.Warnings(name))
	}
	for _, r := range []*openstacktest.Region{w.openstack.Region("new"), old} {
		if r != old || !dead {
			assert.Empty(t, r.LoadBalancers())
			assert.Empty(t, r.FloatingIPs())
			assert.Len(t, r.SecurityGroups(), 1)
		}
	}
}
