package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// TestMain keeps the tests from finding a cluster of the machine that runs them.
func TestMain(m *testing.M) {
	if err := errors.Join(os.Setenv("KUBECONFIG", os.DevNull), os.Unsetenv("KUBERNETES_SERVICE_HOST")); err != nil {
		panic(err)
	}
	m.Run()
}

// cluster is one Node and one Service, as OCCM 1.20 left them.
type cluster struct {
	id       string
	idFormat config.ProviderIDFormat
	cloud    *openstacktest.Cloud
	east     *openstacktest.Region
	node     *corev1.Node
	svc      *corev1.Service
	balancer openstacktest.LoadBalancer
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{cloud: openstacktest.New(t, "east"), svc: kubesim.Balanced("web", 80)}
	c.east = c.cloud.Region("east")
	server := c.east.AddServer("worker")
	address := server.Ports[0].FixedIPs[0]
	c.node = kubesim.Joined("worker", "openstack:///"+server.ID)
	c.node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.String()}}
	c.svc.Spec.Ports[0].NodePort = 30080
	c.balancer = c.east.AddLoadBalancer(openstacktest.LoadBalancer{Name: "kube_service_kubernetes_default_web", Listeners: []openstacktest.Listener{
		{Port: 80, Pool: &openstacktest.Pool{Members: []openstacktest.Member{{Address: address, Port: 30080}}}},
	}})
	ip := c.east.AddFloatingIP(openstacktest.FloatingIP{PortID: c.balancer.PortID})
	c.svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: ip.Address.String()}}
	return c
}

// checked returns preflight's report on a cluster, and the text that it prints.
func checked(t *testing.T, cloud *openstacktest.Cloud, kube *kubesim.Cluster) (found *report, printed string) {
	t.Helper()
	pool, err := regions.New(cloud.Config(), regions.Options{})
	require.NoError(t, err)
	found, err = newChecker(pool, "kubernetes", io.Discard).check(t.Context(), kube.Client)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, found.print(&out))
	return found, out.String()
}

func TestVerdicts(t *testing.T) {
	const id = "loadbalancer.openstack.org/load-balancer-id"
	for name, tc := range map[string]struct {
		change func(*cluster)
		code   int
		says   string
	}{
		"a balancer to adopt":  {func(*cluster) {}, 0, "default/web in east: update load balancer"},
		"another cloud's Node": {func(c *cluster) { c.node.Spec.ProviderID = "aws:///i-1" }, 0, "is left alone"},
		"another cloud's cluster": {func(c *cluster) {
			c.node.Spec.ProviderID = "kind://docker/kind/worker"
			c.svc = kubesim.Balanced("other", 80)
		}, 2, "the wrong cluster"},
		"another zone": {func(c *cluster) { c.node.Labels = map[string]string{corev1.LabelTopologyZone: "old"} }, 0, `a replacement would get "nova"`},
		"another ID form": {func(c *cluster) {
			c.node.Spec.ProviderID = strings.Replace(c.node.Spec.ProviderID, "///", "//east/", 1)
			c.idFormat = config.ProviderIDLegacy
		},
			0, "provider-id-format"},
		"a server that is gone": {func(c *cluster) {
			c.node.Labels = map[string]string{instances.LabelProjectID: c.east.ProjectID()}
			c.east.DeleteServer(strings.TrimPrefix(c.node.Spec.ProviderID, "openstack:///"))
		}, 1, "removed"},
		"an address that goes": {func(c *cluster) {
			c.node.Status.Addresses = append(c.node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "192.0.2.1"})
		}, 1, "its addresses change"},
		"a balancer that is not found": {func(c *cluster) { c.svc.Name = "other" }, 1, "check --cluster-name"},
		"a port that goes":             {func(c *cluster) { c.svc.Spec.Ports[0].Port = 81 }, 1, "delete listener 80/TCP"},
		"a region that is down":        {func(c *cluster) { c.east.Fail(openstacktest.Fault{Status: http.StatusInternalServerError}) }, 2, "500"},
		"balancers that cannot be read": {func(c *cluster) {
			c.east.Fail(openstacktest.Fault{Path: "/lbaas", Status: http.StatusInternalServerError})
		}, 2, "east=could not read"},
		"an orphan": {func(c *cluster) {
			c.east.AddSecurityGroup(openstacktest.SecurityGroup{
				Name: "lb-sg-1-default-old", Description: "Security Group for default/old Service", Tags: []string{"regionstack_cluster_" + c.id},
			})
		}, 0, "of default/old has no Service"},
		"no Octavia":               {func(c *cluster) { c.east.DropFromCatalog(openstacktest.LoadBalancing) }, 2, "use-octavia"},
		"an ID that leads nowhere": {func(c *cluster) { c.svc.Annotations[id] = "0e57f1c2-5d0b-4c1e-9a77-0b6f3c1d2e4a" }, 2, "no such balancer"},
		"someone else's ID": {func(c *cluster) {
			c.svc.Annotations[id] = c.east.AddLoadBalancer(openstacktest.LoadBalancer{ProjectID: c.east.OtherProjectID()}).ID
		}, 2, "403"},
		"two that fit": {func(c *cluster) {
			member := c.balancer.Listeners[0].Pool.Members[0]
			c.east.AddLoadBalancer(openstacktest.LoadBalancer{Name: c.balancer.Name, Listeners: []openstacktest.Listener{
				{Port: 80, Pool: &openstacktest.Pool{Members: []openstacktest.Member{{Address: member.Address, Port: member.Port}}}},
			}})
		}, 2, "both fit"},
		"a half-deleted balancer": {func(c *cluster) {
			c.east.UpdateLoadBalancer(c.balancer.ID, func(b *openstacktest.LoadBalancer) { b.Status = "PENDING_DELETE" })
		}, 2, "is being deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			c, kube := newCluster(t), kubesim.New()
			c.id = kube.AddAPIService()
			tc.change(c)
			kube.AddNode(c.node)
			kube.AddService(c.svc)
			kube.Client.ClearActions()
			cfg := c.cloud.Config()
			cfg.Regions[0].Instances.ProviderIDFormat = c.idFormat
			pool, err := regions.New(cfg, regions.Options{})
			require.NoError(t, err)

			var out, progress bytes.Buffer
			found, err := newChecker(pool, "kubernetes", &progress).check(t.Context(), kube.Client)
			require.NoError(t, err)
			require.NoError(t, found.print(&out))
			assert.Equal(t, tc.code, found.Verdict.exitCode(), out.String())
			assert.Contains(t, out.String(), tc.says)
			assert.Contains(t, progress.String(), "Service 1 of 1")

			for _, r := range c.cloud.Requests() {
				assert.True(t, r.Method == http.MethodGet || r.Kind == openstacktest.KindLogin, "%s", r)
			}
			for _, action := range kube.Client.Actions() {
				assert.Equal(t, "list", action.GetVerb())
			}
		})
	}
}

