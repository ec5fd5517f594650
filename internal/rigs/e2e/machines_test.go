//go:build e2e && linux

package e2e_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/internal/rigs/lab"
	"github.com/regionstack/regionstack/providerid"
)

// machineSet is a group of machines in east, run by examples/machines.
type machineSet struct {
	lab           *lab.Lab
	command, name string
}

type reportedMachine struct{ name, group, providerID, server string }

var machineLine = regexp.MustCompile(`(?m)^(\S+) group=(\S+) host=\S+ providerID=(\S+)$`)

// newMachineSet returns a set of up to four. It is deleted at the end of the test.
func newMachineSet(t *testing.T, l *lab.Lab) machineSet {
	t.Helper()
	s := machineSet{l, filepath.Join(filepath.Dir(binary), "machines"), unique("machines")}
	out, err := exec.Command("go", "build", "-ldflags=-w", "-o", s.command, "../../../examples/machines").CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Cleanup(func() { _, _, _ = s.run(t, "--only=delete", "--count=4") })
	return s
}

func (s machineSet) run(t *testing.T, args ...string) (machines []reportedMachine, output string, err error) {
	t.Helper()
	ids := s.lab.IDs(t, "east")
	cmd := exec.Command(s.command, append([]string{"--os-cloud=east", "--name", s.name, "--image", ids.Image, "--flavor", ids.Flavor, "--network", ids.Network}, args...)...)
	cmd.Env = []string{"OS_CLIENT_CONFIG_FILE=" + filepath.Join(filepath.Dir(s.lab.Kubeconfig()), "clouds.yaml")}
	out, err := cmd.CombinedOutput()
	for _, line := range machineLine.FindAllStringSubmatch(string(out), -1) {
		id, err := providerid.Parse(line[3])
		require.NoError(t, err)
		machines = append(machines, reportedMachine{line[1], line[2], line[3], id.Server()})
	}
	return machines, string(out), err
}

func TestMachinesShareAGroupAndSpreadOverHosts(t *testing.T) {
	l := lab.Open(t)
	nova, admin := l.Compute(t, "east"), l.Compute(t, "east-admin")
	for _, policy := range []servergroups.Policy{servergroups.SoftAntiAffinity, servergroups.AntiAffinity} {
		t.Run(string(policy), func(t *testing.T) {
			set, flag := newMachineSet(t, l), "--policy="+string(policy)
			three, out, err := set.run(t, "--only=create", flag)
			require.NoError(t, err, out)
			group, err := servergroups.Find(t.Context(), nova, set.name)
			require.NoError(t, err)
			assert.Equal(t, policy, group.Policy)
			var hosts []string
			for _, m := range three {
				assert.Equal(t, group.ID, m.group)
				assert.Contains(t, group.Members, m.server)
				server, err := servers.Get(t.Context(), admin, m.server).Extract()
				require.NoError(t, err)
				hosts = append(hosts, server.Host)
			}
			assert.ElementsMatch(t, []string{"east-host1", "east-host2", "east-host3"}, hosts)

			four, out, err := set.run(t, "--only=create", "--count=4", flag)
			if policy == servergroups.AntiAffinity {
				require.Error(t, err)
				assert.Regexp(t, "machine "+set.name+"-4: .* anti-affinity group .*: No valid host was found", out)
			} else {
				require.NoError(t, err, out)
				require.Len(t, four, 4)
			}
			group, err = servergroups.Find(t.Context(), nova, set.name)
			require.NoError(t, err)
			assert.Len(t, group.Members, 4)
			require.ErrorIs(t, servergroups.Delete(t.Context(), nova, group.ID), servergroups.ErrInUse)

			_, out, err = set.run(t, "--only=delete", "--count=4")
			require.NoError(t, err, out)
			_, err = servergroups.Find(t.Context(), nova, set.name)
			require.ErrorIs(t, err, servergroups.ErrNotFound)
			for _, id := range group.Members {
				assert.ErrorContains(t, servers.Get(t.Context(), nova, id).Err, "itemNotFound")
			}
		})
	}
}

func TestMachinesAndNodesHaveOneProviderID(t *testing.T) {
	c := newCluster(t)
	set := newMachineSet(t, c.Lab)
	east, regional := global("", c.Region(t, "east")), []string{"OS_CCM_REGIONAL=true"}
	aliased := east + "region-alias = dawn\n"
	for _, tc := range []struct {
		name, region string // of identityRef
		ccm          launch
	}{
		{"no region", "", launch{conf: east}},
		{"region", "east", launch{conf: east, env: regional}},
		{"no region and an alias", "", launch{conf: aliased}},
		{"region and an alias", "east", launch{conf: aliased, env: regional}},
		{"alias among several regions", "east", launch{conf: aliased + global("west", c.Region(t, "west")) + "[Instances]\nprovider-id-format = keystone\n"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			machines, out, err := set.run(t, "--only=create", "--count=1", "--region="+tc.region)
			require.NoError(t, err, out)
			require.Len(t, machines, 1)
			m := machines[0]
			assert.True(t, strings.HasPrefix(m.providerID, "openstack://"+tc.region+"/"), m.providerID)

			newCluster(t).create(t, joining(m.name, m.server))
			c.start(t, tc.ccm)
			assert.Equal(t, m.providerID, c.awaitInitialised(t, m.name).Spec.ProviderID)
		})
	}
}
