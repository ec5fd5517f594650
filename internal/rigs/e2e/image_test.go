//go:build e2e && linux

package e2e_test

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

var imagePrograms = []string{"openstack-cloud-controller-manager", "preflight", "sweep"}

// TestImage runs the image that build-image has unpacked, as the chart's Pod, and sends traffic through a balancer that it makes.
func TestImage(t *testing.T) {
	images := os.Getenv("REGIONSTACK_IMAGES")
	if images == "" {
		t.Skip("run it with: internal/rigs/e2e/run -image")
	}
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		checkImage(t, images, arch, machine)
	}

	c := newEmptyCluster(t)
	port := freeEndpoint(t)
	c.helm(t, "install", "ccm", ourChart, c.chartValues(t, port))
	const nodePort = 31400
	east := c.site(t, "east")
	web, server := c.service(t, "web", east), c.server(t, "east")
	c.Serve(t, "east", server.Name, nodePort)

	pod := c.newPod(t, filepath.Join(images, runtime.GOARCH))
	ccm := watch(t, t.TempDir(), pod.run(t, command(c.pod(t).Containers[0])...))
	t.Cleanup(func() { ccm.stop(t) })
	c.join(t, server)
	web.write(t, listening(tcp(80)), withoutKubeProxy(nodePort))
	awaitAnswers(t, c.Outside(lab.ClientA), httpURL(web.awaitAddress(t), 80), server)

	var versions []string
	for _, program := range imagePrograms {
		versions = append(versions, pod.output(t, program, "--version"))
	}
	require.Len(t, slices.Compact(versions), 1)
	version := strings.TrimSpace(strings.TrimPrefix(versions[0], "regionstack "))
	t.Logf("the image has the version %s", version)
	assert.Regexp(t, `^v\d+\.\d+\.\d+`, version)
	_, metrics := port.get(t, "/metrics")
	assert.Contains(t, metrics, fmt.Sprintf("version=%q} 1", version))

	assert.Contains(t, pod.output(t, "preflight", "--cloud-config=/etc/config/cloud.conf", "--cluster-name=charted"), "default/"+web.name,
		"preflight should find the cluster through the Pod's service account")
	assert.Contains(t, pod.output(t, "sweep", "--cloud-config=/etc/config/cloud.conf"), web.name)
	web.delete(t)
	assert.Empty(t, web.leftovers(t, east))
}

func checkImage(t *testing.T, images, arch string, machine elf.Machine) {
	t.Helper()
	var inspected struct {
		OCIv1 struct {
			Architecture string
			Config       struct{ User string }
		}
	}
	data, err := os.ReadFile(filepath.Join(images, arch+".json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &inspected))
	assert.Equal(t, arch, inspected.OCIv1.Architecture)
	assert.Equal(t, "1001", inspected.OCIv1.Config.User)
	for _, program := range imagePrograms {
		file, err := elf.Open(filepath.Join(images, arch, "bin", program))
		require.NoError(t, err)
		assert.Equal(t, machine, file.Machine, program)
		require.NoError(t, file.Close())
	}
}

// imagePod stands in for the kubelet. It runs containers of one image with the config and the service account of the chart.
type imagePod struct {
	root, config, account string
	apiServer             *url.URL
}

func (c *cluster) newPod(t *testing.T, root string) imagePod {
	t.Helper()
	kube, err := clientcmd.BuildConfigFromFlags("", c.writeAccountKubeconfig(t))
	require.NoError(t, err)
	require.NoError(t, rest.LoadTLSFiles(kube))
	apiServer, err := url.Parse(kube.Host)
	require.NoError(t, err)
	volume := func(files map[string]string) string {
		dir := t.TempDir()
		require.NoError(t, os.Chmod(dir, 0o755))
		for name, text := range files {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		}
		return dir
	}
	return imagePod{
		root:      root,
		config:    volume(map[string]string{"cloud.conf": c.storedConf(t)}),
		account:   volume(map[string]string{"token": kube.BearerToken, "ca.crt": string(kube.CAData), "namespace": "kube-system"}),
		apiServer: apiServer,
	}
}

// containerSpec is runc's config.json: UID 1001, a read-only root, no capabilities, and the machine's network.
const containerSpec = `{
	"ociVersion": "1.0.2",
	"root": {"path": %q, "readonly": true},
	"process": {
		"args": %s,
		"env": ["PATH=/bin", "KUBERNETES_SERVICE_HOST=%s", "KUBERNETES_SERVICE_PORT=%s"],
		"user": {"uid": 1001, "gid": 0},
		"cwd": "/",
		"capabilities": {},
		"noNewPrivileges": true
	},
	"mounts": [
		{"destination": "/proc", "type": "proc", "source": "proc"},
		{"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
		{"destination": "/etc/config", "source": %q, "options": ["bind", "ro"]},
		{"destination": "/var/run/secrets/kubernetes.io/serviceaccount", "source": %q, "options": ["bind", "ro"]}
	],
	"linux": {"namespaces": [{"type": "mount"}, {"type": "pid"}, {"type": "ipc"}]}
}`

// run returns the command for a container. runc passes signals on to it.
func (p imagePod) run(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	list, err := json.Marshal(args)
	require.NoError(t, err)
	bundle, name := t.TempDir(), unique("regionstack")
	spec := fmt.Appendf(nil, containerSpec, p.root, list, p.apiServer.Hostname(), p.apiServer.Port(), p.config, p.account)
	require.NoError(t, os.WriteFile(filepath.Join(bundle, "config.json"), spec, 0o600))
	t.Cleanup(func() { _ = exec.Command("runc", "delete", "--force", name).Run() }) // It has gone unless runc was killed.
	return exec.Command("runc", "run", "--bundle", bundle, name)
}

func (p imagePod) output(t *testing.T, args ...string) string {
	t.Helper()
	out, err := p.run(t, args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}