func TestRegionsThatShareAZoneAreNamed(t *testing.T) {
	for westZone, want := range map[string][]string{
		"west-nova": nil,
		"":          nil,
		"nova": {
			`the regions east and west share the zone label "nova"`,
			"nodes west-1 topology.kubernetes.io/zone=west-nova failure-domain.beta.kubernetes.io/zone=west-nova",
		},
	} {
		cloud, kube := openstacktest.New(t, "east", "west"), kubesim.New()
		for region, zone := range map[string]string{"east": "nova", "west": westZone} {
			server := cloud.Region(region).AddServer(region + "-1")
			node := kubesim.Joined(server.Name, "openstack:///"+server.ID)
			node.Labels = map[string]string{corev1.LabelTopologyZone: zone}
			kube.AddNode(node)
		}
		found, _ := checked(t, cloud, kube)
		assert.Equal(t, safe, found.Verdict)
		require.Len(t, found.Warnings, len(want))
		for i := range want {
			assert.Contains(t, found.Warnings[i], want[i])
		}
	}
}

func TestAReplacementIsExpectedToFollowItsPeers(t *testing.T) {
	cloud, kube := openstacktest.New(t, "east", "west"), kubesim.New()
	for region, form := range map[string]struct{ idPrefix, zone string }{
		"east": {"openstack:///", "nova"},
		"west": {"openstack://west/", "west-nova"},
	} {
		server := cloud.Region(region).AddServer(region + "-1")
		node := kubesim.Joined(server.Name, form.idPrefix+server.ID)
		node.Labels = map[string]string{corev1.LabelTopologyRegion: region, corev1.LabelTopologyZone: form.zone}
		kube.AddNode(node)
	}
	found, printed := checked(t, cloud, kube)
	assert.Equal(t, safe, found.Verdict)
	assert.Contains(t, printed, "west-1")
	assert.NotContains(t, printed, "replacement")
}

