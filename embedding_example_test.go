package regionstack_test

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// twoRegions returns a Cloud on a fake OpenStack, and a Node whose server is in west.
func twoRegions() (cloud *regionstack.Cloud, node *corev1.Node, stop func()) {
	fake, err := openstacktest.Start(openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}})
	if err != nil {
		log.Fatal(err)
	}
	if cloud, err = regionstack.New(fake.Config(), regionstack.Options{}); err != nil {
		log.Fatal(err)
	}
	fake.Region("east").AddServer("worker-1")
	return cloud, &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "openstack:///" + fake.Region("west").AddServer("worker-2").ID}}, fake.Close
}

// labelled gives new Nodes one more label.
type labelled struct{ *instances.Instances }

func (l labelled) InstanceMetadata(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	metadata, err := l.Instances.InstanceMetadata(ctx, node)
	if err == nil && metadata != nil && metadata.AdditionalLabels != nil { // An unmanaged Node has none.
		metadata.AdditionalLabels["example.com/site"] = metadata.Region + "-" + metadata.Zone
	}
	return metadata, err
}

// The package instances works without the root package, and can be wrapped.
func Example_nodeLabels() {
	cloud, node, stop := twoRegions()
	defer stop()

	var mine cloudprovider.InstancesV2 = labelled{instances.New(cloud.Regions(), instances.Options{})}
	metadata, err := mine.InstanceMetadata(context.Background(), node)
	if err != nil {
		panic(err)
	}
	fmt.Println(metadata.AdditionalLabels["example.com/site"])
	// Output: west-nova
}

// withoutBalancers leaves Services to another controller.
type withoutBalancers struct{ *regionstack.Cloud }

func (withoutBalancers) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return nil, false }

// Embed the Cloud to replace one of its interfaces and keep the rest.
func Example_replacingAnInterface() {
	cloud, _, stop := twoRegions()
	defer stop()

	var mine cloudprovider.Interface = withoutBalancers{cloud}
	_, hasBalancers := mine.LoadBalancer()
	_, hasInstances := mine.InstancesV2()
	fmt.Println(hasBalancers, hasInstances)
	// Output: false true
}

// Any gophercloud call can run in all regions at once, under their timeouts and breakers.
func ExampleCloud_Regions() {
	cloud, _, stop := twoRegions()
	defer stop()

	var servers atomic.Int64
	err := regions.Each(context.Background(), cloud.Regions().All(), func(ctx context.Context, r *regions.Region) error {
		nova, err := r.Compute(ctx)
		if err != nil {
			return err
		}
		used, err := limits.Get(ctx, nova, nil).Extract()
		if err == nil {
			servers.Add(int64(used.Absolute.TotalInstancesUsed))
		}
		return err
	})
	fmt.Println(servers.Load(), err)
	// Output: 2 <nil>
}
