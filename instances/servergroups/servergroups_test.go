package servergroups_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

const path = "/os-server-groups"

var control = servergroups.Spec{Name: "control"}

type rig struct {
	*openstacktest.Region
	t     *testing.T
	cloud *openstacktest.Cloud
	nova  *gophercloud.ServiceClient
}

// inBubble runs test on the first region of a cloud, with a fake clock.
func inBubble(t *testing.T, opts openstacktest.Options, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		opts.InMemory = true
		r := &rig{t: t, cloud: openstacktest.NewWithOptions(t, opts)}
		r.Region = r.cloud.Region(r.cloud.Config().Regions[0].Name())
		r.nova = r.login(r.Name(), openstacktest.AuthPassword)
		test(t, r)
		assert.Zero(t, servergroups.TurnsTaken())
	})
}

func upTo(microversion string) openstacktest.Options {
	return openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east", MaxMicroversion: microversion}}}
}

// login returns a client that shares nothing with any other.
func (r *rig) login(region string, mode openstacktest.AuthMode) *gophercloud.ServiceClient {
	cfg := r.cloud.Config()
	for i := range cfg.Regions {
		cfg.Regions[i].Auth = r.Auth(mode)
	}
	pool := must(regions.New(cfg, regions.Options{Transport: r.cloud.Transport()}))
	return must(must(pool.Region(region)).Compute(r.t.Context()))
}

func (r *rig) ensure(spec servergroups.Spec) (servergroups.Group, bool, error) {
	return servergroups.Ensure(r.t.Context(), r.nova, spec)
}

func (r *rig) add(name string) string {
	return r.AddServerGroup(openstacktest.ServerGroup{Name: name, Policy: "soft-anti-affinity"}).ID
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// intercept lets edit see each request of the rig's client before it is sent.
func (r *rig) intercept(edit func(*http.Request)) {
	next := r.nova.HTTPClient.Transport
	r.nova.HTTPClient.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		edit(req)
		return next.RoundTrip(req)
	})
}

func TestEachPolicyOnEachMicroversion(t *testing.T) {
	for _, tt := range []struct {
		policy         servergroups.Policy
		perHost, needs int
	}{
		{servergroups.Affinity, 0, 1}, {servergroups.AntiAffinity, 0, 1}, {servergroups.SoftAffinity, 0, 15},
		{servergroups.SoftAntiAffinity, 0, 15}, {servergroups.AntiAffinity, 2, 64},
	} {
		for _, minor := range []int{1, 14, 15, 60, 63, 64, 100} {
			inBubble(t, upTo(fmt.Sprint("2.", minor)), func(t *testing.T, r *rig) {
				spec := servergroups.Spec{Name: "a&b=c %2F é", Policy: tt.policy, MaxServersPerHost: tt.perHost}
				group, created, err := r.ensure(spec)
				if minor < tt.needs {
					require.ErrorIs(t, err, servergroups.ErrUnsupported)
					assert.Regexp(t, fmt.Sprintf(`needs compute microversion 2\.%d, .* stops at 2\.%d:`, tt.needs, minor), err.Error())
					assert.Empty(t, r.ServerGroups())
					return
				}
				require.NoError(t, err)
				assert.True(t, created)
				assert.Equal(t, spec, group.Spec)
				assert.Equal(t, []openstacktest.ServerGroup{{
					ID: group.ID, Name: spec.Name, ProjectID: r.ProjectID(), Policy: string(tt.policy), MaxServersPerHost: tt.perHost,
				}}, r.ServerGroups())

				r.cloud.ResetRequests()
				again, created, err := r.ensure(spec)
				require.NoError(t, err)
				assert.False(t, created)
				assert.Equal(t, group, again)
				assert.Len(t, r.cloud.Requests(), 3, "the microversion, a page, and the end")
			})
		}
	}
}

func TestOneServerAHostIsPlainAntiAffinity(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		r.AddServerGroup(openstacktest.ServerGroup{Name: "one", Policy: "anti-affinity", MaxServersPerHost: 1})
		_, _, err := r.ensure(servergroups.Spec{Name: "one", Policy: servergroups.AntiAffinity})
		assert.NoError(t, err)
	})
	inBubble(t, upTo("2.60"), func(t *testing.T, r *rig) {
		_, _, err := r.ensure(servergroups.Spec{Name: "one", Policy: servergroups.AntiAffinity, MaxServersPerHost: 1})
		assert.NoError(t, err)
	})
}

