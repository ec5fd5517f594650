//go:build e2e && linux

package e2e_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// site is a region as plain gophercloud sees it, so that the code under test is not its own judge.
// Its methods do not use t.Context, which has ended by the time of clean-up.
type site struct {
	name             string
	ids              lab.IDs
	octavia, neutron *gophercloud.ServiceClient
}

func (c *cluster) site(t *testing.T, region string) *site {
	t.Helper()
	neutron := c.Network(t, region)
	octavia, err := openstack.NewLoadBalancerV2(neutron.ProviderClient, gophercloud.EndpointOpts{Region: region})
	require.NoError(t, err)
	return &site{region, c.IDs(t, region), octavia, neutron}
}

func listAll[T any](t *testing.T, pager pagination.Pager, extract func(pagination.Page) ([]T, error), keep func(T) bool) []T {
	t.Helper()
	pages, err := pager.AllPages(context.Background())
	require.NoError(t, err)
	all, err := extract(pages)
	require.NoError(t, err)
	return slices.DeleteFunc(all, func(item T) bool { return !keep(item) })
}

// balancers returns those that have the text in their name or in a tag.
func (s *site) balancers(t *testing.T, text string) []loadbalancers.LoadBalancer {
	t.Helper()
	return listAll(t, loadbalancers.List(s.octavia, nil), loadbalancers.ExtractLoadBalancers, func(b loadbalancers.LoadBalancer) bool {
		return strings.Contains(b.Name+" "+strings.Join(b.Tags, " "), text)
	})
}

// floatingIPs returns those that have the text in their description.
func (s *site) floatingIPs(t *testing.T, text string) []floatingips.FloatingIP {
	t.Helper()
	return listAll(t, floatingips.List(s.neutron, nil), floatingips.ExtractFloatingIPs, func(ip floatingips.FloatingIP) bool {
		return strings.Contains(ip.Description, text)
	})
}

// groups returns the security groups that have the text in their name.
func (s *site) groups(t *testing.T, text string) []groups.SecGroup {
	t.Helper()
	return listAll(t, groups.List(s.neutron, groups.ListOpts{}), groups.ExtractGroups, func(g groups.SecGroup) bool {
		return strings.Contains(g.Name, text)
	})
}

func (s *site) portsIn(t *testing.T, groupID string) []ports.Port {
	t.Helper()
	return listAll(t, ports.List(s.neutron, ports.ListOpts{SecurityGroups: []string{groupID}}), ports.ExtractPorts,
		func(p ports.Port) bool { return slices.Contains(p.SecurityGroups, groupID) })
}

// floatingIPAt returns the floating IP of a port, or "".
func (s *site) floatingIPAt(t *testing.T, portID string) string {
	t.Helper()
	for _, ip := range listAll(t, floatingips.List(s.neutron, floatingips.ListOpts{PortID: portID}), floatingips.ExtractFloatingIPs,
		func(ip floatingips.FloatingIP) bool { return ip.PortID == portID }) {
		return ip.FloatingIP
	}
	return ""
}

// allocate returns a new floating IP, which must still exist at the end of the test.
func (s *site) allocate(t *testing.T, opts floatingips.CreateOpts) *floatingips.FloatingIP {
	t.Helper()
	opts.FloatingNetworkID = s.ids.ExternalNetwork
	ip, err := floatingips.Create(t.Context(), s.neutron, opts).Extract()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, floatingips.Delete(context.Background(), s.neutron, ip.ID).ExtractErr()) })
	return ip
}

// createBalancer returns a balancer that is still pending, and deletes it at the end of the test.
func (s *site) createBalancer(t *testing.T, opts loadbalancers.CreateOpts) *loadbalancers.LoadBalancer {
	t.Helper()
	opts.VipSubnetID = s.ids.Subnet
	b, err := loadbalancers.Create(t.Context(), s.octavia, opts).Extract()
	require.NoError(t, err)
	t.Cleanup(func() { s.deleteBalancer(t, b.ID) })
	return b
}

func (s *site) awaitActive(t *testing.T, id string) (b *loadbalancers.LoadBalancer) {
	t.Helper()
	awaitEqual(t, "balancer "+id, "ACTIVE", func() string {
		var err error
		b, err = loadbalancers.Get(context.Background(), s.octavia, id).Extract()
		require.NoError(t, err)
		return b.ProvisioningStatus
	})
	return b
}

