package regions_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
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
