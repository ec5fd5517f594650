package servergroups_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

var workers = servergroups.Spec{Owner: "default/prod", Name: "workers"}

func (r *rig) groupNames() (names []string) {
	for _, group := range r.ServerGroups() {
		names = append(names, group.Name)
	}
	return names
}

func (r *rig) bootInto(group servergroups.Group) error {
	opts := servers.CreateOpts{Name: "member", FlavorRef: r.FlavorID("m1.small"), ImageRef: "0a0a0a0a-0a0a-4a0a-8a0a-0a0a0a0a0a0a"}
	return servers.Create(r.t.Context(), r.nova, opts, group.Hint()).Err
}

func TestEachOwnerHasOnlyItsOwnGroups(t *testing.T) {
	// Clouds store these names.
	stored := map[servergroups.Spec]string{
		workers:                             "regionstack:default/prod:workers",
		{Owner: "default/prod2", Name: "w"}: "regionstack:default/prod2:w",
		{Owner: "a", Name: "b:c"}:           "regionstack:a:b:c",
		{Owner: "a:b", Name: "c"}:           "regionstack:a%3Ab:c",
		{Owner: "a%3Ab", Name: "c"}:         "regionstack:a%253Ab:c",
		{Owner: "größe .*", Name: "c"}:      "regionstack:größe .*:c",
	}
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		strangers := []string{"workers", "default/prod:workers", "regionstack:default/prod", "regionstack:default/prod:", "regionstack::x"}
		for _, name := range strangers {
			r.add(name)
		}
		for spec, name := range stored {
			_, created, err := r.ensure(spec)
			require.NoError(t, err)
			assert.True(t, created)
			assert.Contains(t, r.groupNames(), name)
		}
		for spec := range stored {
			owned := must(servergroups.List(t.Context(), r.nova, spec.Owner))
			require.Len(t, owned, 1, spec.Owner)
			assert.Equal(t, spec.Name, owned[0].Name)
			require.NoError(t, servergroups.DeleteOwned(t.Context(), r.nova, spec.Owner))
		}
		assert.ElementsMatch(t, strangers, r.groupNames())
	})
}

func TestALostReplyLeaksNoOwnedGroup(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		r.Fail(openstacktest.Fault{Method: http.MethodPost, Path: path, LoseReply: true, Times: 1})
		_, _, err := r.ensure(workers)
		require.ErrorIs(t, err, regions.ErrOutcomeUnknown)
		require.Len(t, r.ServerGroups(), 1)

		require.NoError(t, servergroups.DeleteOwned(t.Context(), r.nova, workers.Owner))
		assert.Empty(t, r.ServerGroups())
	})
}

func TestTwoProcessesSettleOnOneTwin(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		var others string
		var once sync.Once
		r.intercept(func(req *http.Request) {
			if req.Method == http.MethodPost {
				once.Do(func() { others = r.add("regionstack:default/prod:workers") })
			}
		})
		first, _, err := r.ensure(workers)
		require.NoError(t, err)
		twins := r.ServerGroups()
		require.Len(t, twins, 2)
		assert.Equal(t, min(twins[0].ID, twins[1].ID), first.ID)
		require.NotEmpty(t, others)

		used := servergroups.Group{ID: max(twins[0].ID, twins[1].ID)}
		require.NoError(t, r.bootInto(used))
		second, _, err := r.ensure(workers)
		require.NoError(t, err)
		assert.Equal(t, used.ID, second.ID, "members count for more than the ID")

		require.ErrorIs(t, servergroups.DeleteOwned(t.Context(), r.nova, workers.Owner), servergroups.ErrInUse)
		assert.Len(t, r.ServerGroups(), 1, "the empty twin has gone")
		r.DeleteServer(r.Servers()[0].ID)
		require.NoError(t, servergroups.DeleteOwned(t.Context(), r.nova, workers.Owner))
		assert.Empty(t, r.ServerGroups())
	})
}

func TestAnExistingGroupIsNeverCreated(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		spec := servergroups.Spec{Owner: "default/prod", Name: "rack", Existing: true}
		_, _, err := r.ensure(spec)
		require.ErrorIs(t, err, servergroups.ErrNotFound)
		assert.Empty(t, r.ServerGroups())

		r.AddServerGroup(openstacktest.ServerGroup{Name: "rack", Policy: "affinity"})
		group, created, err := r.ensure(spec)
		require.NoError(t, err)
		assert.False(t, created)
		assert.Equal(t, servergroups.Spec{Name: "rack", Policy: servergroups.Affinity}, group.Spec)
	})
}

func TestAFullGroupHasAnErrorOfItsOwn(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		group, _, err := r.ensure(workers)
		require.NoError(t, err)
		require.NoError(t, r.bootInto(group))

		r.SetQuota(openstacktest.Quota{ServerGroupMembers: 1})
		err = regions.Classify(r.bootInto(group))
		assert.ErrorIs(t, err, servergroups.ErrFull)
		assert.ErrorIs(t, err, regions.ErrQuota)

		r.SetQuota(openstacktest.Quota{Servers: 1})
		assert.NotErrorIs(t, regions.Classify(r.bootInto(group)), servergroups.ErrFull)
	})
}

func TestAnOutageLooksLikeOneToGophercloudCode(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		r.Fail(openstacktest.Fault{Service: openstacktest.Compute, Status: http.StatusInternalServerError})
		_, _, err := r.ensure(workers)
		assert.True(t, gophercloud.ResponseCodeIs(err, http.StatusInternalServerError), err)
	})
}

func TestABadOwnerMakesNoRequest(t *testing.T) {
	inBubble(t, openstacktest.Options{}, func(t *testing.T, r *rig) {
		r.cloud.ResetRequests()
		for want, spec := range map[string]servergroups.Spec{
			"256 characters, and Nova allows 255": {Owner: strings.Repeat("o", 200), Name: strings.Repeat("n", 43)},
			`the Owner is "a\n"`:                  {Owner: "a\n", Name: "n"},
			"would pass for that owner's":         {Name: "regionstack:a:b"},
			"is taken as it is":                   {Name: "n", Existing: true, Policy: servergroups.Affinity},
		} {
			_, _, err := r.ensure(spec)
			assert.ErrorIs(t, err, servergroups.ErrInvalid)
			assert.ErrorContains(t, err, want)
		}
		assert.ErrorIs(t, servergroups.DeleteOwned(t.Context(), r.nova, ""), servergroups.ErrInvalid)
		assert.Empty(t, r.cloud.Requests())
	})
}
