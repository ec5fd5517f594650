package conformance_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/attachinterfaces"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/providers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/attributestags"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/external"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/internal/rigs/lab"
	"github.com/regionstack/regionstack/openstacktest"
)

const clusterCIDR = "10.81.0.0/24"

// cluster builds and deletes what Cluster API's OpenStack provider does for a cluster of one
// machine. It uses gophercloud alone. Whatever it makes has its name, as a name and as a tag.
type cluster struct {
	name string
	// The region has an image of this name and tag, this flavor, this zone, and an external network "public".
	imageName, imageTag, flavorID, zone string

	nova, neutron, glance, octavia *gophercloud.ServiceClient
	cinder                         *gophercloud.ServiceClient // nil if the region has none

	externalID, networkID, subnetID, routerID, groupID string
	portID, subportID, trunkID                         string
	volumeID, serverID, balancerID, floatingIPID       string
}

func TestFakeCluster(t *testing.T) {
	r := openstacktest.NewWithOptions(t, openstacktest.Options{PageSize: pageSize}).Region("RegionOne")
	r.AddImage(openstacktest.Image{Name: "node", Tags: []string{"current"}})
	r.AddImage(openstacktest.Image{Name: "node-old", Tags: []string{"old"}})
	networksBefore, groupsBefore := r.Networks(), r.SecurityGroups()

	auth := r.Auth(openstacktest.AuthApplicationCredential)
	provider := must(openstack.AuthenticatedClient(t.Context(), gophercloud.AuthOptions{
		IdentityEndpoint: auth.URL, ApplicationCredentialID: auth.ApplicationCredentialID, ApplicationCredentialSecret: string(auth.ApplicationCredentialSecret),
	}))(t)
	where := gophercloud.EndpointOpts{Region: r.Name()}
	c := &cluster{
		name: "cluster", imageName: "node", imageTag: "current", flavorID: r.FlavorID("m1.small"), zone: "nova",
		cinder: must(openstack.NewBlockStorageV3(provider, where))(t),
	}
	c.run(t, provider, where)

	assert.Equal(t, networksBefore, r.Networks())
	assert.Equal(t, groupsBefore, r.SecurityGroups())
	for _, left := range []any{r.Ports(), r.Routers(), r.FloatingIPs(), r.Servers(), r.Volumes(), r.LoadBalancers()} {
		assert.Empty(t, left)
	}
}

func (c *cluster) run(t *testing.T, provider *gophercloud.ProviderClient, where gophercloud.EndpointOpts) {
	c.nova = must(openstack.NewComputeV2(provider, where))(t)
	c.nova.Microversion = "2.60"
	c.neutron = must(openstack.NewNetworkV2(provider, where))(t)
	c.glance = must(openstack.NewImageV2(provider, where))(t)
	c.octavia = must(openstack.NewLoadBalancerV2(provider, where))(t)
	defer c.deleteLeftovers(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"network", c.makeNetwork},
		{"security group", c.makeSecurityGroup},
		{"ports", c.makePorts},
		{"server", c.makeServer},
		{"load balancer", c.makeLoadBalancer},
		{"deletion", c.deleteAll},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

// must takes the results of a call, and ends the test if it has failed.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func listAll[T any](t *testing.T, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) []T {
	t.Helper()
	return must(extract(must(pager.AllPages(t.Context()))(t)))(t)
}

func listOne[T any](t *testing.T, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) T {
	t.Helper()
	all := listAll(t, pager, extract)
	require.Len(t, all, 1)
	return all[0]
}

func await(t *testing.T, what string, isDone func() bool) {
	t.Helper()
	for tries, deadline := 0, time.Now().Add(3*time.Minute); !isDone(); tries++ {
		require.True(t, time.Now().Before(deadline), "waiting for %s", what)
		pause(tries)
	}
}

func assertConflict(t *testing.T, kind string, err error) {
	t.Helper()
	assert.True(t, gophercloud.ResponseCodeIs(err, http.StatusConflict), "%v", err)
	assert.ErrorContains(t, err, `"`+kind+`"`)
}

