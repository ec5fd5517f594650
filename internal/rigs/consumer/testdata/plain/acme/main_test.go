package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestItIsShort(t *testing.T) {
	source, err := os.ReadFile("main.go")
	require.NoError(t, err)
	assert.Less(t, bytes.Count(source, []byte("\n")), 150)
}

// cluster stands in for the service controller, with one Service.
type cluster struct {
	*testing.T
	openstack *openstacktest.Cloud
	east      *openstacktest.Region
	client    *fake.Clientset
	balancers *loadbalancer.LoadBalancer
	nodes     []*corev1.Node
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{T: t, openstack: openstacktest.New(t, "east")}
	c.east = c.openstack.Region("east")
	c.client = fake.NewClientset(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "5e0c7f3a-1b2d-4c6e-8f90-a1b2c3d4e5f6"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Protocol: "TCP", Port: 80, NodePort: 30080}}},
	})
	c.addNode("worker-1")
	return c
}

func (c *cluster) use(cloud *regionstack.Cloud, err error) {
	require.NoError(c, err)
	balancers, _ := cloud.LoadBalancer()
	c.balancers = balancers.(*loadbalancer.LoadBalancer)
	c.balancers.SetClient(c.client)
}

func (c *cluster) addNode(name string) {
	server := c.east.AddServer(name)
	c.nodes = append(c.nodes, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: "openstack:///" + server.ID},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}},
	})
}

func (c *cluster) service() *corev1.Service {
	svc, err := c.client.CoreV1().Services("shop").Get(c.Context(), "web", metav1.GetOptions{})
	require.NoError(c, err)
	return svc
}

func (c *cluster) ensure() {
	var err error
	for range 10 {
		_, err = c.balancers.EnsureLoadBalancer(c.Context(), "prod", c.service(), c.nodes)
		if _, again := errors.AsType[*api.RetryError](err); !again {
			break
		}
	}
	require.NoError(c, err)
}

func (c *cluster) convergedRequests() int {
	c.ensure()
	c.openstack.ResetRequests()
	c.ensure()
	return len(c.openstack.Requests())
}

func TestAServicesLifeThroughRevokedTokens(t *testing.T) {
	c := newCluster(t)
	var logins atomic.Int32
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Acme-Key") != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		logins.Add(1)
		fmt.Fprintf(w, `{"token": %q}`, string(c.east.Auth(openstacktest.AuthToken).Token))
	}))
	defer tokens.Close()
	path := filepath.Join(t.TempDir(), "cloud.conf")
	conf := fmt.Sprintf("[Global]\nauth-url = %s\nregion = east\n[Acme]\ntoken-url = %s\napi-key = s3cret\n", c.east.URL(openstacktest.Identity), tokens.URL)
	require.NoError(t, os.WriteFile(path, []byte(conf), 0o600))
	c.use(newCloud(t.Context(), path))

	c.ensure()
	made := c.east.LoadBalancers()[0]
	assert.Equal(t, "acme-prod-web", made.Name)
	assert.Contains(t, made.Tags, "acme-billing=shop")

	c.east.RevokeTokens()
	c.addNode("worker-2")
	require.NoError(t, c.balancers.UpdateLoadBalancer(t.Context(), "prod", c.service(), c.nodes))
	assert.Len(t, c.east.LoadBalancers()[0].Listeners[0].Pool.Members, 2)

	plain := newCluster(t)
	plain.addNode("worker-2")
	plain.use(regionstack.New(plain.openstack.Config(), regionstack.Options{}))
	theirs, ours := c.convergedRequests(), plain.convergedRequests()
	t.Logf("a converged reconcile takes %d requests, and %d without the vendor's options", theirs, ours)
	assert.Positive(t, theirs)
	assert.LessOrEqual(t, theirs, ours)

	c.east.RevokeTokens()
	err := errors.New("not tried")
	for i := 0; err != nil && i < 10; i++ {
		err = c.balancers.EnsureLoadBalancerDeleted(t.Context(), "prod", c.service())
	}
	require.NoError(t, err)
	assert.Empty(t, c.east.LoadBalancers())
	assert.Empty(t, c.east.FloatingIPs())
	assert.EqualValues(t, 3, logins.Load())
}