func TestWithoutARegionPreflightChecksThatOfTheNodes(t *testing.T) {
	cloud, kube := openstacktest.New(t, "east", "west"), kubesim.New()
	kube.AddNode(kubesim.Joined("worker", "openstack:///"+cloud.Region("west").AddServer("worker").ID))
	cfg := cloud.Config()
	cfg.Regions = cfg.Regions[:1]
	cfg.Regions[0].KeystoneRegion = ""
	pool, err := regions.New(cfg, regions.Options{})
	require.NoError(t, err)
	found, err := newChecker(pool, "kubernetes", io.Discard).check(t.Context(), kube.Client)
	require.NoError(t, err)
	assert.Equal(t, safe, found.Verdict)
	assert.Equal(t, "west", pool.Default().KeystoneRegion())
}

// emptyCluster starts an API server that refuses one path, and answers all others with an empty list.
func emptyCluster(t *testing.T, refused string) (url, kubeconfig string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == refused {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, "{}")
	}))
	t.Cleanup(server.Close)
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c}}]
clusters: [{name: c, cluster: {server: %q}}]
`, server.URL), 0o600))
	return server.URL, kubeconfig
}

func TestOnlyACheckedClusterIsSafe(t *testing.T) {
	conf, err := openstacktest.New(t, "east").Config().MarshalCloudConf()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "cloud.conf")
	require.NoError(t, os.WriteFile(path, conf, 0o600))
	url, open := emptyCluster(t, "")
	_, withoutNodes := emptyCluster(t, "/api/v1/nodes")
	_, withoutServices := emptyCluster(t, "/api/v1/services")

	for name, tc := range map[string]struct {
		byDefault, byFlag string
		want              verdict
		says              string
	}{
		"no kubeconfig":       {path + ".missing", "", unknown, "no kubeconfig was found"},
		"the default one":     {open, "", safe, "Cluster: " + url},
		"the flag wins":       {withoutNodes, open, safe, "Cluster: " + url},
		"unreadable Nodes":    {withoutNodes, "", unknown, "listing Nodes"},
		"unreadable Services": {withoutServices, "", unknown, "listing Services"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KUBECONFIG", tc.byDefault)
			var out bytes.Buffer
			outcome, err := run(t.Context(), []string{"--cloud-config", path, "--kubeconfig", tc.byFlag}, &out, io.Discard)
			require.NoError(t, err)
			assert.Equal(t, tc.want, outcome, out.String())
			assert.Contains(t, out.String(), tc.says)
		})
	}
}

func TestRegionsAsJSON(t *testing.T) {
	east := openstacktest.New(t, "east").Region("east")
	auth, path := east.Auth(openstacktest.AuthApplicationCredential), filepath.Join(t.TempDir(), "cloud.conf")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "[Global]\nauth-url=%s\napplication-credential-id=%s\napplication-credential-secret=%q\nregion=east\n",
		auth.URL, auth.ApplicationCredentialID, string(auth.ApplicationCredentialSecret)), 0o600))

	var out bytes.Buffer
	outcome, err := run(t.Context(), []string{"--cloud-config", path, "-o", "json"}, &out, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, unknown, outcome)
	var got report
	require.NoError(t, json.Unmarshal(out.Bytes(), &got))
	assert.Equal(t, safe, got.Regions[0].Verdict)
	assert.Equal(t, east.ProjectID(), got.Regions[0].Project)
	assert.Equal(t, []string{"Nova 2.100", "Neutron 2.0", "Barbican"}, got.Regions[0].Services)
	assert.Equal(t, "Octavia 2.30 (amphora)", got.Regions[0].Backend)

	for _, args := range [][]string{nil, {"--cloud-config", path, "-o", "xml"}, {"--cloud-config", path + ".missing"}, {"--cloud-config", path, "--kubeconfig", path + ".missing"}} {
		outcome, err := run(t.Context(), args, &out, io.Discard)
		assert.Error(t, err, args)
		assert.Equal(t, 2, outcome.exitCode())
	}
}

func TestServicesWhoseTrafficCrossesRegionsAreListed(t *testing.T) {
	cloud, kube := openstacktest.New(t, "east", "west"), kubesim.New()
	for _, region := range []string{"east", "west"} {
		server := cloud.Region(region).AddServer(region)
		node := kubesim.Joined(region, "openstack://"+region+"/"+server.ID)
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}
		kube.AddNode(node)
	}
	svc := kubesim.Balanced("web", 80)
	svc.Annotations["loadbalancer.openstack.org/region"] = "*"
	kube.AddService(svc)
	_, printed := checked(t, cloud, kube)
	assert.Regexp(t, "default/web.*set spec.trafficDistribution", printed)
}