func (c *cluster) tag(t *testing.T, kind, id string) {
	t.Helper()
	tags := []string{c.name, kind}
	assert.ElementsMatch(t, tags, must(attributestags.ReplaceAll(t.Context(), c.neutron, kind, id, attributestags.ReplaceAllOpts{Tags: tags}).Extract())(t))
	assert.ElementsMatch(t, tags, must(attributestags.List(t.Context(), c.neutron, kind, id).Extract())(t))
}

func (c *cluster) makeNetwork(t *testing.T) {
	ctx := t.Context()
	isExternal := external.ListOptsExt{ListOptsBuilder: networks.ListOpts{Name: "public"}, External: new(true)}
	c.externalID = listOne(t, networks.List(c.neutron, isExternal), networks.ExtractNetworks).ID
	assert.Empty(t, listAll(t, networks.List(c.neutron, networks.ListOpts{Name: c.name}), networks.ExtractNetworks))

	c.networkID = must(networks.Create(ctx, c.neutron, networks.CreateOpts{Name: c.name, AdminStateUp: new(true)}).Extract())(t).ID
	subnet := must(subnets.Create(ctx, c.neutron, subnets.CreateOpts{
		NetworkID: c.networkID, Name: c.name, IPVersion: 4, CIDR: clusterCIDR, DNSNameservers: []string{"192.0.2.53"},
	}).Extract())(t)
	c.subnetID = subnet.ID
	assert.Equal(t, "10.81.0.1", subnet.GatewayIP)
	assert.Equal(t, []subnets.AllocationPool{{Start: "10.81.0.2", End: "10.81.0.254"}}, subnet.AllocationPools)

	router := must(routers.Create(ctx, c.neutron, routers.CreateOpts{Name: c.name, GatewayInfo: &routers.GatewayInfo{NetworkID: c.externalID}}).Extract())(t)
	c.routerID = router.ID
	assert.Len(t, router.GatewayInfo.ExternalFixedIPs, 1)
	added := must(routers.AddInterface(ctx, c.neutron, c.routerID, routers.AddInterfaceOpts{SubnetID: c.subnetID}).Extract())(t)
	port := listOne(t, ports.List(c.neutron, ports.ListOpts{DeviceID: c.routerID}), ports.ExtractPorts)
	assert.Equal(t, added.PortID, port.ID)
	assert.Equal(t, []ports.IP{{SubnetID: c.subnetID, IPAddress: subnet.GatewayIP}}, port.FixedIPs)

	c.tag(t, "networks", c.networkID)
	c.tag(t, "subnets", c.subnetID)
	c.tag(t, "routers", c.routerID)
	for _, filter := range []networks.ListOpts{{Name: c.name}, {Tags: c.name + ",networks"}} {
		assert.Equal(t, []string{c.subnetID}, listOne(t, networks.List(c.neutron, filter), networks.ExtractNetworks).Subnets)
	}
	for _, filter := range []subnets.ListOpts{{Name: c.name}, {NetworkID: c.networkID, CIDR: clusterCIDR}, {TagsAny: c.name + ",none"}} {
		assert.Equal(t, []string{"192.0.2.53"}, listOne(t, subnets.List(c.neutron, filter), subnets.ExtractSubnets).DNSNameservers)
	}
	for _, filter := range []routers.ListOpts{{Name: c.name}, {Tags: c.name, NotTags: "none"}} {
		assert.Equal(t, c.externalID, listOne(t, routers.List(c.neutron, filter), routers.ExtractRouters).GatewayInfo.NetworkID)
	}
}

