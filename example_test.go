package regionstack_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/openstacktest"
)

// A controller manager returns the Cloud from its InitCloudFunc; see examples/ccm.
func Example() {
	fake, err := openstacktest.Start(openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}})
	if err != nil {
		log.Fatal(err)
	}
	defer fake.Close()
	node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "openstack:///" + fake.Region("west").AddServer("worker-1").ID}}

	cloud, err := regionstack.New(fake.Config(), regionstack.Options{}) // or the result of config.Load
	if err != nil {
		panic(err)
	}
	instances, _ := cloud.InstancesV2()
	metadata, err := instances.InstanceMetadata(context.Background(), node)
	if err != nil {
		panic(err)
	}
	fmt.Println(metadata.Region, metadata.Zone, metadata.InstanceType)
	// Output: west nova m1.small
}
