package regionstack_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// Clusters and clouds hold what testdata/stored.golden shows, so it has no flag
// to rewrite it: a later release may add lines, and must go on reading these.
func TestWhatUsersStore(t *testing.T) {
	want, err := os.ReadFile("testdata/stored.golden")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		opts := installations("east", "west", "edge")
		opts.Regions[1].KeystoneRegion = "RegionOne"
		opts.Regions[2].NeutronLBaaS = true
		w := newWorld(t, opts)
		cfg := w.openstack.Config()
		for i, format := range []config.ProviderIDFormat{config.ProviderIDLegacy, config.ProviderIDKeystone, config.ProviderIDRegional} {
			r := &cfg.Regions[i]
			r.Instances = config.Instances{ProviderIDFormat: format, ZonePrefix: r.Name() + "-"}
			r.LoadBalancer = config.LoadBalancer{ManageSecurityGroups: true, CreateMonitor: new(true), UseOctavia: new(i < 2)}
			w.AddNode(kubesim.Joining(r.Name()+"-1", w.openstack.Region(r.Name()).AddServer(r.Name()+"-1").ID))
		}
		w.start(cfg)
		pass(time.Minute)
		web := kubesim.Balanced("web", 80)
		web.UID, web.Annotations["loadbalancer.openstack.org/region"] = "5e7f98ba-91bf-4a27-8683-519531131640", "east,west,edge"
		w.AddService(web)
		pass(6 * time.Minute)

		var got strings.Builder
		for _, node := range w.Nodes() {
			labels, err := yaml.Marshal(node.Labels)
			require.NoError(t, err)
			fmt.Fprintf(&got, "# Node %s\n%s\n%s", node.Name, node.Spec.ProviderID, labels)
		}
		for _, key := range slices.Sorted(maps.Keys(w.Service("web").Annotations)) {
			fmt.Fprintf(&got, "%s: %s\n", key, w.Service("web").Annotations[key])
		}
		for _, r := range cfg.Regions {
			describeRegion(&got, w.openstack.Region(r.Name()))
		}
		describeLocalTrafficOnOVN(t, &got)
		describeHealth(w, &got)
		describeClusterTags(w, &got)
		describeUserTags(w, &got)
		random := regexp.MustCompile(`\ba0[0-9a-f]{6}-[0-9a-f-]{27}|\b[0-9a-f]{32}\b`)
		assert.Equal(t, string(want), random.ReplaceAllString(got.String(), "ID"),
			"if something new is stored, add its line to testdata/stored.golden; the lines that are there cannot change")
	})
}

func describeRegion(out *strings.Builder, r *openstacktest.Region) {
	fmt.Fprintf(out, "# Region %s\n", r.Name())
	for _, b := range r.LoadBalancers() {
		l := b.Listeners[0]
		fmt.Fprintf(out, "balancer %q %q %q\nlistener %q %q\npool %q\nmonitor %q\nmember %q\n",
			b.Name, b.Description, b.Tags, l.Name, l.Tags, l.Pool.Name, l.Pool.Monitor.Name, l.Pool.Members[0].Name)
	}
	for _, ip := range r.FloatingIPs() {
		fmt.Fprintf(out, "floating IP %q\n", ip.Description)
	}
	for _, g := range r.SecurityGroups() {
		if g.Name != "default" {
			fmt.Fprintf(out, "security group %q %q\n", g.Name, g.Description)
		}
	}
}

func describeLocalTrafficOnOVN(t *testing.T, out *strings.Builder) {
	w := newWorld(t, installations("east"))
	cfg := w.openstack.Config()
	cfg.Regions[0].LoadBalancer.Provider = new("ovn")
	w.AddNode(kubesim.Joining("east-1", w.openstack.Region("east").AddServer("east-1").ID))
	w.start(cfg)
	pass(time.Minute)
	web := kubesim.Balanced("web", 80)
	web.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	w.AddService(web)
	pass(time.Minute)
	fmt.Fprintf(out, "# Local traffic on ovn\npool %q\n", w.openstack.Region("east").LoadBalancers()[0].Listeners[0].Pool.Description)
}

// describeHealth shows what a restart reads back: the conditions, and the name of a drained member.
func describeHealth(w *world, out *strings.Builder) {
	w.AddNode(kubesim.Joining("east-2", w.openstack.Region("east").AddServer("east-2").ID))
	w.EditService("web", func(svc *corev1.Service) { svc.Annotations["loadbalancer.openstack.org/drain-nodes"] = "true" })
	pass(time.Minute)
	w.SetReady("east-1", corev1.ConditionFalse)
	w.SetReady("west-1", corev1.ConditionFalse)
	pass(time.Minute)
	fmt.Fprintln(out, "# east-1 and west-1 are not Ready")
	for _, m := range w.openstack.Region("east").LoadBalancers()[0].Listeners[0].Pool.Members {
		fmt.Fprintf(out, "member %q\n", m.Name)
	}
	for _, kind := range []string{"LoadBalancerReady", "LoadBalancerReady.east", "LoadBalancerReady.west", "LoadBalancerSynced"} {
		c := w.Condition("web", kind)
		fmt.Fprintln(out, "condition", c.Type, c.Status, c.Reason)
	}
}

// describeClusterTags shows what a cluster with an ID adds, and what stands in for placed-in after a wipe.
func describeClusterTags(w *world, out *strings.Builder) {
	api := kubesim.Balanced("kubernetes")
	api.UID = "7b0c7a52-6f0e-4c59-9d0b-1f4a5e2c8d11"
	api.Spec.Type = corev1.ServiceTypeClusterIP
	w.AddService(api)
	w.EditService("web", func(svc *corev1.Service) { svc.Annotations["loadbalancer.openstack.org/keep-floatingip"] = "true" })
	pass(time.Minute)
	fmt.Fprintln(out, "# With default/kubernetes and keep-floatingip")
	for _, name := range []string{"east", "edge"} {
		r := w.openstack.Region(name)
		b := r.LoadBalancers()[0]
		fmt.Fprintf(out, "balancer %q %q\nfloating IP %q\nsecurity group %q\n", b.Description, b.Tags, r.FloatingIPs()[0].Tags, r.SecurityGroups()[1].Tags)
		start, _, _ := strings.Cut(w.Condition("web", "LoadBalancerReady."+name).Message, " can")
		fmt.Fprintf(out, "condition %q\n", start)
	}
}

// describeUserTags shows the records of what annotations have added.
func describeUserTags(w *world, out *strings.Builder) {
	w.EditService("web", func(svc *corev1.Service) {
		for key, value := range map[string]string{
			"load-balancer-tags": "a,b", "listener-tags": "a", "pool-tags": "b", "x-forwarded-proto": "true",
			"metrics-enable": "true", "metrics-allow-cidrs": "10.0.0.0/8",
		} {
			svc.Annotations["loadbalancer.openstack.org/"+key+".east"] = value
		}
	})
	pass(time.Minute)
	b := w.openstack.Region("east").LoadBalancers()[0]
	fmt.Fprintf(out, "# With tags, a header and metrics\nbalancer %q\n", b.Tags)
	for _, l := range b.Listeners {
		fmt.Fprintf(out, "listener %q %q\n", l.Name, l.Tags)
	}
	fmt.Fprintf(out, "pool %q\n", b.Listeners[0].Pool.Tags)
}
