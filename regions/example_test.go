package regions_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/providerid"
	"github.com/regionstack/regionstack/regions"
)

// twoRegions stands in for a real cloud, whose settings come from config.Load.
func twoRegions() (*openstacktest.Cloud, *regions.Pool) {
	cloud, err := openstacktest.Start(openstacktest.Options{
		Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	pool, err := regions.New(cloud.Config(), regions.Options{})
	if err != nil {
		log.Fatal(err)
	}
	return cloud, pool
}

func ExamplePool_FindServer() {
	cloud, pool := twoRegions()
	defer cloud.Close()
	worker := cloud.Region("west").AddServer("worker-1")

	// The ID names no region, so all are asked.
	id, _ := providerid.Parse("openstack:///" + worker.ID)
	look := func() {
		switch server, region, err := pool.FindServer(context.Background(), id); {
		case err == nil:
			fmt.Println(server.Name, "is in", region)
		case errors.Is(err, regions.ErrNotFound):
			fmt.Println("gone")
		default:
			fmt.Println("unknown")
		}
	}

	look()
	cloud.Region("west").DeleteServer(worker.ID)
	look()
	cloud.Region("east").Fail(openstacktest.Fault{Status: http.StatusInternalServerError})
	look()
	// Output:
	// worker-1 is in west
	// gone
	// unknown
}

func ExampleFirst() {
	cloud, pool := twoRegions()
	defer cloud.Close()
	portID := cloud.Region("west").AddServer("worker-1").Ports[0].ID

	port, region, err := regions.First(context.Background(), pool.All(),
		func(ctx context.Context, r *regions.Region) (*ports.Port, error) {
			neutron, err := r.Network(ctx)
			if err != nil {
				return nil, err
			}
			port, err := ports.Get(ctx, neutron, portID).Extract()
			if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
				return nil, regions.ErrNotFound
			}
			return port, err
		})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(port.Status, "in", region)
	// Output: ACTIVE in west
}

func ExampleEach() {
	cloud, pool := twoRegions()
	defer cloud.Close()
	cloud.Region("west").DropFromCatalog(openstacktest.Networking)

	err := regions.Each(context.Background(), pool.All(), func(ctx context.Context, r *regions.Region) error {
		_, err := r.Network(ctx)
		return err
	})
	if failure, ok := errors.AsType[*regions.Error](err); ok {
		fmt.Println(failure.Region, "lacks Neutron:", errors.Is(failure, regions.ErrNoEndpoint))
	}
	// Output: west lacks Neutron: true
}

func ExampleCollect() {
	cloud, pool := twoRegions()
	defer cloud.Close()
	cloud.Region("east").AddServer("worker-1")
	defer cloud.Region("west").Fail(openstacktest.Fault{Service: openstacktest.Compute, Frozen: true})()

	results := regions.Collect(context.Background(), pool.All(), time.Second, func(ctx context.Context, r *regions.Region) ([]servers.Server, error) {
		nova, err := r.Compute(ctx)
		if err != nil {
			return nil, err
		}
		pages, err := servers.List(nova, nil).AllPages(ctx)
		if err != nil {
			return nil, err
		}
		return servers.ExtractServers(pages)
	})
	for _, result := range results {
		if result.Err != nil {
			fmt.Println(result.Region, "is unknown")
		} else {
			fmt.Println(result.Region, "has", len(result.Value))
		}
	}
	// Output:
	// east has 1
	// west is unknown
}

func ExampleRegion_Health() {
	cloud, pool := twoRegions()
	defer cloud.Close()
	cloud.Region("east").Fail(openstacktest.Fault{Service: openstacktest.Compute, Status: http.StatusInternalServerError})

	_, _, _ = pool.FindServerByName(context.Background(), "worker-1")
	for _, r := range pool.All() {
		fmt.Println(r, r.Health("compute"), r.Health("network"))
	}
	// Output:
	// east down unknown
	// west up unknown
}

func ExampleClassify() {
	cloud, pool := twoRegions()
	defer cloud.Close()
	east := cloud.Region("east")
	ctx := context.Background()
	nova, err := pool.Default().Compute(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}
	opts := servers.CreateOpts{Name: "worker", FlavorRef: east.FlavorID("m1.small"), ImageRef: east.AddImage(openstacktest.Image{Name: "node"}).ID}

	east.SetQuota(openstacktest.Quota{Servers: 1})
	east.Fail(openstacktest.Fault{Method: http.MethodPost, Path: "/servers", LoseReply: true, Times: 1})
	for range 2 {
		switch err := regions.Classify(servers.Create(ctx, nova, opts, nil).Err); {
		case errors.Is(err, regions.ErrOutcomeUnknown):
			fmt.Println("look for the server in east")
		case errors.Is(err, regions.ErrQuota):
			fmt.Println("try another region")
		}
	}
	// Output:
	// look for the server in east
	// try another region
}

func ExampleServerFault() {
	server := &servers.Server{ID: "1", Status: "ERROR", Fault: servers.Fault{Message: "No valid host was found. "}}
	fmt.Println("the region is full:", errors.Is(regions.ServerFault(server), regions.ErrNoCapacity))
	// Output: the region is full: true
}