func TestClientIsNeitherChangedNorObeyed(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		headers := func() map[string]string {
			return map[string]string{"openstack-api-version": "compute 2.3", "X-Trace": "1"}
		}
		r.nova.Microversion, r.nova.MoreHeaders = "2.3", headers()
		want := *r.nova
		want.MoreHeaders = headers()
		r.intercept(func(req *http.Request) { assert.Equal(t, "1", req.Header.Get("X-Trace")) })
		group, _, err := r.ensure(control)
		require.NoError(t, err)
		require.NoError(t, servergroups.Delete(t.Context(), r.nova, group.ID))
		assert.Equal(t, want, *r.nova)
	})
}

func TestConcurrentCallersGetOneGroupInEachProjectAndRegion(t *testing.T) {
	opts := openstacktest.Options{Latency: 30 * time.Millisecond, Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west", MaxMicroversion: "2.60"}}}
	inBubble(t, opts, func(t *testing.T, r *rig) {
		var callers sync.WaitGroup
		var mu sync.Mutex
		got, creations := map[string]int{}, 0
		for _, region := range []string{"east", "west"} {
			for _, mode := range []openstacktest.AuthMode{openstacktest.AuthPassword, openstacktest.AuthOtherProject} {
				for range 5 {
					callers.Go(func() {
						group, created, err := servergroups.Ensure(t.Context(), r.login(region, mode), control)
						assert.NoError(t, err)
						mu.Lock()
						defer mu.Unlock()
						got[group.ID]++
						if created {
							creations++
						}
					})
				}
			}
		}
		callers.Wait()
		want := map[string]int{}
		for _, g := range append(r.ServerGroups(), r.cloud.Region("west").ServerGroups()...) {
			want[g.ID] = 5
		}
		assert.Len(t, want, 4)
		assert.Equal(t, want, got)
		assert.Equal(t, 4, creations)
	})
}

func TestStuckCreateHoldsOnlyItsOwnName(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		undo := r.Fail(openstacktest.Fault{Method: "POST", Path: path, Frozen: true, Times: 1})
		var first sync.WaitGroup
		first.Go(func() { _, _, _ = r.ensure(control) })
		synctest.Wait()

		start := time.Now()
		_, _, err := r.ensure(servergroups.Spec{Name: "workers"})
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, _, err = servergroups.Ensure(ctx, r.nova, control)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(start))
		undo()
		first.Wait()
		assert.Len(t, r.ServerGroups(), 2)
	})
}

func TestRetryAfterAnyFaultGetsOneGroup(t *testing.T) {
	for _, fault := range []openstacktest.Fault{{LoseReply: true}, {CutBody: true}, {Down: true}, {ProxyNotFound: true}, {Status: 500}, {Status: 403}, {Status: 200}} {
		for skip := range 4 {
			inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
				fault.Path, fault.Skip = path, skip
				undo := r.Fail(fault)
				_, _, err := r.ensure(control)
				require.Error(t, err, "%+v", fault)
				for _, verdict := range []error{servergroups.ErrNotFound, servergroups.ErrQuota, servergroups.ErrUnsupported} {
					require.NotErrorIs(t, err, verdict, "%+v", fault)
				}
				undo()
				r.nova = r.login(r.Name(), openstacktest.AuthPassword) // as after a restart
				group, _, err := r.ensure(control)
				require.NoError(t, err)
				require.Len(t, r.ServerGroups(), 1)
				assert.Equal(t, r.ServerGroups()[0].ID, group.ID)
			})
		}
	}
}

func TestFindReadsEveryPageAndOnlyTheExactName(t *testing.T) {
	for _, size := range []int{1, 2, 3, 1000} {
		inBubble(t, openstacktest.Options{PageSize: size}, func(t *testing.T, r *rig) {
			r.AddServerGroup(openstacktest.ServerGroup{Name: "control", Policy: "affinity", ProjectID: r.OtherProjectID()})
			for _, name := range []string{"Control", "control-1", "contro", ".*", "a", "b"} {
				id := r.add(name)
				assert.Equal(t, id, must(servergroups.Find(t.Context(), r.nova, name)).ID)
				_, err := servergroups.Find(t.Context(), r.nova, "control")
				assert.ErrorIs(t, err, regions.ErrNotFound)
			}
		})
	}
}

func TestDeletionBetweenPagesHidesNoGroup(t *testing.T) {
	inBubble(t, openstacktest.Options{PageSize: 2}, func(t *testing.T, r *rig) {
		first, _, id := r.add("a"), r.add("b"), r.add("control")
		other := r.login(r.Name(), openstacktest.AuthPassword)
		r.intercept(func(req *http.Request) {
			if offset := req.URL.Query().Get("offset"); offset != "" && offset != "0" {
				assert.NoError(t, servergroups.Delete(t.Context(), other, first))
			}
		})
		group, err := servergroups.Find(t.Context(), r.nova, "control")
		require.NoError(t, err)
		assert.Equal(t, id, group.ID)
	})
}

