package servergroups_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	cloud := must(openstacktest.Start(openstacktest.Options{}))
	defer cloud.Close()
	fake := cloud.Region("RegionOne")
	// Any gophercloud client for Nova will do.
	nova := must(must(regions.New(cloud.Config(), regions.Options{})).Default().Compute(ctx))

	const owner = "default/prod"
	for _, name := range []string{"control-1", "control-2", "control-3"} {
		group, created, err := servergroups.Ensure(ctx, nova, servergroups.Spec{Owner: owner, Name: "control-plane"})
		if err != nil {
			panic(err)
		}
		fmt.Println(group.Policy, "created:", created)
		must(servers.Create(ctx, nova, servers.CreateOpts{
			Name: name, FlavorRef: fake.FlavorID("m1.small"), ImageRef: "0a0a0a0a-0a0a-4a0a-8a0a-0a0a0a0a0a0a",
		}, group.Hint()).Extract())
	}
	for _, s := range fake.Servers() {
		fmt.Println(s.Name, "on", s.Host)
	}

	fmt.Println("in use:", errors.Is(servergroups.DeleteOwned(ctx, nova, owner), servergroups.ErrInUse))
	// Output:
	// soft-anti-affinity created: true
	// soft-anti-affinity created: false
	// soft-anti-affinity created: false
	// control-1 on host-1
	// control-2 on host-2
	// control-3 on host-3
	// in use: true
}

// A user's own group is used whatever its policy, and outlives the cluster.
func ExampleDeleteOwned() {
	ctx := context.Background()
	cloud := must(openstacktest.Start(openstacktest.Options{}))
	defer cloud.Close()
	fake := cloud.Region("RegionOne")
	fake.AddServerGroup(openstacktest.ServerGroup{Name: "gpu-rack", Policy: "affinity"})
	nova := must(must(regions.New(cloud.Config(), regions.Options{})).Default().Compute(ctx))

	const owner = "default/prod"
	for _, spec := range []servergroups.Spec{{Owner: owner, Name: "workers"}, {Owner: owner, Name: "gpu-rack", Existing: true}} {
		if _, _, err := servergroups.Ensure(ctx, nova, spec); err != nil {
			panic(err)
		}
	}
	for _, group := range must(servergroups.List(ctx, nova, owner)) {
		fmt.Println("ours:", group.Name)
	}
	if err := servergroups.DeleteOwned(ctx, nova, owner); err != nil {
		panic(err)
	}
	for _, group := range fake.ServerGroups() {
		fmt.Println("left:", group.Name)
	}
	// Output:
	// ours: workers
	// left: gpu-rack
}
