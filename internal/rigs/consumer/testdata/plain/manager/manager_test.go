// Package manager is a controller manager's first test.
package manager

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestAnOutageIsNoAnswer(t *testing.T) {
	fake := openstacktest.New(t, "east", "west")
	node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "openstack:///" + fake.Region("west").AddServer("worker-1").ID}}
	fake.Region("west").Fail(openstacktest.Fault{Down: true})

	cloud, err := regionstack.New(fake.Config(), regionstack.Options{})
	if err != nil {
		t.Fatal(err)
	}
	instances, _ := cloud.InstancesV2()
	if exists, err := instances.InstanceExists(t.Context(), node); err == nil {
		t.Fatalf("got the answer %t", exists)
	}
}
