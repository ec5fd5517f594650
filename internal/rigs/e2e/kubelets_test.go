//go:build e2e && linux

package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// podPort is where the tests' Pods listen.
const podPort = 8080

// realCluster has kubelets, and its controller runs in the chart's Pods. The names of the
// tests that use it begin with TestCluster, so that they can run together and share its start.
type realCluster struct {
	*cluster
	ccm        *controller
	east, west *site
	// nodes holds the servers of the two Nodes in each site. The first counts as the control plane.
	nodes map[*site][]*servers.Server
	// client is on the Internet.
	client lab.Client
}

// newRealCluster returns the cluster with a config that has only the logins. Its Nodes have only the security group "default".
func newRealCluster(t *testing.T) *realCluster {
	t.Helper()
	c := &realCluster{cluster: &cluster{Lab: lab.Open(t)}, nodes: map[*site][]*servers.Server{}}
	c.claim(t)
	c.StartCluster(t)
	require.NoError(t, os.RemoveAll(accountKubeconfigPath()))
	c.connect(t)
	c.east, c.west, c.client = c.site(t, "east"), c.site(t, "west"), c.Outside(lab.ClientA)
	c.ccm = &controller{readLog: c.ControllerLog}
	for _, in := range []*site{c.east, c.west} {
		for _, name := range []string{in.name + "-1", in.name + "-2"} {
			node := c.awaitNode(t, name, "Ready", func(n *corev1.Node) bool { return isReady(n) && len(n.Spec.Taints) == 0 })
			c.nodes[in] = append(c.nodes[in], &servers.Server{Name: name, ID: node.Status.NodeInfo.SystemUUID})
		}
	}
	logged := len(c.ccm.log(t))
	t.Cleanup(func() {
		log := c.ccm.log(t)
		assert.Empty(t, forbidden.FindAllString(log, 3), "the controller lacks a right")
		if t.Failed() {
			t.Logf("the controller's log:\n%s", log[min(logged, len(log)):])
		}
	})
	return c
}

func isReady(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

// service names a Service that does not exist yet. At the end of the test it is deleted, and must leave nothing.
func (c *realCluster) service(t *testing.T, prefix string) *service {
	t.Helper()
	s := c.cluster.service(t, prefix, c.east, c.west)
	t.Cleanup(func() {
		if err := s.api.Delete(context.Background(), s.name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			require.NoError(t, err)
		}
		s.awaitGone(t)
		assert.Empty(t, s.leftovers(t, c.east, c.west))
	})
	return s
}

// addNodes runs kubelets on new servers, and returns once their Nodes are Ready. They go at the end of the test.
func (c *realCluster) addNodes(t *testing.T, in *site, made ...*servers.Server) []*servers.Server {
	t.Helper()
	for _, server := range made {
		c.Join(t, in.name, server.Name)
		t.Cleanup(func() {
			c.DeleteServer(t, in.name, server.ID)
			if err := c.kube.CoreV1().Nodes().Delete(context.Background(), server.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
				require.NoError(t, err)
			}
		})
	}
	for _, server := range made {
		await(t, "Node "+server.Name+" to join", func() bool {
			node, err := c.kube.CoreV1().Nodes().Get(t.Context(), server.Name, metav1.GetOptions{})
			return err == nil && isReady(node) && len(node.Spec.Taints) == 0
		})
	}
	return made
}

func (c *cluster) patchNode(t *testing.T, name, patch string) {
	t.Helper()
	_, err := c.kube.CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(t, err)
}

// onlyOn labels Nodes with a name, and returns the change that makes the Nodes with that label a Service's only members.
func (c *cluster) onlyOn(t *testing.T, name string, nodes ...*servers.Server) change {
	t.Helper()
	for _, node := range nodes {
		c.patchNode(t, node.Name, fmt.Sprintf(`{"metadata":{"labels":{%q:"true"}}}`, name))
	}
	return annotated("node-selector", name+"=true")
}

// deploy gives a Service one Pod on each of these Nodes, and on no other. Each answers with its Node's name.
func (c *realCluster) deploy(t *testing.T, s *service, nodes ...*servers.Server) {
	t.Helper()
	c.deploySet(t, s.name, s, nodes...)
}

// deploySet is deploy for one of a Service's several DaemonSets.
func (c *realCluster) deploySet(t *testing.T, name string, s *service, nodes ...*servers.Server) {
	t.Helper()
	labels := map[string]string{"app": s.name, "set": name}
	hosts := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn}
	for _, node := range nodes {
		hosts.Values = append(hosts.Values, node.Name)
	}
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{hosts}}},
			}}},
			Containers: []corev1.Container{{
				Name: "echo", Image: "localhost/echo:lab", Args: []string{"$(NODE)", strconv.Itoa(podPort)},
				Env: []corev1.EnvVar{{Name: "NODE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}}},
			}},
		}},
	}}
	api := c.kube.AppsV1().DaemonSets(metav1.NamespaceDefault)
	_, err := api.Update(t.Context(), set, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = api.Create(t.Context(), set, metav1.CreateOptions{})
		t.Cleanup(func() { c.kubectl(t, "delete", "--ignore-not-found", "daemonset/"+name) })
	}
	require.NoError(t, err)
	c.kubectl(t, "rollout", "status", "daemonset/"+name, "--timeout="+patience.String())
}

// toItsPods sends a Service's ports to the Pods of deploy.
func toItsPods(svc *corev1.Service) {
	svc.Labels, svc.Spec.Selector = nil, map[string]string{"app": svc.Name}
	for i := range svc.Spec.Ports {
		svc.Spec.Ports[i].TargetPort = intstr.FromInt(podPort)
	}
}

// toPodsOf comes after toItsPods, and sends the ports to another Service's Pods.
func toPodsOf(other *service) change {
	return func(svc *corev1.Service) { svc.Spec.Selector = map[string]string{"app": other.name} }
}

func withLocalTraffic(svc *corev1.Service) {
	svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
}

// addressIn returns the floating IP of the Service's balancer in a region.
func (s *service) addressIn(t *testing.T, in *site) string {
	t.Helper()
	return in.floatingIPAt(t, s.balancers(t, in)[0].VipPortID)
}

// configure upgrades the release, with these lines after the logins.
func (c *realCluster) configure(t *testing.T, conf string, flags ...string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cloud.conf")
	logins, err := os.ReadFile(filepath.Join(filepath.Dir(c.Kubeconfig()), "cloud.conf"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(logins, conf...), 0o600))
	// An earlier test may have edited the Secret, which Helm then no longer owns alone.
	c.helm(t, append([]string{"upgrade", "ccm", ourChart, "--reuse-values", "--force-conflicts", "--wait", "--set-file=cloudConfigContents=" + path}, flags...)...)
}

// leader returns the name of the Node whose controller holds the Lease, and that controller's identity.
func (c *realCluster) leader(t *testing.T) (node, identity string) {
	t.Helper()
	lease, err := c.kube.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "cloud-controller-manager", metav1.GetOptions{})
	require.NoError(t, err)
	node, _, _ = strings.Cut(*lease.Spec.HolderIdentity, "_")
	return node, *lease.Spec.HolderIdentity
}

// sitesByLeader returns the site in which the controller's leader runs, and the other.
func (c *realCluster) sitesByLeader(t *testing.T) (leading, other *site) {
	t.Helper()
	if node, _ := c.leader(t); strings.HasPrefix(node, "east") {
		return c.east, c.west
	}
	return c.west, c.east
}