func (c *cluster) makeSecurityGroup(t *testing.T) {
	ctx := t.Context()
	c.groupID = must(groups.Create(ctx, c.neutron, groups.CreateOpts{Name: c.name}).Extract())(t).ID
	tcp := func(port int) rules.CreateOpts {
		return rules.CreateOpts{
			SecGroupID: c.groupID, Direction: rules.DirIngress, EtherType: rules.EtherType4,
			Protocol: rules.ProtocolTCP, PortRangeMin: port, PortRangeMax: port,
		}
	}
	etcd := tcp(2379)
	etcd.RemoteGroupID = c.groupID
	require.NoError(t, rules.Create(ctx, c.neutron, etcd).Err)
	assert.Len(t, must(rules.CreateBulk(ctx, c.neutron, []rules.CreateOpts{tcp(22), tcp(6443)}).Extract())(t), 2)
	require.NoError(t, groups.Update(ctx, c.neutron, c.groupID, groups.UpdateOpts{Description: new("control plane")}).Err)
	c.tag(t, "security-groups", c.groupID)

	group := listOne(t, groups.List(c.neutron, groups.ListOpts{Tags: c.name}), groups.ExtractGroups)
	assert.Equal(t, []string{c.name, "control plane"}, []string{group.Name, group.Description})
	assert.Len(t, group.Rules, 5, "with the two for egress that a new group has")
}

func (c *cluster) makePorts(t *testing.T) {
	ctx := t.Context()
	assert.Contains(t, listAll(t, availabilityzones.List(c.nova), availabilityzones.ExtractAvailabilityZones),
		availabilityzones.AvailabilityZone{ZoneName: c.zone, ZoneState: availabilityzones.ZoneState{Available: true}})
	require.NoError(t, extensions.Get(ctx, c.neutron, "trunk").Err)

	c.portID = must(ports.Create(ctx, c.neutron, ports.CreateOpts{
		NetworkID: c.networkID, Name: c.name, SecurityGroups: &[]string{c.groupID}, FixedIPs: []ports.IP{{SubnetID: c.subnetID, IPAddress: "10.81.0.10"}},
	}).Extract())(t).ID
	c.subportID = must(ports.Create(ctx, c.neutron, ports.CreateOpts{NetworkID: c.networkID, Name: c.name + "-vlan"}).Extract())(t).ID
	c.tag(t, "ports", c.portID)
	port := listOne(t, ports.List(c.neutron, ports.ListOpts{Name: c.name, NetworkID: c.networkID}), ports.ExtractPorts)
	assert.Equal(t, []string{c.portID, "DOWN", "10.81.0.10"}, []string{port.ID, port.Status, port.FixedIPs[0].IPAddress})
	assert.Equal(t, []string{c.groupID}, port.SecurityGroups)

	c.trunkID = must(trunks.Create(ctx, c.neutron, trunks.CreateOpts{Name: c.name, PortID: c.portID}).Extract())(t).ID
	subports := []trunks.Subport{{PortID: c.subportID, SegmentationType: "vlan", SegmentationID: 7}}
	assert.Equal(t, subports, must(trunks.AddSubports(ctx, c.neutron, c.trunkID, trunks.AddSubportsOpts{Subports: subports}).Extract())(t).Subports)
	assert.Equal(t, subports, must(trunks.GetSubports(ctx, c.neutron, c.trunkID).Extract())(t))
	c.tag(t, "trunks", c.trunkID)
	for _, filter := range []trunks.ListOpts{{Name: c.name, PortID: c.portID}, {Tags: c.name}} {
		assert.Equal(t, c.trunkID, listOne(t, trunks.List(c.neutron, filter), trunks.ExtractTrunks).ID)
	}
}

