package kubesim

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Kubelet is what is wrong with one. The zero value renews its Lease, and answers probes.
type Kubelet struct {
	IsSilent, DropsProbes bool
	// ClockError is added to the times in its Lease.
	ClockError time.Duration
}

// Dead is the kubelet of a server that has died, or is cut off.
var Dead = Kubelet{IsSilent: true, DropsProbes: true}

// Kubelets stands in for those of all Nodes. It never writes to a Node.
type Kubelets struct {
	cluster *Cluster
	mu      sync.Mutex
	faults  map[string]Kubelet
	probes  int
}

// StartKubelets renews the Nodes' Leases four times in each duration, until ctx ends. Kubernetes' duration is 40 seconds.
func (c *Cluster) StartKubelets(ctx context.Context, duration time.Duration) *Kubelets {
	k := &Kubelets{cluster: c, faults: map[string]Kubelet{}}
	go wait.UntilWithContext(ctx, func(context.Context) {
		for _, node := range c.Nodes() {
			if kubelet := k.get(node.Name); !kubelet.IsSilent {
				c.RenewLease(node.Name, time.Now().Add(kubelet.ClockError), duration)
			}
		}
	}, duration/4)
	return k
}

// RenewLease writes a Node's Lease.
func (c *Cluster) RenewLease(node string, at time.Time, duration time.Duration) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: coordinationv1.LeaseSpec{
		RenewTime: &metav1.MicroTime{Time: at}, LeaseDurationSeconds: new(int32(duration.Seconds())),
	}}
	api := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	if _, err := api.Update(context.Background(), lease, metav1.UpdateOptions{}); err != nil {
		must(api.Create(context.Background(), lease, metav1.CreateOptions{}))
	}
}

// Set changes the kubelets of these Nodes.
func (k *Kubelets) Set(to Kubelet, nodes ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, name := range nodes {
		k.faults[name] = to
	}
}

func (k *Kubelets) get(node string) Kubelet {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.faults[node]
}

// Probes counts the calls of Dial.
func (k *Kubelets) Probes() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.probes
}

// Dial is for loadbalancer.Options. It sends no packet. Unless a Node answers, it returns only when ctx ends.
func (k *Kubelets) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	k.mu.Lock()
	k.probes++
	k.mu.Unlock()
	host, port, _ := net.SplitHostPort(address)
	for _, node := range k.cluster.Nodes() {
		isThere := slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == host })
		if isThere && port == "10250" && !k.get(node.Name).DropsProbes {
			conn, _ := net.Pipe()
			return conn, nil
		}
	}
	<-ctx.Done()
	return nil, ctx.Err()
}
