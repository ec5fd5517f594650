package routes_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/internal/routes"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func Example() {
	cloud, err := openstacktest.Start(openstacktest.Options{})
	if err != nil {
		panic(err)
	}
	defer cloud.Close()
	region, cluster := cloud.Region("RegionOne"), kubesim.New()
	server, router := region.AddServer("worker"), region.AddRouter(openstacktest.Router{})
	node := kubesim.Joined("worker", "openstack:///"+server.ID)
	node.Spec.PodCIDRs = []string{"10.244.1.0/24"}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}
	cluster.AddNode(node)

	cfg := cloud.Config()
	cfg.Regions[0].Route.RouterID = router.ID
	pool, err := regions.New(cfg, regions.Options{})
	if err != nil {
		panic(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r, factory := routes.New(pool), informers.NewSharedInformerFactory(cluster.Client, 0)
	r.SetInformers(factory)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())

	err = r.CreateRoute(ctx, "kubernetes", "", &cloudprovider.Route{TargetNode: "worker", DestinationCIDR: "10.244.1.0/24"})
	fmt.Println(region.Routers()[0].Routes, region.Servers()[0].Ports[0].AddressPairs, err)
	// Output: [{10.244.1.0/24 10.1.0.2}] [10.244.1.0/24] <nil>
}
