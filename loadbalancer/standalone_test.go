package loadbalancer_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/loadbalancer/inventory"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// apiServers returns a Spec with no members.
func (w *world) apiServers(owner string, regionNames ...string) loadbalancer.Spec {
	spec := loadbalancer.Spec{Owner: owner, Ports: []loadbalancer.Port{{Port: 443, MemberPort: 6443}}}
	for _, name := range regionNames {
		subnetID := w.cloud.Region(name).Network("private").Subnets[0].ID
		spec.Regions = append(spec.Regions, loadbalancer.RegionSpec{Name: name, SubnetID: subnetID})
	}
	return spec
}

func (w *world) asMembers(names ...string) (members []loadbalancer.Member) {
	for _, name := range names {
		members = append(members, loadbalancer.Member{ServerID: w.servers[name].ID, Address: w.servers[name].Ports[0].FixedIPs[0]})
	}
	return members
}

// standalone returns a new process that has no Kubernetes client.
func (w *world) standalone() *loadbalancer.LoadBalancer {
	pool, err := regions.New(w.cfg, regions.Options{Transport: w.cloud.Transport()})
	require.NoError(w.t, err)
	return loadbalancer.New(pool, loadbalancer.Options{})
}

func (w *world) ensureStandalone(spec loadbalancer.Spec, state loadbalancer.State) loadbalancer.Result {
	w.t.Helper()
	result, err := w.standalone().EnsureStandalone(w.t.Context(), spec, state)
	require.NoError(w.t, err)
	return result
}

func TestTheLifeOfAStandaloneBalancer(t *testing.T) {
	for _, provider := range []string{"amphora", "ovn"} {
		t.Run(provider, func(t *testing.T) {
			inWorld(t, in("east", "west"), func(w *world) {
				w.configure(func(lb *config.LoadBalancer) { // All but the provider are meant for Services.
					lb.Provider, lb.NodeSelector, lb.Drain, lb.DrainNodes = &provider, "pool=web", true, true
					lb.CreateMonitor, lb.DefaultTLSContainerRef = new(false), new("https://barbican.example/v1/containers/1")
				})
				spec := w.apiServers("default/prod, größe", "east", "west")
				first := w.ensureStandalone(spec, "")
				for _, region := range first.Regions {
					assert.Equal(t, w.cloud.Region(region.Region).FloatingIPs()[0].Address, region.Address)
					assert.Empty(t, region.Warnings)
				}

				spec.Regions[0].Members, spec.Regions[1].Members = w.asMembers("east-1", "east-2"), w.asMembers("west-1")
				assert.Equal(t, first, w.ensureStandalone(spec, first.State))
				listener := w.balancer("east").Listeners[0]
				assert.Equal(t, []string{"TCP", "TCP"}, []string{listener.Protocol, listener.Pool.Monitor.Type})
				require.Len(t, listener.Pool.Members, 2)
				assert.Equal(t, []int{443, 6443}, []int{listener.Port, listener.Pool.Members[0].Port})
				assert.Len(t, w.east.SecurityGroups(), 2, "the members' own group does not admit 6443")

				w.cloud.ResetRequests()
				assert.Equal(t, first, w.ensureStandalone(spec, first.State))
				assert.Equal(t, first, w.ensureStandalone(spec, ""), "the State is lost")
				assert.Empty(t, w.writes())

				spec.Regions[1].Members = nil
				assert.Equal(t, first, w.ensureStandalone(spec, first.State))
				assert.Empty(t, w.balancer("west").Listeners[0].Pool.Members)

				last, err := w.standalone().DeleteStandalone(w.t.Context(), spec, first.State)
				require.NoError(t, err)
				assert.Empty(t, last.State)
				w.assertNothingLeft()
			})
		})
	}
}

func TestADeadRegionHidesNoOtherAddress(t *testing.T) {
	inWorld(t, in("east", "west"), func(w *world) {
		spec := w.apiServers("prod", "east", "west")
		undo := w.east.Fail(openstacktest.Fault{Frozen: true})
		ctx, cancel := context.WithTimeout(w.t.Context(), 30*time.Second)
		defer cancel()
		result, err := w.standalone().EnsureStandalone(ctx, spec, "")
		require.ErrorContains(t, err, `region "east"`)
		assert.Error(t, result.Regions[0].Err)
		assert.NoError(t, result.Regions[1].Err)
		assert.True(t, result.Regions[1].Address.IsValid())

		undo()
		both := w.ensureStandalone(spec, result.State)
		w.east.Fail(openstacktest.Fault{Down: true})
		result, err = w.standalone().EnsureStandalone(w.t.Context(), spec, both.State)
		require.Error(t, err)
		assert.Equal(t, both.State, result.State)
		assert.Equal(t, both.Regions[0].Address, result.Regions[0].Address)

		result, err = w.standalone().DeleteStandalone(w.t.Context(), w.apiServers("prod", "west"), both.State)
		require.ErrorContains(t, err, `region "east"`)
		assert.Empty(t, w.leftovers("west"))
		assert.Contains(t, result.State, both.Regions[0].Address.String())
	})
}

