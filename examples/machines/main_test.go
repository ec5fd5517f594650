package main

import (
	"fmt"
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
// --os-cloud=east and the IDs of one region.
func onCloud(t *testing.T, region string) (*openstacktest.Cloud, func(args ...string) (string, error)) {
	cloud := openstacktest.New(t, "east", "west")
	m := machine{cluster: &cluster{}}
	aimAtFake(&m, cloud, region)
	path := filepath.Join(t.TempDir(), "clouds.yaml")
	require.NoError(t, os.WriteFile(path, cloud.CloudsYAML(), 0o600))
	t.Setenv("OS_CLIENT_CONFIG_FILE", path)
	return cloud, func(args ...string) (string, error) {
		var out strings.Builder
		err := run(t.Context(), append([]string{"--os-cloud=east", "--image", m.image, "--flavor", m.flavor, "--name=cp"}, args...), &out)
		return out.String(), err
	}
}

// contents counts what a region holds.
type contents struct{ servers, serverGroups, networks, routers, ports, securityGroups int }

// untouched has the networks "private" and "public", and the security group "default".
var untouched = contents{networks: 2, securityGroups: 1}

func contentsOf(r *openstacktest.Region) contents {
	return contents{len(r.Servers()), len(r.ServerGroups()), len(r.Networks()), len(r.Routers()), len(r.Ports()), len(r.SecurityGroups())}
}

func TestMachinesGetANetworkPortsAndASecurityGroup(t *testing.T) {
	cloud, machines := onCloud(t, "east")
	east := cloud.Region("east")
	_, err := machines("--only=create", "--cidr=10.9.0.0/24")
	require.NoError(t, err)
	router, group := east.Routers()[0], east.SecurityGroups()[1]
	assert.Equal(t, []string{"cp"}, router.Networks)
	assert.Equal(t, "public", router.Gateway)
	assert.Len(t, group.Rules, 2+len(controlPlanePorts))
	require.Len(t, east.Servers(), 3)
	for i, s := range east.Servers() {
		require.Len(t, s.Ports, 1)
		assert.Equal(t, fmt.Sprint("10.9.0.", i+2), s.Ports[0].FixedIPs[0].String())
		assert.Equal(t, []string{group.ID}, s.Ports[0].SecurityGroups)
	}
}

func TestUsesAGivenNetworkAndLeavesIt(t *testing.T) {
	cloud, machines := onCloud(t, "east")
	east := cloud.Region("east")
	network := "--network=" + east.Network("private").ID
	_, err := machines(network, "--only=create", "--count=1")
	require.NoError(t, err)
	assert.Equal(t, "private", east.Servers()[0].Ports[0].Network)
	assert.Empty(t, east.Routers())
	_, err = machines(network, "--only=delete")
	require.NoError(t, err)
	assert.Equal(t, untouched, contentsOf(east))
}

func TestABadRangeLeavesNothing(t *testing.T) {
	cloud, machines := onCloud(t, "east")
	_, err := machines("--cidr=10.6.0.0/33")
	require.ErrorContains(t, err, "network cp: its subnet")
	assert.Equal(t, untouched, contentsOf(cloud.Region("east")))
}

func TestRunsOnTheFakeByDefault(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), nil, &out))
	assert.Regexp(t, `^\S+ network=\S{36} securityGroup=\S{36}\n(\S+ group=\S{36} host=\S{8} providerID=openstack:///\S{36}\n){3}(\S+ deleted\n){4}$`, out.String())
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
		want := contents{servers: 1, serverGroups: 1, networks: 3, routers: 1, ports: 2, securityGroups: 2}
		assert.Equal(t, want, contentsOf(r), "the fourth machine still needs what they shared")
		_, err = machines("--only=delete", "--count=4", "--region", ref)
		require.NoError(t, err)
		assert.Equal(t, untouched, contentsOf(r))
	}
}

func TestFourthMachineFailsWithTheHardPolicy(t *testing.T) {
	cloud, machines := onCloud(t, "east")
	_, err := machines("--count=4", "--policy=anti-affinity")
	require.Error(t, err)
	assert.Regexp(t, `^machine cp-4: .* anti-affinity group "cp": No valid host`, err.Error())
	assert.Equal(t, untouched, contentsOf(cloud.Region("east")))
}

func TestLostReplyMakesNothingTwice(t *testing.T) {
	for _, write := range []string{
		"POST /networks", "POST /subnets", "POST /routers", "PUT /routers", "POST /security-groups", "POST /security-group-rules",
		"POST /ports", "POST /servers",
	} {
		cloud, machines := onCloud(t, "east")
		method, path, _ := strings.Cut(write, " ")
		cloud.Region("east").Fail(openstacktest.Fault{Method: method, Path: path, LoseReply: true, Times: 1})
		_, err := machines("--only=create", "--count=1")
		require.Error(t, err, write)
		_, err = machines("--only=create", "--count=1")
		require.NoError(t, err, write)
		want := contents{servers: 1, serverGroups: 1, networks: 3, routers: 1, ports: 2, securityGroups: 2}
		assert.Equal(t, want, contentsOf(cloud.Region("east")), write)
	}
}

func TestLeavesWhatIsNotItsOwn(t *testing.T) {
	cloud, machines := onCloud(t, "east")
	east := cloud.Region("east")
	stranger := east.AddServer("cp-2")
	network := east.AddNetwork(openstacktest.Network{Name: "cp"})
	group := east.AddSecurityGroup(openstacktest.SecurityGroup{Name: "cp"})
	_, err := machines()
	require.ErrorContains(t, err, "is not ours")
	assert.Equal(t, []openstacktest.Server{stranger}, east.Servers())
	assert.Equal(t, network, east.Network("cp"))
	assert.Equal(t, []openstacktest.SecurityGroup{group}, east.SecurityGroups()[1:])

	east.AddServerGroup(openstacktest.ServerGroup{Name: "cp", Policy: "affinity"})
	_, err = machines()
	require.ErrorIs(t, err, servergroups.ErrMismatch)
	assert.Len(t, east.ServerGroups(), 1)
}
