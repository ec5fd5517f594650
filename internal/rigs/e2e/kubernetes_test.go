//go:build e2e && linux

package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// patience bounds every wait. It is no promise of speed: a test that makes one
// measures the time itself.
const patience = 5 * time.Minute

// await polls on the test's own goroutine, so done may fail the test.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited %v for %s", patience, what)
	}
}

// unique returns a name that nothing left by an earlier run can have.
func unique(prefix string) string { return prefix + "-" + uuid.NewString()[:8] }

// cluster is the lab with its Kubernetes API server. Unless it is part of a
// realCluster, there is no kubelet, so tests play that part.
type cluster struct {
	*lab.Lab
	kube kubernetes.Interface
}

var claimOnce sync.Once

// claim locks the lab until the process exits. Two runs at once would delete each other's Nodes.
func (c *cluster) claim(t *testing.T) {
	claimOnce.Do(func() {
		fd, err := syscall.Open(filepath.Dir(c.Kubeconfig()), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		require.NoError(t, err)
		require.NoError(t, syscall.Flock(fd, syscall.LOCK_EX))
	})
}

// newCluster returns the cluster without Nodes or Services of ours, and leaves it so.
func newCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{Lab: lab.Open(t)}
	c.claim(t)
	if _, err := os.Stat(c.Kubeconfig()); err != nil || c.HasKubelets() {
		c.replaceKubernetes(t)
	}
	c.connect(t)
	empty := func() {
		require.NoError(t, c.kube.CoreV1().Nodes().DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		removeServices(t, c.kube.CoreV1().Services(metav1.NamespaceDefault))
	}
	empty()
	t.Cleanup(empty)
	return c
}

func (c *cluster) connect(t *testing.T) {
	t.Helper()
	rest, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig())
	require.NoError(t, err, "run 'lab kube-up' first")
	rest.QPS = -1
	rest.Timeout = patience
	c.kube, err = kubernetes.NewForConfig(rest)
	require.NoError(t, err)
}

func (c *cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command(c.Kubectl(t), append([]string{"--kubeconfig=" + c.Kubeconfig(), "--cache-dir=" + t.TempDir()}, args...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// global returns a [Global] section with a region's password login.
func global(label string, r config.Region) string {
	header := "[Global]"
	if label != "" {
		header = fmt.Sprintf("[Global %q]", label)
	}
	return fmt.Sprintf("%s\nauth-url = %s\nusername = %s\npassword = %q\ntenant-name = %s\ndomain-name = %s\nregion = %s\n",
		header, r.Auth.URL, r.Auth.Username, string(r.Auth.Password), r.Auth.ProjectName, r.Auth.UserDomainName, r.KeystoneRegion)
}

// bothRegions is logins without the waits. Its short grace leaves a Node without a provider ID no protection but the cloud's answers.
func (c *cluster) bothRegions(t *testing.T) string {
	t.Helper()
	return c.logins(t) + "[LoadBalancer]\nrelease-delay = 2s\n[Instances]\nunregistered-grace = 1ms\n"
}

// logins returns a cloud.conf for east, the default region, and west. It sets nothing else.
func (c *cluster) logins(t *testing.T) string {
	t.Helper()
	west := global("west", c.Region(t, "west"))
	if c.SharedKeystone() {
		west = "regions = west\n"
	}
	return global("", c.Region(t, "east")) + west
}

// joining returns a Node as a kubelet registers it: tainted, and not yet Ready.
func joining(name, systemUUID string) *corev1.Node {
	node := notReady(name, "")
	node.Spec.Taints = []corev1.Taint{{Key: cloudapi.TaintExternalCloudProvider, Value: "true", Effect: corev1.TaintEffectNoSchedule}}
	node.Status.NodeInfo.SystemUUID = systemUUID
	return node
}

// notReady returns a Node that was initialised earlier and is now not Ready.
// Only such Nodes are checked against the cloud, and removed.
func notReady(name, providerID string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: providerID},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: name}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}},
		},
	}
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func (c *cluster) create(t *testing.T, nodes ...*corev1.Node) {
	t.Helper()
	for _, node := range nodes {
		_, err := c.kube.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
		require.NoError(t, err)
	}
}

// node returns a Node, which must not have been removed.
func (c *cluster) node(t *testing.T, name string) *corev1.Node {
	t.Helper()
	node, err := c.kube.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err, "Node %s should exist", name)
	return node
}

func (c *cluster) nodeNames(t *testing.T) []string {
	t.Helper()
	list, err := c.kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	var names []string
	for _, node := range list.Items {
		names = append(names, node.Name)
	}
	return names
}

// report patches a Node's status, as its kubelet does. Any change ends the node
// controller's back-off for that Node.
func (c *cluster) report(t *testing.T, name, status string) {
	t.Helper()
	_, err := c.kube.CoreV1().Nodes().Patch(t.Context(), name, types.StrategicMergePatchType,
		[]byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
}

func (c *cluster) reportReady(t *testing.T, name string, ready corev1.ConditionStatus) {
	t.Helper()
	c.report(t, name, fmt.Sprintf(`{"conditions":[{"type":"Ready","status":%q}]}`, ready))
}

func (c *cluster) awaitNode(t *testing.T, name, state string, done func(*corev1.Node) bool) *corev1.Node {
	t.Helper()
	var node *corev1.Node
	await(t, "Node "+name+" to be "+state, func() bool {
		node = c.node(t, name)
		return done(node)
	})
	return node
}

// awaitInitialised also waits for the addresses, which are written after the taint is lifted.
func (c *cluster) awaitInitialised(t *testing.T, name string) *corev1.Node {
	t.Helper()
	return c.awaitNode(t, name, "initialised", func(node *corev1.Node) bool {
		return !hasTaint(node, cloudapi.TaintExternalCloudProvider) && len(node.Status.Addresses) > 1
	})
}

func (c *cluster) awaitRemoved(t *testing.T, name string) {
	t.Helper()
	await(t, "Node "+name+" to be removed", func() bool {
		_, err := c.kube.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return true
		}
		require.NoError(t, err)
		return false
	})
}

// awaitLifecyclePass returns once the lifecycle controller has judged, and
// acted on, every Node as it is now.
//
// Each pass lists the Nodes once, and lifts the shutdown taint from Ready ones
// without asking the cloud. The pass that lifts it from a new marker Node has
// listed all earlier changes, and it is over when a second marker is reached.
func (c *cluster) awaitLifecyclePass(t *testing.T) {
	t.Helper()
	for range 2 {
		marker := notReady(unique("marker"), "marker:///none")
		marker.Status.Conditions[0].Status = corev1.ConditionTrue
		marker.Spec.Taints = []corev1.Taint{{Key: cloudapi.TaintNodeShutdown, Effect: corev1.TaintEffectNoSchedule}}
		c.create(t, marker)
		c.awaitNode(t, marker.Name, "reached by the lifecycle controller", func(node *corev1.Node) bool {
			return !hasTaint(node, cloudapi.TaintNodeShutdown)
		})
		require.NoError(t, c.kube.CoreV1().Nodes().Delete(t.Context(), marker.Name, metav1.DeleteOptions{}))
	}
}
