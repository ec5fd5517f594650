package locator_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/loadbalancer/internal/locator"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// This provider ID names no region, so it takes a lookup to find it.
func Example() {
	cloud, err := openstacktest.Start(openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}})
	if err != nil {
		panic(err)
	}
	defer cloud.Close()
	pool, _ := regions.New(cloud.Config(), regions.Options{})
	l := locator.New(instances.New(pool, instances.Options{}), 2)
	node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "openstack:///" + cloud.Region("west").AddServer("worker").ID}}

	_, wasKnown := l.Describe(node)
	l.LookUp(context.Background(), node)
	described, _ := l.Describe(node)
	fmt.Println(wasKnown, described.Region)
	// Output: false west
}
