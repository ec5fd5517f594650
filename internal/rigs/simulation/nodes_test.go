package simulation_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// node is a Node and its server.
type node struct {
	region *region
	server openstacktest.Server
	// A lasting one is never deleted, so that each region has a member.
	lasting, notReady, deleted bool
	// isUnselected is true if it lacks the label that every Service's node-selector asks for.
	isUnselected bool
}

func (n *node) address() string { return n.server.Ports[0].FixedIPs[0].String() }

func (w *world) liveNodes() []*node { return where(w.nodes, func(n *node) bool { return !n.deleted }) }

// join boots a server, whose Node says more or less about where it is.
func (w *world) join(r *region, name string) *node {
	n := &node{region: r, server: r.AddServer(name, func(s *openstacktest.Server) { s.Ports[0].SecurityGroups = r.foreign.nodeGroups })}
	object := kubesim.Joining(name, "")
	how := pick(w, "its name", "its name and a label", "its system UUID", "a provider ID", "an earlier controller")
	switch how {
	case "its name and a label":
		object.Labels = map[string]string{corev1.LabelTopologyRegion: r.Name()}
	case "its system UUID":
		object.Status.NodeInfo.SystemUUID = n.server.ID
	case "a provider ID":
		object.Spec.ProviderID = "openstack://" + r.Name() + "/" + n.server.ID
	case "an earlier controller":
		object = kubesim.Joined(name, "openstack:///"+n.server.ID)
		object.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.address()}}
	}
	metav1.SetMetaDataLabel(&object.ObjectMeta, poolLabel, "web")
	w.kube.AddNode(object)
	w.nodes = append(w.nodes, n)
	w.updateKubelets()
	w.logf("Node %s joins in %s at %s, known by %s", name, r.Name(), n.address(), how)
	return n
}

const poolLabel = "pool"

var nodeNames = []string{"worker-1", "worker-2", "worker-3"}

// addNode uses names again, in any region.
func (w *world) addNode() bool {
	name := pick(w, nodeNames...)
	if slices.ContainsFunc(w.nodes, func(n *node) bool { return n.server.Name == name }) {
		return false
	}
	w.join(pick(w, w.regions...), name)
	return true
}

func (w *world) deleteServer() bool {
	n := pick(w, w.liveNodes()...)
	if n.lasting {
		return false
	}
	w.kube.SetReady(n.server.Name, corev1.ConditionUnknown)
	n.region.DeleteServer(n.server.ID)
	n.deleted = true
	w.logf("the server of %s is deleted", n.server.Name)
	return true
}

// flipReadiness matters because only a Node that is not Ready can be removed.
func (w *world) flipReadiness() bool {
	n := pick(w, w.liveNodes()...)
	ready, status := corev1.ConditionTrue, "ACTIVE"
	n.notReady = !n.notReady
	if n.notReady {
		ready, status = corev1.ConditionUnknown, pick(w, "ACTIVE", "SHUTOFF", "ERROR")
	}
	n.server = n.region.UpdateServer(n.server.ID, func(s *openstacktest.Server) { s.Status = status })
	w.kube.SetReady(n.server.Name, ready)
	w.logf("%s is Ready=%s, and its server %s", n.server.Name, ready, status)
	return true
}

func (w *world) readdress() bool {
	n := pick(w, w.liveNodes()...)
	n.server = n.region.UpdateServer(n.server.ID, func(s *openstacktest.Server) {
		s.Ports = []openstacktest.Port{{SecurityGroups: n.region.foreign.nodeGroups}}
	})
	w.logf("%s gets a new port, at %s", n.server.Name, n.address())
	return true
}

func (w *world) relabel() bool {
	n := pick(w, w.liveNodes()...)
	if n.lasting {
		return false
	}
	n.isUnselected = !n.isUnselected
	value := either(n.isUnselected, "batch", "web")
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, poolLabel, value)
	_, err := w.kube.Client.CoreV1().Nodes().Patch(w.t.Context(), n.server.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(w.t, err)
	w.logf("%s gets the label %s=%s", n.server.Name, poolLabel, value)
	return true
}

// registerAgain deletes a Node, whose kubelet then makes it anew with another UID.
func (w *world) registerAgain() bool {
	n := pick(w, w.liveNodes()...)
	if n.notReady {
		return false
	}
	object := w.kube.Node(n.server.Name)
	object.UID, object.CreationTimestamp = "", metav1.Time{}
	require.NoError(w.t, w.kube.Client.CoreV1().Nodes().Delete(w.t.Context(), n.server.Name, metav1.DeleteOptions{}))
	gap := time.Duration(0)
	if !n.lasting {
		gap = pick(w, 0, 2*time.Second)
	}
	time.Sleep(gap)
	w.kube.AddNode(object)
	w.logf("%s has registered again, after %v", n.server.Name, gap)
	return true
}

func (n *node) String() string { return fmt.Sprintf("Node %s of %s", n.server.Name, n.region.Name()) }