func TestListThatIgnoresTheOffsetEnds(t *testing.T) {
	for _, size := range []int{1, 2} {
		inBubble(t, openstacktest.Options{PageSize: size}, func(t *testing.T, r *rig) {
			_, _, _ = r.add("a"), r.add("b"), r.add("control")
			r.intercept(func(req *http.Request) { req.URL.RawQuery = "" })
			_, _, err := r.ensure(control)
			assert.ErrorContains(t, err, "kept changing")
		})
	}
}

func TestConflictsNameTheGroups(t *testing.T) {
	inBubble(t, openstacktest.Options{PageSize: 2}, func(t *testing.T, r *rig) {
		check := func(spec servergroups.Spec, kind error, ids ...string) {
			t.Helper()
			_, _, err := r.ensure(spec)
			require.ErrorIs(t, err, kind)
			conflict, ok := errors.AsType[*servergroups.ConflictError](err)
			require.True(t, ok)
			require.Len(t, conflict.Groups, len(ids))
			for i, id := range ids {
				assert.Equal(t, id, conflict.Groups[i].ID)
				assert.ErrorContains(t, err, id)
			}
		}
		id := r.AddServerGroup(openstacktest.ServerGroup{Name: "control", Policy: "anti-affinity", MaxServersPerHost: 2}).ID
		check(control, servergroups.ErrMismatch, id)
		check(servergroups.Spec{Name: "control", Policy: servergroups.AntiAffinity}, servergroups.ErrMismatch, id)
		r.add("between")
		twin := r.add("control")
		check(control, servergroups.ErrAmbiguous, id, twin)
		check(control, regions.ErrAmbiguous, id, twin)
		assert.Len(t, r.ServerGroups(), 3)
	})
}

func TestFullQuotaStopsOnlyNewGroups(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		r.SetQuota(openstacktest.Quota{ServerGroups: 1})
		for range 2 {
			_, _, err := r.ensure(control)
			require.NoError(t, err)
		}
		_, created, err := r.ensure(servergroups.Spec{Name: "workers"})
		require.ErrorIs(t, err, servergroups.ErrQuota)
		assert.ErrorContains(t, err, "server_groups quota")
		assert.False(t, created)
	})
}

func TestDelete(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		id := r.add("control")
		member := r.AddServer("control-1", func(s *openstacktest.Server) { s.Group = id })
		err := servergroups.Delete(t.Context(), r.nova, id)
		require.ErrorIs(t, err, servergroups.ErrInUse)
		assert.ErrorContains(t, err, member.ID)

		r.DeleteServer(member.ID)
		for skip := range 2 {
			undo := r.Fail(openstacktest.Fault{Path: path, ProxyNotFound: true, Skip: skip})
			require.Error(t, servergroups.Delete(t.Context(), r.nova, id), "a proxy's 404 is not Nova's")
			undo()
			r.nova = r.login(r.Name(), openstacktest.AuthPassword) // The old client pauses after an outage.
		}
		require.Len(t, r.ServerGroups(), 1)
		for range 2 {
			require.NoError(t, servergroups.Delete(t.Context(), r.nova, id))
			assert.Empty(t, r.ServerGroups())
		}
	})
}

func TestBadInputMakesNoRequest(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		r.cloud.ResetRequests()
		for _, spec := range []servergroups.Spec{
			{}, {Name: " a"}, {Name: "a\nb"}, {Name: "\xff"}, {Name: strings.Repeat("a", 256)}, {Name: "a", Policy: "Affinity"},
			{Name: "a", MaxServersPerHost: 2}, {Name: "a", Policy: servergroups.AntiAffinity, MaxServersPerHost: -1},
		} {
			_, _, err := r.ensure(spec)
			assert.ErrorIs(t, err, servergroups.ErrInvalid, "%+v", spec)
		}
		for _, id := range []string{"", "control", "../servers/x"} {
			assert.ErrorIs(t, servergroups.Delete(t.Context(), r.nova, id), servergroups.ErrInvalid)
		}
		for name, client := range map[string]*gophercloud.ServiceClient{"": r.nova, "a": nil, "b": {}} {
			_, err := servergroups.Find(t.Context(), client, name)
			assert.ErrorIs(t, err, servergroups.ErrInvalid)
		}
		assert.Empty(t, r.cloud.Requests())
	})
}
