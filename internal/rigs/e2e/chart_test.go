//go:build e2e && linux

package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const ourChart = "../../../examples/ccm/chart"

// newEmptyCluster returns a cluster with a new API server, and leaves a new one behind.
// Helm refuses to take over what the manifests have made.
func newEmptyCluster(t *testing.T) *cluster {
	t.Helper()
	c := newCluster(t)
	c.replaceKubernetes(t)
	t.Cleanup(func() { c.replaceKubernetes(t) })
	return c
}

func (c *cluster) helm(t *testing.T, args ...string) {
	t.Helper()
	command := exec.Command(c.Helm(t), append(args, "--kubeconfig="+c.Kubeconfig(), "--namespace=kube-system")...)
	command.Env = []string{"HOME=" + t.TempDir()}
	out, err := command.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// chartValues returns the flag for a file of values with both regions, and with the controller's HTTPS port.
func (c *cluster) chartValues(t *testing.T, port endpoint) string {
	t.Helper()
	login := func(region string) string {
		r := c.Region(t, region)
		return fmt.Sprintf("{auth-url: %q, username: %q, password: %q, tenant-name: %q, domain-name: %q, region: %q}",
			r.Auth.URL, r.Auth.Username, string(r.Auth.Password), r.Auth.ProjectName, r.Auth.UserDomainName, r.KeystoneRegion)
	}
	path := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `
image: {repository: localhost/regionstack-ccm, tag: lab}
cluster: {name: charted}
controllerExtraArgs: [%q, "--authorization-always-allow-paths=/healthz,/metrics"]
cloudConfig:
  global: %s
  instances: {provider-id-format: regional}
  loadBalancer: {manage-security-groups: true, lb-provider: ovn}
  regions:
    west: {global: %s}
`, port.flag(), login("east"), login("west")), 0o600))
	return "--values=" + path
}

func (c *cluster) storedConf(t *testing.T) string {
	t.Helper()
	secret, err := c.kube.CoreV1().Secrets(metav1.NamespaceSystem).Get(t.Context(), "cloud-config", metav1.GetOptions{})
	require.NoError(t, err)
	return string(secret.Data["cloud.conf"])
}

// command returns a container's arguments with its variables filled in, as the kubelet does.
func command(container corev1.Container) []string {
	args := slices.Clone(container.Args)
	for i := range args {
		for _, variable := range container.Env {
			args[i] = strings.ReplaceAll(args[i], "$("+variable.Name+")", variable.Value)
		}
	}
	return args
}

// TestChart switches a release of OCCM to our chart, runs the controller as the chart says, and rolls back.
func TestChart(t *testing.T) {
	c := newEmptyCluster(t)
	c.helm(t, "install", "ccm", "testdata/occm-chart")
	before, confBefore := c.daemonSet(t), c.storedConf(t)

	port := freeEndpoint(t)
	values := c.chartValues(t, port)
	c.helm(t, "upgrade", "ccm", ourChart, values)
	ours := c.daemonSet(t)
	require.Equal(t, before.UID, ours.UID)
	require.Equal(t, "localhost/regionstack-ccm:lab", ours.Spec.Template.Spec.Containers[0].Image)

	step(t, "the controller serves a Service", func(t *testing.T) {
		west := c.site(t, "west")
		web, server := c.service(t, "web", west), c.server(t, "west")
		c.writeAccountKubeconfig(t)
		ccm := c.start(t, launch{conf: c.storedConf(t), base: command(c.pod(t).Containers[0])[1:]})
		c.join(t, server)
		web.write(t, annotated("region", "west"), listening(tcp(80)))
		web.awaitAddress(t)
		assert.Equal(t, "kube_service_charted_default_"+web.name, web.balancers(t, west)[0].Name)
		status, _ := port.get(t, "/healthz")
		assert.Equal(t, http.StatusOK, status)

		c.helm(t, "upgrade", "ccm", ourChart, values, "--set=cloudConfig.regions.west.loadBalancer.drain=true")
		assert.Equal(t, ours.Generation, c.daemonSet(t).Generation, "a drain must roll no Pod")
		mount(t, ccm.dir, c.storedConf(t))
		web.awaitCondition(t, "LoadBalancerReady", "OnlyDrainedRegions")
		web.delete(t)
		assert.Empty(t, web.leftovers(t, west))
	})

	c.helm(t, "upgrade", "ccm", ourChart, values, "--set=cloudConfig.instances.provider-id-format=keystone")
	assert.Greater(t, c.daemonSet(t).Generation, ours.Generation, "a new form of provider IDs needs a restart")

	c.helm(t, "rollback", "ccm", "1")
	after := c.daemonSet(t)
	assert.Equal(t, before.UID, after.UID)
	assert.Equal(t, before.Spec, after.Spec)
	assert.Equal(t, confBefore, c.storedConf(t))
}

// TestChartWithAnAccountForEachController runs the controller with --use-service-account-credentials.
// Its config is in a Secret of the user's, which names a file of the Node.
func TestChartWithAnAccountForEachController(t *testing.T) {
	const caFile = "/etc/kubernetes/pki/openstack.pem"
	c := newEmptyCluster(t)
	_, err := c.kube.CoreV1().Secrets(metav1.NamespaceSystem).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "cloud-config"},
		StringData: map[string]string{"cloud.conf": "[Global]\nca-file = " + caFile + "\n"},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	c.helm(t, "install", "ccm", ourChart, "--set=image.repository=localhost/regionstack-ccm,image.tag=lab,secret.create=false",
		"--set=controllerExtraArgs={--use-service-account-credentials=true}")
	volumes := c.pod(t).Volumes
	require.Len(t, volumes, 2)
	assert.Equal(t, caFile, volumes[1].HostPath.Path)

	server, account := c.server(t, "east"), c.writeAccountKubeconfig(t)
	c.start(t, launch{
		conf: c.bothRegions(t), base: command(c.pod(t).Containers[0])[1:],
		// In a Pod, these two are the service account's as well.
		flags: []string{freeEndpoint(t).flag(), "--authentication-kubeconfig=" + account, "--authorization-kubeconfig=" + account},
	})
	c.create(t, joining(server.Name, server.ID))
	c.awaitInitialised(t, server.Name)
	c.DeleteServer(t, "east", server.ID)
	c.awaitRemoved(t, server.Name)
}
