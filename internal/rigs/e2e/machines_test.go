//go:build e2e && linux

package e2e_test

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/quotasets"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/internal/rigs/lab"
	"github.com/regionstack/regionstack/providerid"
)

// machineSet is a cluster of examples/machines.
type machineSet struct {
	name, dir string
}

type listedMachine struct{ name, region, providerID, server string }

var (
	machineLine  = regexp.MustCompile(`(?m)^(\S+) region=(\S+) status=ACTIVE providerID=(\S+)$`)
	balancerLine = regexp.MustCompile(`(?m)^balancer region=(\S+) address=(\S+)$`)
)

// newMachineSet returns one with no machines yet. It is deleted at the end of the test.
func newMachineSet(t *testing.T, conf string) machineSet {
	t.Helper()
	s := machineSet{unique("machines"), t.TempDir()}
	mount(t, s.dir, conf)
	t.Cleanup(func() { s.run(t, "delete") })
	return s
}

func (s machineSet) run(t *testing.T, args ...string) string {
	t.Helper()
	flags := []string{"--cloud-config", filepath.Join(s.dir, "cloud.conf"), "--name", s.name, "--timeout=6m"}
	cmd := exec.Command(built("machines"), append(flags, args...)...)
	cmd.Dir, cmd.Env = s.dir, []string{}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func machinesIn(t *testing.T, listing string) (all []listedMachine) {
	t.Helper()
	for _, line := range machineLine.FindAllStringSubmatch(listing, -1) {
		id, err := providerid.Parse(line[3])
		require.NoError(t, err)
		all = append(all, listedMachine{line[1], line[2], line[3], id.Server()})
	}
	return all
}

// leaveRoomFor lets the project boot only so many more servers in a region, until the end of the test.
func leaveRoomFor(t *testing.T, l *lab.Lab, region string, count int) {
	t.Helper()
	before, err := limits.Get(t.Context(), l.Compute(t, region), nil).Extract()
	require.NoError(t, err)
	admin, project := l.Compute(t, region+"-admin"), l.IDs(t, region).Project
	set := func(instances int) {
		require.NoError(t, quotasets.Update(context.Background(), admin, project, quotasets.UpdateOpts{Instances: &instances}).Err)
	}
	set(before.Absolute.TotalInstancesUsed + count)
	t.Cleanup(func() { set(before.Absolute.MaxTotalInstances) })
}

func TestMachinesOfAStretchedCluster(t *testing.T) {
	const apiServerPort = 6443
	l := lab.Open(t)
	leaveRoomFor(t, l, "east", 2)
	set := newMachineSet(t, global("", l.Region(t, "east"))+global("west", l.Region(t, "west"))+"[LoadBalancer \"west\"]\nlb-provider = ovn\n")
	created := set.run(t, "--control-plane=4", "--workers=2", "create")
	assert.Contains(t, created, "Quota exceeded for instances")

	controlPlane := map[string][]*servers.Server{}
	machines := machinesIn(t, set.run(t, "list"))
	require.Len(t, machines, 6)
	for _, m := range machines {
		if strings.Contains(m.name, "worker") {
			assert.Equal(t, "west", m.region, "east is out of quota")
			continue
		}
		l.Serve(t, m.region, m.name, apiServerPort)
		server, err := servers.Get(t.Context(), l.Compute(t, m.region+"-admin"), m.server).Extract()
		require.NoError(t, err)
		controlPlane[m.region] = append(controlPlane[m.region], server)
	}
	addresses := map[string]string{}
	for _, line := range balancerLine.FindAllStringSubmatch(created, -1) {
		addresses[line[1]] = line[2]
	}
	for _, region := range []string{"east", "west"} {
		require.Len(t, controlPlane[region], 2)
		assert.NotEqual(t, controlPlane[region][0].Host, controlPlane[region][1].Host)
		awaitAnswers(t, l.Outside(lab.ClientA), httpURL(addresses[region], apiServerPort), controlPlane[region]...)
	}

	step(t, "a frozen region is listed as unknown", func(t *testing.T) {
		l.Freeze(t, "west")
		start := time.Now()
		listing := set.run(t, "list")
		t.Logf("the list took %v", time.Since(start).Round(10*time.Millisecond))
		assert.Less(t, time.Since(start), 3*time.Second)
		assert.Contains(t, listing, "west is unknown")
		assert.Len(t, machinesIn(t, listing), 2)
	})

	set.run(t, "delete")
	assert.Empty(t, set.run(t, "list"))
	for _, region := range []string{"east", "west"} {
		groups, err := servergroups.List(t.Context(), l.Compute(t, region), set.name)
		require.NoError(t, err)
		assert.Empty(t, groups)
		octavia := (&cluster{Lab: l}).site(t, region).octavia
		isOurs := func(b loadbalancers.LoadBalancer) bool { return strings.Contains(b.Name, set.name) }
		assert.Empty(t, listAll(t, loadbalancers.List(octavia, nil), loadbalancers.ExtractLoadBalancers, isOurs))
	}
}

func TestMachinesAndNodesHaveOneProviderID(t *testing.T) {
	c := newCluster(t)
	aliased := global("", c.Region(t, "east")) + "region-alias = dawn\n"
	set := newMachineSet(t, aliased+"[Instances]\nprovider-id-format = keystone\n[LoadBalancer]\nlb-provider = ovn\n")
	set.run(t, "--control-plane=0", "--workers=1", "create")
	m := machinesIn(t, set.run(t, "list"))[0]
	assert.Equal(t, "openstack://east/"+m.server, m.providerID)

	for name, ccm := range map[string]launch{
		"OS_CCM_REGIONAL": {conf: aliased, env: []string{"OS_CCM_REGIONAL=true"}},
		"several regions": {conf: aliased + global("west", c.Region(t, "west")) + "[Instances]\nprovider-id-format = keystone\n"},
	} {
		t.Run(name, func(t *testing.T) {
			newCluster(t).create(t, joining(m.name, m.server))
			c.start(t, ccm)
			assert.Equal(t, m.providerID, c.awaitInitialised(t, m.name).Spec.ProviderID)
		})
	}
}
