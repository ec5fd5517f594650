//go:build e2e && linux

package e2e_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func (c *cluster) daemonSet(t *testing.T) *appsv1.DaemonSet {
	t.Helper()
	set, err := c.kube.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(t.Context(), "openstack-cloud-controller-manager", metav1.GetOptions{})
	require.NoError(t, err)
	return set
}

// pod returns the DaemonSet's, as the API server holds it.
func (c *cluster) pod(t *testing.T) corev1.PodSpec {
	t.Helper()
	return c.daemonSet(t).Spec.Template.Spec
}

// accountKubeconfig returns the path of a kubeconfig for the DaemonSet's
// service account. If there is none yet, it applies the manifests.
func (c *cluster) accountKubeconfig(t *testing.T) string {
	t.Helper()
	if _, err := os.Stat(accountKubeconfigPath()); err == nil {
		return accountKubeconfigPath()
	}
	c.kubectl(t, "apply", "--warnings-as-errors", "-k", "../../../examples/ccm/deploy")
	return c.writeAccountKubeconfig(t)
}

func accountKubeconfigPath() string { return filepath.Join(filepath.Dir(binary), "kubeconfig") }

// replaceKubernetes goes on with an empty API server.
func (c *cluster) replaceKubernetes(t *testing.T) {
	t.Helper()
	c.ReplaceKubernetes(t)
	require.NoError(t, os.RemoveAll(accountKubeconfigPath()))
	c.connect(t)
}

// writeAccountKubeconfig has controllers run under the service account of the DaemonSet that is there now.
func (c *cluster) writeAccountKubeconfig(t *testing.T) (path string) {
	t.Helper()
	path = accountKubeconfigPath()
	token, err := c.kube.CoreV1().ServiceAccounts(metav1.NamespaceSystem).CreateToken(t.Context(), c.pod(t).ServiceAccountName,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}, metav1.CreateOptions{})
	require.NoError(t, err)
	file, err := clientcmd.LoadFromFile(c.Kubeconfig())
	require.NoError(t, err)
	file.AuthInfos = map[string]*clientcmdapi.AuthInfo{"account": {Token: token.Status.Token}}
	file.Contexts[file.CurrentContext].AuthInfo = "account"
	require.NoError(t, clientcmd.WriteToFile(*file, path))
	return path
}

// mount writes cloud.conf as the kubelet writes a Secret: into a new folder, to
// which a link is then turned. It returns the path to read, which never changes.
func mount(t *testing.T, dir, conf string) string {
	t.Helper()
	data, next, path := filepath.Join(dir, "..data"), filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "cloud.conf")
	version, err := os.MkdirTemp(dir, "..version")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(version, "cloud.conf"), []byte(conf), 0o600))
	require.NoError(t, os.Symlink(filepath.Base(version), next))
	old, err := os.Readlink(data)
	require.NoError(t, os.Rename(next, data))
	if err == nil {
		require.NoError(t, os.RemoveAll(filepath.Join(dir, old)))
	} else {
		require.NoError(t, os.Symlink("..data/cloud.conf", path))
	}
	return path
}

// endpoint is a controller's HTTPS port on loopback.
type endpoint int

func freeEndpoint(t *testing.T) endpoint {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return endpoint(listener.Addr().(*net.TCPAddr).Port)
}

func (e endpoint) flag() string { return fmt.Sprint("--secure-port=", int(e)) }

// get asks as the kubelet's probes do: with no login, and no check of the self-signed certificate.
func (e endpoint) get(t *testing.T, path string) (status int, body string) {
	t.Helper()
	client := http.Client{Timeout: patience, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
	}}
	reply, err := client.Get(fmt.Sprintf("https://127.0.0.1:%d%s", e, path))
	require.NoError(t, err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return reply.StatusCode, string(data)
}

// scrape returns the values of /metrics by series, each spelt as it is there.
func (e endpoint) scrape(t *testing.T) map[string]float64 {
	t.Helper()
	status, body := e.get(t, "/metrics")
	require.Equal(t, http.StatusOK, status, body)
	values := map[string]float64{}
	for line := range strings.Lines(body) {
		if at := strings.LastIndexByte(line, ' '); !strings.HasPrefix(line, "#") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			require.NoError(t, err)
			values[line[:at]] = value
		}
	}
	return values
}