func (c *cluster) makeServer(t *testing.T) {
	ctx := t.Context()
	image := listOne(t, images.List(c.glance, images.ListOpts{Name: c.imageName}), images.ExtractImages)
	assert.Equal(t, image.ID, listOne(t, images.List(c.glance, images.ListOpts{Tags: []string{c.imageTag}}), images.ExtractImages).ID)
	assert.Equal(t, images.ImageStatusActive, must(images.Get(ctx, c.glance, image.ID).Extract())(t).Status)

	opts := servers.CreateOpts{
		Name: c.name, ImageRef: image.ID, FlavorRef: c.flavorID, AvailabilityZone: c.zone, Networks: []servers.Network{{Port: c.portID}}, Tags: []string{c.name},
	}
	if c.cinder != nil {
		c.makeRootVolume(t, image.ID)
		opts.ImageRef = ""
		opts.BlockDevice = []servers.BlockDevice{
			{SourceType: servers.SourceVolume, DestinationType: servers.DestinationVolume, UUID: c.volumeID, DeleteOnTermination: true},
		}
	}
	c.serverID = must(servers.Create(ctx, c.nova, opts, nil).Extract())(t).ID
	await(t, "the server", func() bool { return must(servers.Get(ctx, c.nova, c.serverID).Extract())(t).Status != "BUILD" })
	require.Equal(t, "ACTIVE", must(servers.Get(ctx, c.nova, c.serverID).Extract())(t).Status)

	attached := listOne(t, attachinterfaces.List(c.nova, c.serverID), attachinterfaces.ExtractInterfaces)
	assert.Equal(t, []string{c.portID, c.networkID}, []string{attached.PortID, attached.NetID})
	assert.Equal(t, []attachinterfaces.FixedIP{{SubnetID: c.subnetID, IPAddress: "10.81.0.10"}}, attached.FixedIPs)
	port := must(ports.Get(ctx, c.neutron, c.portID).Extract())(t)
	assert.Equal(t, []string{c.serverID, "compute:" + c.zone}, []string{port.DeviceID, port.DeviceOwner})
	await(t, "the trunk", func() bool { return must(trunks.Get(ctx, c.neutron, c.trunkID).Extract())(t).Status == "ACTIVE" })
	if c.cinder != nil {
		volume := must(volumes.Get(ctx, c.cinder, c.volumeID).Extract())(t)
		require.Equal(t, "in-use", volume.Status)
		assert.Equal(t, c.serverID, volume.Attachments[0].ServerID)
	}
}

func (c *cluster) makeRootVolume(t *testing.T, imageID string) {
	c.volumeID = must(volumes.Create(t.Context(), c.cinder, volumes.CreateOpts{Name: c.name, Size: 10, ImageID: imageID}, nil).Extract())(t).ID
	await(t, "the volume", func() bool {
		return listOne(t, volumes.List(c.cinder, volumes.ListOpts{Name: c.name}), volumes.ExtractVolumes).Status == "available"
	})
}

func (c *cluster) makeLoadBalancer(t *testing.T) {
	ctx := t.Context()
	offered := listAll(t, providers.List(c.octavia, nil), providers.ExtractProviders)
	assert.True(t, slices.ContainsFunc(offered, func(p providers.Provider) bool { return p.Name == "amphora" }), offered)
	assert.Empty(t, listAll(t, flavors.List(c.octavia, flavors.ListOpts{Name: c.name}), flavors.ExtractFlavors))

	balancer := must(loadbalancers.Create(ctx, c.octavia, loadbalancers.CreateOpts{Name: c.name, VipSubnetID: c.subnetID, Provider: "amphora"}).Extract())(t)
	c.balancerID = balancer.ID
	await(t, "the balancer", func() bool {
		return must(loadbalancers.Get(ctx, c.octavia, c.balancerID).Extract())(t).ProvisioningStatus == "ACTIVE"
	})

	floatingIP := must(floatingips.Create(ctx, c.neutron, floatingips.CreateOpts{FloatingNetworkID: c.externalID}).Extract())(t)
	c.floatingIPID = floatingIP.ID
	assert.Equal(t, "DOWN", floatingIP.Status)
	c.tag(t, "floatingips", c.floatingIPID)
	require.NoError(t, floatingips.Update(ctx, c.neutron, c.floatingIPID, floatingips.UpdateOpts{PortID: &balancer.VipPortID}).Err)
	await(t, "the floating IP", func() bool {
		return must(floatingips.Get(ctx, c.neutron, c.floatingIPID).Extract())(t).Status == "ACTIVE"
	})
	found := listOne(t, floatingips.List(c.neutron, floatingips.ListOpts{Tags: c.name}), floatingips.ExtractFloatingIPs)
	assert.Equal(t, []string{balancer.VipAddress, c.routerID}, []string{found.FixedIP, found.RouterID})
}