func TestAStandaloneBalancerLeavesARegionOnceAnotherServes(t *testing.T) {
	inWorld(t, in("east", "west"), func(w *world) {
		inEast := w.ensureStandalone(w.apiServers("prod", "east"), "")
		spec := w.apiServers("prod", "west")
		result, err := w.standalone().EnsureStandalone(w.t.Context(), spec, inEast.State)
		require.ErrorContains(t, err, "stays until")
		assert.Len(t, w.east.LoadBalancers(), 1)

		spec.Regions[0].Members = w.asMembers("west-1")
		result = w.ensureStandalone(spec, result.State)
		assert.Empty(t, w.leftovers("east"))
		assert.NotContains(t, result.State, "east")
	})
}

func TestAStandaloneBalancerKeepsItsAddressAndItsRanges(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		spec := w.apiServers("prod", "east")
		spec.SourceRanges = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
		first := w.ensureStandalone(spec, "")
		w.east.DeleteLoadBalancer(w.balancer("east").ID)
		assert.Equal(t, first.Regions[0].Address, w.ensureStandalone(spec, first.State).Regions[0].Address)
		assert.Equal(t, spec.SourceRanges, w.balancer("east").Listeners[0].AllowedCIDRs)

		spec.Internal = true
		assert.Equal(t, w.balancer("east").VIP, w.ensureStandalone(spec, first.State).Regions[0].Address)
	})
}

func TestAFullQuotaOfBalancersCanBeClassified(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.east.SetQuota(openstacktest.Quota{LoadBalancers: 1})
		w.ensureStandalone(w.apiServers("first", "east"), "")
		result, _ := w.standalone().EnsureStandalone(w.t.Context(), w.apiServers("second", "east"), "")
		assert.ErrorIs(t, regions.Classify(result.Regions[0].Err), regions.ErrQuota)
	})
}

// Callers and clouds store these.
func TestWhatAStandaloneBalancerStores(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		result := w.ensureStandalone(w.apiServers("default/prod", "east"), "")
		b := w.balancer("east")
		assert.JSONEq(t, `{"owner":"default/prod","regions":{"east":{"id":"`+b.ID+`","address":"`+result.Regions[0].Address.String()+`"}}}`, string(result.State))
		assert.ElementsMatch(t, []string{
			"kube_service_default/prod_standalone_43821cea",
			"regionstack_a134398cc72c5636_43821cea-8fb3-5d43-908d-20f68a82d104",
			"regionstack_cluster_43821cea-8fb3-5d43-908d-20f68a82d104",
		}, b.Tags)
	})
}

func TestABadSpecOrStateMakesNoRequest(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		others := w.ensureStandalone(w.apiServers("other", "east"), "").State
		w.cloud.ResetRequests()
		for want, edit := range map[string]func(*loadbalancer.Spec){
			`the Owner is ""`:        func(s *loadbalancer.Spec) { s.Owner = "" },
			"1 to 150 bytes":         func(s *loadbalancer.Spec) { s.Owner = strings.Repeat("x", 151) },
			`unknown region "north"`: func(s *loadbalancer.Spec) { s.Regions[0].Name = "north" },
			"there are no Regions":   func(s *loadbalancer.Spec) { s.Regions = nil },
			`"east" is listed twice`: func(s *loadbalancer.Spec) { s.Regions = append(s.Regions, s.Regions...) },
			"there are no Ports":     func(s *loadbalancer.Spec) { s.Ports = nil },
			"out of range":           func(s *loadbalancer.Spec) { s.Ports[0].MemberPort = 70000 },
			"443 is listed twice":    func(s *loadbalancer.Spec) { s.Ports = append(s.Ports, s.Ports...) },
			"the zero Prefix":        func(s *loadbalancer.Spec) { s.SourceRanges = make([]netip.Prefix, 1) },
			"give it a server's ID":  func(s *loadbalancer.Spec) { s.Regions[0].Members = make([]loadbalancer.Member, 1) },
			"ID and an IPv6 address": func(s *loadbalancer.Spec) { s.IPv6, s.Regions[0].Members = true, w.asMembers("east-1") },
		} {
			spec := w.apiServers("prod", "east")
			edit(&spec)
			result, err := w.standalone().EnsureStandalone(w.t.Context(), spec, "kept")
			assert.ErrorContains(t, err, want)
			assert.EqualValues(t, "kept", result.State)
		}
		for want, state := range map[string]loadbalancer.State{`belongs to the owner "other"`: others, "cannot be read": "{", `the owner ""`: "{}"} {
			_, err := w.standalone().EnsureStandalone(w.t.Context(), w.apiServers("prod", "east"), state)
			assert.ErrorContains(t, err, want)
			_, err = w.standalone().DeleteStandalone(w.t.Context(), w.apiServers("prod", "east"), state)
			assert.ErrorContains(t, err, want)
		}
		assert.Empty(t, w.cloud.Requests())
	})
}

