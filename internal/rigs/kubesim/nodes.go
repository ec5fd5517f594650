package kubesim

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudproviderapi "k8s.io/cloud-provider/api"
)

// Joining returns a Ready Node as a kubelet registers it.
func Joining(name, systemUUID string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{
			{Key: cloudproviderapi.TaintExternalCloudProvider, Value: "true", Effect: corev1.TaintEffectNoSchedule},
		}},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{SystemUUID: systemUUID},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// Joined returns a Ready Node that was initialised earlier.
func Joined(name, providerID string) *corev1.Node {
	node := Joining(name, "")
	node.Spec = corev1.NodeSpec{ProviderID: providerID}
	return node
}

// AddNode creates a Node.
func (c *Cluster) AddNode(node *corev1.Node) {
	must(c.Client.CoreV1().Nodes().Create(context.Background(), node, metav1.CreateOptions{}))
}

// SetReady sets a Node's Ready condition.
func (c *Cluster) SetReady(name string, ready corev1.ConditionStatus) {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, ready)
	must(c.Client.CoreV1().Nodes().Patch(context.Background(), name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"))
}

// Nodes returns all Nodes, by name.
func (c *Cluster) Nodes() []corev1.Node {
	nodes := must(c.Client.CoreV1().Nodes().List(context.Background(), metav1.ListOptions{})).Items
	slices.SortFunc(nodes, func(a, b corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// Node returns a Node, or nil.
func (c *Cluster) Node(name string) *corev1.Node {
	node, err := c.Client.CoreV1().Nodes().Get(context.Background(), name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return node
}

// EditNode changes a Node. It must not run beside a controller's write to the same Node.
func (c *Cluster) EditNode(name string, edit func(*corev1.Node)) {
	node := c.Node(name)
	edit(node)
	must(c.Client.CoreV1().Nodes().Update(context.Background(), node, metav1.UpdateOptions{}))
}
