package inventory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/regionstack/regionstack/loadbalancer/inventory"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func ExamplePlanSweep() {
	const gone = "7b0c7a52-6f0e-4c59-9d0b-1f4a5e2c8d11" // The ID of a cluster that was torn down.
	cloud, err := openstacktest.Start(openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}}})
	if err != nil {
		log.Panic(err)
	}
	defer cloud.Close()
	cloud.Region("east").AddSecurityGroup(openstacktest.SecurityGroup{
		Name:        "lb-sg-5e7f98ba-91bf-4a27-8683-519531131640-default-web",
		Description: "Security Group for default/web Service LoadBalancer in cluster kubernetes",
		Tags:        []string{"regionstack_cluster_" + gone},
	})
	pool, err := regions.New(cloud.Config(), regions.Options{})
	if err != nil {
		log.Panic(err)
	}

	ctx := context.Background()
	sweep, err := inventory.PlanSweep(ctx, pool.Default(), nil, gone)
	if err != nil {
		log.Panic(err)
	}
	err = sweep.Run(ctx, func(item inventory.Item) { fmt.Println("deleted the", item.Kind, "of", item.Services) })
	fmt.Println(err)
	// Output:
	// deleted the security group of [default/web]
	// <nil>
}
