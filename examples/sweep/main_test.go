package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

const gone = "7b0c7a52-6f0e-4c59-9d0b-1f4a5e2c8d11"

// leftBehind returns two regions, each with a security group of a cluster that has gone, and a function that runs the command.
func leftBehind(t *testing.T) (*openstacktest.Cloud, func(args ...string) (code int, out, messages, progress string)) {
	cloud := openstacktest.New(t, "east", "west")
	for _, name := range []string{"east", "west"} {
		cloud.Region(name).AddSecurityGroup(openstacktest.SecurityGroup{
			Name: "lb-sg-1-default-web", Description: "Security Group for default/web Service", Tags: []string{"regionstack_cluster_" + gone},
		})
	}
	conf, err := cloud.Config().MarshalCloudConf()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "cloud.conf")
	require.NoError(t, os.WriteFile(path, conf, 0o600))
	return cloud, func(args ...string) (int, string, string, string) {
		var out, messages, progress bytes.Buffer
		outcome, err := run(t.Context(), append([]string{"--cloud-config", path}, args...), streams{&out, &messages, &progress})
		if err != nil {
			messages.WriteString(err.Error())
		}
		return outcome.exitCode(), out.String(), messages.String(), progress.String()
	}
}

func TestNothingIsDeletedWithoutTheFlag(t *testing.T) {
	cloud, sweep := leftBehind(t)
	code, out, _, _ := sweep()
	assert.Equal(t, 0, code)
	assert.Equal(t, 2, strings.Count(out, gone), out)

	code, out, _, _ = sweep("--cluster", gone)
	assert.Equal(t, 1, code)
	assert.Contains(t, out, "Add --delete")

	for _, args := range [][]string{{"--delete"}, {"--even-if-serving"}, {"--delete", "--cluster", "kubernetes"}} {
		code, _, messages, _ := sweep(args...)
		assert.Equal(t, 2, code)
		assert.Contains(t, messages, "to see the IDs")
	}
	for _, r := range cloud.Requests() {
		assert.True(t, r.Method == http.MethodGet || r.Kind == openstacktest.KindLogin, "%s", r)
	}
}

func TestARegionThatCannotBeReadIsUnknown(t *testing.T) {
	cloud, sweep := leftBehind(t)
	cloud.Region("west").Fail(openstacktest.Fault{Service: openstacktest.LoadBalancing, Status: http.StatusInternalServerError})
	code, out, plan, progress := sweep("--cluster", gone, "--delete", "-o", "json")
	assert.Equal(t, 2, code)
	assert.Contains(t, plan, "could not read")
	assert.Contains(t, progress, "Deleted 1 of 1 in east")

	var got report
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	assert.Equal(t, []verdict{clean, unknown}, []verdict{got.Regions[0].Verdict, got.Regions[1].Verdict})
	assert.Len(t, cloud.Region("east").SecurityGroups(), 1)
	assert.Len(t, cloud.Region("west").SecurityGroups(), 2)
}

func TestABalancerThatMayServeNeedsTheFlag(t *testing.T) {
	cloud, sweep := leftBehind(t)
	east := cloud.Region("east")
	const name = "kube_service_kubernetes_default_shop"
	member := openstacktest.Member{Address: east.AddServer("worker").Ports[0].FixedIPs[0], Port: 30080}
	east.AddLoadBalancer(openstacktest.LoadBalancer{
		Name: name, Tags: []string{name, "regionstack_cluster_" + gone, "regionstack_0123456789abcdef_5e7f98ba-91bf-4a27-8683-519531131640"},
		Listeners: []openstacktest.Listener{{Port: 80, Tags: []string{name}, Pool: &openstacktest.Pool{Members: []openstacktest.Member{member}}}},
	})

	code, out, _, _ := sweep("--cluster", gone, "--delete")
	assert.Equal(t, 1, code, out)
	assert.Contains(t, out, "add --even-if-serving")
	assert.NotContains(t, out, "Nothing was deleted")
	assert.Len(t, east.LoadBalancers(), 1)

	code, out, _, _ = sweep("--cluster", strings.ToUpper(gone), "--delete", "--even-if-serving")
	assert.Equal(t, 0, code, out)
	assert.Empty(t, east.LoadBalancers())
}