// deleteAll first tries to delete each thing too early.
func (c *cluster) deleteAll(t *testing.T) {
	ctx := t.Context()
	assertConflict(t, "NetworkInUse", networks.Delete(ctx, c.neutron, c.networkID).Err)
	assertConflict(t, "SubnetInUse", subnets.Delete(ctx, c.neutron, c.subnetID).Err)
	assertConflict(t, "RouterExternalGatewayInUseByFloatingIp", routers.Delete(ctx, c.neutron, c.routerID).Err)
	assertConflict(t, "RouterInterfaceInUseByFloatingIP", c.removeInterface(ctx))
	assertConflict(t, "SecurityGroupInUse", groups.Delete(ctx, c.neutron, c.groupID).Err)
	assertConflict(t, "PortInUseAsTrunkParent", ports.Delete(ctx, c.neutron, c.portID).Err)
	assertConflict(t, "PortInUseAsSubPort", ports.Delete(ctx, c.neutron, c.subportID).Err)

	require.NoError(t, floatingips.Delete(ctx, c.neutron, c.floatingIPID).Err)
	c.deleteBalancer(t)
	c.deleteServer(t)
	if c.cinder != nil {
		assert.True(t, lab.IsNotFound(volumes.Get(ctx, c.cinder, c.volumeID).Err), "the volume goes with its server")
	}
	assert.Empty(t, must(ports.Get(ctx, c.neutron, c.portID).Extract())(t).DeviceID, "the port outlasts its server")

	subports := trunks.RemoveSubportsOpts{Subports: []trunks.RemoveSubport{{PortID: c.subportID}}}
	assert.Empty(t, must(trunks.RemoveSubports(ctx, c.neutron, c.trunkID, subports).Extract())(t).Subports)
	require.NoError(t, ports.Delete(ctx, c.neutron, c.subportID).Err)
	for _, err := range c.deleteNetworking(ctx) {
		require.NoError(t, err)
	}
	assert.True(t, lab.IsNotFound(subnets.Get(ctx, c.neutron, c.subnetID).Err), "the subnet goes with its network")
}

func (c *cluster) removeInterface(ctx context.Context) error {
	return routers.RemoveInterface(ctx, c.neutron, c.routerID, routers.RemoveInterfaceOpts{SubnetID: c.subnetID}).Err
}

func (c *cluster) deleteBalancer(t *testing.T) {
	await(t, "the balancer to go", func() bool {
		return lab.IsNotFound(loadbalancers.Delete(t.Context(), c.octavia, c.balancerID, loadbalancers.DeleteOpts{Cascade: true}).Err)
	})
}

func (c *cluster) deleteServer(t *testing.T) {
	await(t, "the server to go", func() bool { return lab.IsNotFound(servers.Delete(t.Context(), c.nova, c.serverID).Err) })
}

// deleteNetworking deletes the trunk and all below it, and returns the result of each call.
func (c *cluster) deleteNetworking(ctx context.Context) []error {
	return []error{
		trunks.Delete(ctx, c.neutron, c.trunkID).Err,
		ports.Delete(ctx, c.neutron, c.portID).Err,
		groups.Delete(ctx, c.neutron, c.groupID).Err,
		c.removeInterface(ctx),
		routers.Delete(ctx, c.neutron, c.routerID).Err,
		networks.Delete(ctx, c.neutron, c.networkID).Err,
	}
}

// deleteLeftovers cleans up after a step that has failed. Calls for what was never made fail, and do no harm.
func (c *cluster) deleteLeftovers(t *testing.T) {
	if !t.Failed() {
		return
	}
	ctx := t.Context()
	floatingips.Delete(ctx, c.neutron, c.floatingIPID)
	if c.balancerID != "" {
		c.deleteBalancer(t)
	}
	if c.serverID != "" {
		c.deleteServer(t)
	}
	trunks.Delete(ctx, c.neutron, c.trunkID)
	ports.Delete(ctx, c.neutron, c.subportID)
	c.deleteNetworking(ctx)
}