func TestSweepKnowsAStandaloneBalancerByItsOwner(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		clusterID := w.AddAPIService()
		spec := w.apiServers(strings.Repeat("long/", 30), "east")
		spec.Regions[0].Members = w.asMembers("east-1")
		w.ensureStandalone(spec, "")

		items, err := inventory.Read(w.t.Context(), w.eastRegion(), w.Client)
		require.NoError(t, err)
		require.Len(t, items, 3)
		for _, item := range items {
			assert.Equal(t, spec.Owner, item.Owner, item.Kind)
			assert.False(t, item.Orphan)
		}
		assert.Empty(t, w.sweep(w.Client, clusterID))
		assert.Len(t, w.sweep(w.Client, items[0].Clusters[0]), 3, "its member is running")

		w.setServers("SHUTOFF")
		assert.Empty(t, w.sweep(nil, items[0].Clusters[0]))
		w.assertNothingLeft()
	})
}

func TestStandaloneMembersGetTheirGroupAfterItsCreateHasFailed(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		spec := w.apiServers("prod", "east")
		result := w.ensureStandalone(spec, "")
		spec.Regions[0].Members = w.asMembers("east-1")
		w.setNodeRules()
		before := len(w.east.SecurityGroups())
		w.east.Fail(openstacktest.Fault{Method: http.MethodPost, Path: "/security-groups", Status: http.StatusInternalServerError, Times: 1})
		result, err := w.standalone().EnsureStandalone(w.t.Context(), spec, result.State)
		require.Error(t, err)

		result = w.ensureStandalone(spec, result.State)
		assert.Empty(t, result.Regions[0].Warnings)
		assert.Len(t, w.east.SecurityGroups(), before+1)
	})
}

func TestStandaloneKeepsARegionWhileItsReplacementIsBlocked(t *testing.T) {
	inWorld(t, in("east", "west"), func(w *world) {
		w.configure(func(lb *config.LoadBalancer) { lb.NeverManageSecurityGroups = true })
		inEast := w.ensureStandalone(w.apiServers("prod", "east"), "")
		spec := w.apiServers("prod", "west")
		spec.Regions[0].Members = w.asMembers("west-1")
		_, err := w.standalone().EnsureStandalone(w.t.Context(), spec, inEast.State)
		require.ErrorContains(t, err, "members that it can reach")
		assert.Len(t, w.east.LoadBalancers(), 1)
	})
}

func TestAnotherProcessDeletesAStandaloneBalancerThatCommitsLate(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.east.Wrap("load-balancer", "POST /lbaas/loadbalancers", func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			body, _ := io.ReadAll(r.Body)
			late := r.Clone(context.WithoutCancel(r.Context()))
			late.Body = io.NopCloser(bytes.NewReader(body))
			time.AfterFunc(40*time.Second, func() { next.ServeHTTP(httptest.NewRecorder(), late) })
			rw.WriteHeader(http.StatusGatewayTimeout)
		})
		spec := w.apiServers("prod", "east")
		result, err := w.standalone().EnsureStandalone(w.t.Context(), spec, "")
		require.Error(t, err)
		for range 8 { // Each call is that of a new process.
			if result, err = w.standalone().DeleteStandalone(w.t.Context(), spec, result.State); err == nil {
				break
			}
			pass(time.Minute)
		}
		require.NoError(t, err)
		pass(time.Minute)
		assert.Empty(t, w.leftovers("east"))
	})
}
