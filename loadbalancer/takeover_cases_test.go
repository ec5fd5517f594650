package loadbalancer_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// recording is what OCCM left in a real cloud, as the APIs returned it.
type recording struct {
	Balancer    lbaas.Balancer `json:"loadbalancer"`
	Listeners   []lbaas.Listener
	Pools       []lbaas.Pool
	Members     map[string][]lbaas.Member
	Monitors    []lbaas.Monitor `json:"healthmonitors"`
	FloatingIPs []neutron.FloatingIP
	Groups      []neutron.Group `json:"security_groups"`
	NodePorts   []neutron.Port  `json:"node_ports"`
	Subnet      neutron.Subnet
}

// TestTakeoverCases also runs the folders under $REGIONSTACK_TAKEOVER_CASES.
func TestTakeoverCases(t *testing.T) {
	t.Parallel()
	for _, root := range []string{filepath.Join("testdata", "takeover"), os.Getenv("REGIONSTACK_TAKEOVER_CASES")} {
		if root == "" {
			continue
		}
		cases, err := filepath.Glob(filepath.Join(root, "*", "case.json"))
		require.NoError(t, err)
		require.NotEmpty(t, cases, "cases under %s", root)
		for _, path := range cases {
			dir := filepath.Dir(path)
			t.Run(filepath.Base(dir), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { takeOver(t, dir) }) })
		}
	}
}

func takeOver(t *testing.T, dir string) {
	w, services := loadCase(t, dir)
	name := w.cfg.Regions[0].Name()
	before := w.balancer(name)
	w.start()

	assert.Equal(t, slices.Repeat([]string{"PUT /lbaas/loadbalancers/" + before.ID}, len(services)), w.writes())
	after := w.balancer(name)
	after.Tags = slices.DeleteFunc(after.Tags, func(tag string) bool { return strings.HasPrefix(tag, "regionstack_") })
	slices.Sort(after.Tags)
	slices.Sort(before.Tags)
	assert.Equal(t, before, after)
	for _, svc := range services {
		now, err := w.Client.CoreV1().Services(svc.Namespace).Get(t.Context(), svc.Name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, svc.Status.LoadBalancer, now.Status.LoadBalancer)
		assert.Subset(t, now.Annotations, svc.Annotations)
		assert.Equal(t, name+"="+before.ID, now.Annotations[prefix+"placed-in"], w.events(svc.Name))
	}
	w.assertSilent()

	for _, svc := range services {
		require.NoError(t, w.Client.CoreV1().Services(svc.Namespace).Delete(t.Context(), svc.Name, metav1.DeleteOptions{}))
		w.settle()
	}
	left, err := w.Client.CoreV1().Services("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Empty(t, left.Items)
	w.assertNothingLeft()
}

func readJSON[T any](t *testing.T, dir, name string) (value T) {
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &value))
	return value
}

func loadCase(t *testing.T, dir string) (*world, []*corev1.Service) {
	about := readJSON[struct {
		ClusterName string                       `json:"cluster_name"`
		Conf        map[string]map[string]string `json:"cloud_conf"`
	}](t, dir, "case.json")
	name := about.Conf["Global"]["region"]
	opts := in(name)
	opts.InMemory = true
	w := &world{Cluster: kubesim.New(), t: t, cloud: openstacktest.NewWithOptions(t, opts), cluster: about.ClusterName, stop: func() {}}
	t.Cleanup(func() {
		w.stop()
		pass(2 * time.Minute)
	})

	auth := w.cloud.Region(name).Auth(openstacktest.AuthApplicationCredential)
	conf := fmt.Appendf(nil, "[Global]\nauth-url=%s\napplication-credential-id=%s\napplication-credential-secret=%q\n",
		auth.URL, auth.ApplicationCredentialID, string(auth.ApplicationCredentialSecret))
	for section, keys := range about.Conf {
		for key, text := range keys {
			conf = fmt.Appendf(conf, "[%s]\n%s=%q\n", section, key, text)
		}
	}
	var err error
	w.cfg, err = config.Parse(conf, config.Options{})
	require.NoError(t, err)

	readJSON[recording](t, dir, "openstack.json").load(w.cloud.Region(name), about.Conf["LoadBalancer"]["floating-network-id"])
	for _, node := range readJSON[[]*corev1.Node](t, dir, "nodes.json") {
		w.AddNode(node)
	}
	services := readJSON[[]*corev1.Service](t, dir, "services.json")
	for _, svc := range services {
		w.AddService(svc)
	}
	return w, services
}

