package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/openstacktest"
)

// onCloud returns a cloud with the regions east and west, and the command with
// --os-cloud for an entry that names east and the IDs of one region.
func onCloud(t *testing.T, region string) (*openstacktest.Cloud, func(args ...string) (string, error)) {
	cloud := openstacktest.New(t, "east", "west")
	var entry, m machine
	aimAtFake(&entry, cloud.Region("east"))
	m = entry
	if region != "east" {
		aimAtFake(&m, cloud.Region(region))
	}
	path := filepath.Join(t.TempDir(), "clouds.yaml")
	require.NoError(t, os.WriteFile(path, entry.identity.secret["clouds.yaml"], 0o600))
	t.Setenv("OS_CLIENT_CONFIG_FILE", path)
	return cloud, func(args ...string) (string, error) {
		var out strings.Builder
		err := run(t.Context(), append([]string{"--os-cloud=fake", "--image", m.image, "--flavor", m.flavor, "--network", m.network, "--name=cp"}, args...), &out)
		return out.String(), err
	}
}

func TestRunsOnTheFakeByDefault(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), nil, &out))
	assert.Regexp(t, `^(\S+ group=\S{36} host=\S{8} providerID=openstack:///\S{36}\n){3}(\S+ deleted\n){3}$`, out.String())
}

func TestMachinesShareAGroupAndNoHost(t *testing.T) {
	for ref, region := range map[string]string{"": "east", "west": "west"} {
		cloud, machines := onCloud(t, region)
		r := cloud.Region(region)
		out, err := machines("--only=create", "--count=4", "--region", ref)
		require.NoError(t, err)
		require.Len(t, r.ServerGroups(), 1)
		var hosts []string
		for _, s := range r.Servers() {
			hosts = append(hosts, s.Host)
			assert.Contains(t, out, "providerID=openstack://"+ref+"/"+s.ID+"\n")
		}
		assert.Equal(t, []string{"host-1", "host-2", "host-3", "host-1"}, hosts)

		cloud.ResetRequests()
		again, err := machines("--only=create", "--count=4", "--region", ref)
		require.NoError(t, err)
		assert.Equal(t, out, again)
		var posts []string
		for _, request := range cloud.Requests() {
			if request.Method != http.MethodGet {
				posts = append(posts, request.Path)
			}
		}
		assert.Equal(t, []string{"/auth/tokens"}, posts)

		_, err = machines("--only=delete", "--count=3", "--region", ref)
		require.NoError(t, err)
		assert.Len(t, r.ServerGroups(), 1, "the fourth machine still needs it")
		_, err = machines("--only=delete", "--count=4", "--region", ref)
		require.NoError(t, err)
		assert.Empty(t, r.Servers())
		assert.Empty(t, r.ServerGroups())
	}
}

func TestFourthMachineFailsWithTheHardPolicy(t *testing.T) {
	cloud, machines := onCloud(t, "east")
	_, err := machines("--count=4", "--policy=anti-affinity")
	require.Error(t, err)
	assert.Regexp(t, `^machine cp-4: .* anti-affinity group "cp": No valid host`, err.Error())
	assert.Empty(t, cloud.Region("east").Servers())
	assert.Empty(t, cloud.Region("east").ServerGroups())
}

func TestLostReplyMakesNoSecondServer(t *testing.T) {
	cloud, machines := onCloud(t, "east")
	cloud.Region("east").Fail(openstacktest.Fault{Method: "POST", Path: "/servers", LoseReply: true, Times: 1})
	_, err := machines("--only=create")
	require.Error(t, err)
	_, err = machines("--only=create")
	require.NoError(t, err)
	assert.Len(t, cloud.Region("east").Servers(), 3)
}

func TestLeavesWhatIsNotItsOwn(t *testing.T) {
	cloud, machines := onCloud(t, "east")
	east := cloud.Region("east")
	stranger := east.AddServer("cp-2")
	_, err := machines()
	require.ErrorContains(t, err, "is not ours")
	assert.Equal(t, []openstacktest.Server{stranger}, east.Servers())

	east.AddServerGroup(openstacktest.ServerGroup{Name: "cp", Policy: "affinity"})
	_, err = machines()
	require.ErrorIs(t, err, servergroups.ErrMismatch)
	assert.Len(t, east.ServerGroups(), 1)
}
