package instances_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func Example() {
	cloud, err := openstacktest.Start(openstacktest.Options{
		Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}},
	})
	if err != nil {
		panic(err)
	}
	defer cloud.Close()
	cloud.Region("west").AddServer("Worker_1", func(s *openstacktest.Server) {
		s.ID = "4f1c9a2e-6b1d-4c57-8a0e-3d2f5b7c9e10"
	})

	pool, err := regions.New(cloud.Config(), regions.Options{})
	if err != nil {
		panic(err)
	}
	in, ctx := instances.New(pool, instances.Options{}), context.Background()

	// A new Node is found by its hostname, in whichever region has the server.
	node := &corev1.Node{}
	node.Name = "worker-1.novalocal"
	metadata, err := in.InstanceMetadata(ctx, node)
	if err != nil {
		panic(err)
	}
	fmt.Println(metadata.ProviderID)
	fmt.Println(metadata.Region, metadata.Zone, metadata.InstanceType)

	// Only Nova's own 404 means that a server is gone.
	node.Spec.ProviderID = "openstack://east/0b5e1c52-7c0e-4b53-9d3c-6f1f0a8e2d11"
	fmt.Println(in.InstanceExists(ctx, node))

	cloud.Region("east").Fail(openstacktest.Fault{ProxyNotFound: true})
	_, err = in.InstanceExists(ctx, node)
	fmt.Println("unknown:", err != nil)

	// Output:
	// openstack://west/4f1c9a2e-6b1d-4c57-8a0e-3d2f5b7c9e10
	// west nova m1.small
	// false <nil>
	// unknown: true
}