func (rec recording) load(r *openstacktest.Region, externalID string) {
	r.DeleteNetwork("private")
	r.AddNetwork(openstacktest.Network{ID: rec.Subnet.NetworkID, Name: "private", Subnets: []openstacktest.Subnet{{ID: rec.Subnet.ID, Prefix: rec.Subnet.CIDR}}})
	public := r.Network("public")
	public.ID, public.Subnets[0].ID = externalID, ""
	r.DeleteNetwork("public")
	r.AddNetwork(public)

	var groupIDs []string
	for _, g := range rec.Groups {
		group := openstacktest.SecurityGroup{ID: g.ID, Name: g.Name, Description: g.Description}
		for _, rule := range g.Rules {
			group.Rules = append(group.Rules, openstacktest.SecurityGroupRule{
				ID: rule.ID, Egress: rule.Direction == "egress", IPv6: rule.EtherType == "IPv6", Protocol: rule.Protocol,
				PortMin: rule.PortMin, PortMax: rule.PortMax, RemotePrefix: rule.Source, RemoteGroupID: rule.SourceGroupID,
			})
		}
		groupIDs = append(groupIDs, r.AddSecurityGroup(group).ID)
	}
	for _, p := range rec.NodePorts {
		port := openstacktest.Port{ID: p.ID, Tags: p.Tags}
		for _, ip := range p.FixedIPs {
			port.FixedIPs = append(port.FixedIPs, ip.Address)
		}
		r.AddServer("node", func(s *openstacktest.Server) { s.ID, s.Ports = p.DeviceID, []openstacktest.Port{port} })
		r.UpdatePort(p.ID, func(port *openstacktest.Port) {
			port.SecurityGroups = append(port.SecurityGroups, slices.DeleteFunc(p.SecurityGroups, func(id string) bool { return !slices.Contains(groupIDs, id) })...)
		})
	}

	b := rec.Balancer
	balancer := openstacktest.LoadBalancer{
		ID: b.ID, Name: b.Name, Description: b.Description, Tags: b.Tags, Provider: b.Provider,
		SubnetID: b.SubnetID, PortID: b.PortID, VIP: b.Address, Created: b.Created.Time(),
	}
	for _, l := range rec.Listeners {
		balancer.Listeners = append(balancer.Listeners, openstacktest.Listener{
			ID: l.ID, Name: l.Name, Protocol: l.Protocol, Port: l.Port, Tags: l.Tags, ConnectionLimit: *l.ConnectionLimit,
			InsertHeaders: l.Headers, TLSRef: l.TLSRef, AllowedCIDRs: l.AllowedCIDRs, Pool: rec.pool(l.PoolID),
			TimeoutClientData: *l.TimeoutClientData, TimeoutMemberData: *l.TimeoutMemberData,
			TimeoutMemberConnect: *l.TimeoutMemberConnect, TimeoutTCPInspect: *l.TimeoutTCPInspect,
		})
	}
	r.AddLoadBalancer(balancer)
	for _, ip := range rec.FloatingIPs {
		r.AddFloatingIP(openstacktest.FloatingIP{ID: ip.ID, Address: ip.Address, PortID: ip.PortID, Description: ip.Description, Created: ip.Created.Time()})
	}
}

func (rec recording) pool(id string) *openstacktest.Pool {
	p := rec.Pools[slices.IndexFunc(rec.Pools, func(p lbaas.Pool) bool { return p.ID == id })]
	pool := &openstacktest.Pool{ID: id, Name: p.Name, Protocol: p.Protocol, Algorithm: p.Algorithm}
	if p.Persistence != nil {
		pool.Persistence = p.Persistence.Type
	}
	for _, m := range rec.Members[id] {
		pool.Members = append(pool.Members, openstacktest.Member{ID: m.ID, Name: m.Name, SubnetID: m.SubnetID, Address: m.Address, Port: m.Port, MonitorPort: m.MonitorPort})
	}
	for _, m := range rec.Monitors {
		if m.ID == p.MonitorID {
			pool.Monitor = &openstacktest.Monitor{
				ID: m.ID, Name: m.Name, Type: m.Type, URLPath: m.Path, Disabled: !m.Enabled,
				Delay: m.Delay, Timeout: m.Timeout, MaxRetries: m.MaxRetries, MaxRetriesDown: m.MaxRetriesDown,
			}
		}
	}
	return pool
}
