package ownership_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

const (
	uid         = "5e7f98ba-91bf-4a27-8683-519531131640"
	name        = "kube_service_kubernetes_default_web"
	otherName   = "kube_service_kubernetes_default_other"
	description = "Kubernetes external service default/web from cluster kubernetes"
)

func web(nodePort int32) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: uid, Annotations: map[string]string{settings.KeyAdopt: "restored"}},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80, NodePort: nodePort}}},
	}
}

// A Service's mark proves that a balancer is its own, whatever the balancer is called.
func Example() {
	id := ownership.Identify(ownership.Cluster{Name: "kubernetes"}, web(30080))
	marked, _ := id.Ownership(&lbaas.Balancer{Labels: lbaas.Labels{Name: "renamed", Tags: []string{id.Mark()}}}, false)
	named, _ := id.Ownership(&lbaas.Balancer{Labels: lbaas.Labels{Name: id.Name()}}, false)
	fmt.Println(marked == ownership.Owned, named == ownership.Owned)
	// Output: true false
}

// The cases are those of "Marks" in loadbalancer/README.md.
func TestOwnership(t *testing.T) {
	const staging = "kube_service_staging_default_web"
	id := ownership.Identify(ownership.Cluster{Name: "kubernetes"}, web(30080))
	markPrefix := id.MarkOf("")
	for _, c := range []struct {
		name        string
		labels      lbaas.Labels
		isAnnotated bool
		want        ownership.Ownership
	}{
		{"the mark as a tag", lbaas.Labels{Tags: []string{markPrefix + uid}}, false, ownership.Owned},
		{"the mark in the description", lbaas.Labels{Description: description + " " + markPrefix + uid}, false, ownership.Owned},
		{"the mark of another Service of this name", lbaas.Labels{Name: name, Tags: []string{markPrefix + "other"}}, true, ownership.Foreign},
		{"the mark that adopt gives", lbaas.Labels{Tags: []string{markPrefix + "restored"}}, false, ownership.Owned},
		{"named by load-balancer-id", lbaas.Labels{Name: "made by hand"}, true, ownership.Owned},
		{"the in-tree name", lbaas.Labels{Name: "a5e7f98ba91bf4a27868351953113164"}, false, ownership.Owned},
		{"only the name", lbaas.Labels{Name: name}, false, ownership.Unproven},
		{"the name in another cluster", lbaas.Labels{Name: staging}, false, ownership.Foreign},
		{"another cluster's, to share", lbaas.Labels{Name: staging, Tags: []string{staging, markPrefix + "other"}}, true, ownership.Owned},
		{"a namesake's in our cluster too", lbaas.Labels{Tags: []string{staging, markPrefix + "other", name, markPrefix + "old"}}, true, ownership.Foreign},
		{"another Service's name", lbaas.Labels{Name: otherName}, false, ownership.Foreign},
	} {
		got, _ := id.Ownership(&lbaas.Balancer{Labels: c.labels}, c.isAnnotated)
		assert.Equal(t, c.want, got, c.name)
	}
}

func TestMembersProveWhoseABalancerIs(t *testing.T) {
	members := []lbaas.Member{{Address: netip.MustParseAddr("10.0.0.1"), Port: 30080}, {Address: netip.MustParseAddr("10.0.0.2"), Port: 30080}}
	listeners := []*lbaas.Listener{{Port: 80, Pool: &lbaas.Pool{Members: members}}}
	nodes := []netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")}
	assert.True(t, ownership.OnlyOurMembers(listeners, web(30080), nodes))
	assert.False(t, ownership.OnlyOurMembers(listeners, web(30080), nodes[:1]), "a member is not our Node")
	assert.False(t, ownership.OnlyOurMembers(listeners, web(30443), nodes), "the node port is not the Service's")
	assert.False(t, ownership.OnlyOurMembers(nil, web(30080), nodes), "there are no members")
}