func (s *site) deleteBalancer(t *testing.T, id string) {
	t.Helper()
	awaitEqual(t, "balancer "+id, "DELETED", func() string {
		b, err := loadbalancers.Get(context.Background(), s.octavia, id).Extract()
		if lab.IsNotFound(err) {
			return "DELETED"
		}
		require.NoError(t, err)
		if !strings.HasPrefix(b.ProvisioningStatus, "PENDING_") {
			require.NoError(t, loadbalancers.Delete(context.Background(), s.octavia, id, loadbalancers.DeleteOpts{Cascade: true}).ExtractErr())
		}
		return b.ProvisioningStatus
	})
}

// purge deletes whatever has the text in its name or description.
func (s *site) purge(t *testing.T, text string) {
	t.Helper()
	ctx := context.Background()
	for _, b := range s.balancers(t, text) {
		s.deleteBalancer(t, b.ID)
	}
	for _, ip := range s.floatingIPs(t, text) {
		require.NoError(t, floatingips.Delete(ctx, s.neutron, ip.ID).ExtractErr())
	}
	for _, g := range s.groups(t, text) {
		for _, p := range s.portsIn(t, g.ID) {
			rest := slices.DeleteFunc(p.SecurityGroups, func(id string) bool { return id == g.ID })
			require.NoError(t, ports.Update(ctx, s.neutron, p.ID, ports.UpdateOpts{SecurityGroups: &rest}).Err)
		}
		require.NoError(t, groups.Delete(ctx, s.neutron, g.ID).ExtractErr())
	}
}

// frontend is a listener with all that is behind it.
type frontend struct {
	Protocol, PoolProtocol    string
	Method, Affinity, Monitor string
	ForwardedFor              bool
	// Sources is empty if everyone may connect.
	Sources string
	// Members are sorted, each as ADDRESS:PORT, with " probed at PORT" if that is another.
	Members []string
}

// frontends are a balancer's, by port.
type frontends map[int]frontend

// frontends returns nil unless the balancer was at rest, and had no pool without a listener.
func (s *site) frontends(t *testing.T, b *loadbalancers.LoadBalancer) frontends {
	t.Helper()
	if b.ProvisioningStatus != "ACTIVE" || len(b.Pools) != len(b.Listeners) {
		return nil
	}
	all := frontends{}
	for _, l := range b.Listeners {
		port, f, err := s.frontend(t.Context(), l.ID)
		if lab.IsNotFound(err) {
			return nil
		}
		require.NoError(t, err)
		all[port] = f
	}
	return all
}

func (s *site) frontend(ctx context.Context, listenerID string) (port int, f frontend, err error) {
	l, err := listeners.Get(ctx, s.octavia, listenerID).Extract()
	if err != nil {
		return 0, f, err
	}
	f = frontend{Protocol: l.Protocol, ForwardedFor: l.InsertHeaders["X-Forwarded-For"] == "true"}
	if sources := strings.Join(slices.Sorted(slices.Values(l.AllowedCIDRs)), ","); sources != "0.0.0.0/0" {
		f.Sources = sources
	}
	if l.DefaultPoolID == "" {
		return l.ProtocolPort, f, nil
	}
	pool, err := pools.Get(ctx, s.octavia, l.DefaultPoolID).Extract()
	if err != nil {
		return 0, f, err
	}
	f.PoolProtocol, f.Method, f.Affinity = pool.Protocol, pool.LBMethod, pool.Persistence.Type
	if pool.MonitorID != "" {
		monitor, err := monitors.Get(ctx, s.octavia, pool.MonitorID).Extract()
		if err != nil {
			return 0, f, err
		}
		f.Monitor = monitor.Type
	}
	for _, ref := range pool.Members {
		m, err := pools.GetMember(ctx, s.octavia, pool.ID, ref.ID).Extract()
		if err != nil {
			return 0, f, err
		}
		f.Members = append(f.Members, member(m.Address, m.ProtocolPort, m.MonitorPort))
	}
	slices.Sort(f.Members)
	return l.ProtocolPort, f, nil
}

func member(address string, port, probed int) string {
	if probed == 0 {
		return fmt.Sprintf("%s:%d", address, port)
	}
	return fmt.Sprintf("%s:%d probed at %d", address, port, probed)
}
