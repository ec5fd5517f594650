package controller_test

import (
	"context"
	"fmt"
	"net"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/loadbalancer/internal/controller"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// Without Run, a call asks the regions itself.
func Example() {
	cloud, err := openstacktest.Start(openstacktest.Options{})
	if err != nil {
		panic(err)
	}
	defer cloud.Close()
	pool, _ := regions.New(cloud.Config(), regions.Options{})
	noHooks := func(string, *corev1.Service, bool) (rollout.Hooks, error) { return rollout.Hooks{}, nil }
	c := controller.New(pool, instances.New(pool, instances.Options{}), controller.Class{}, noHooks, new(net.Dialer).DialContext, nil)

	svc := &corev1.Service{}
	svc.Name = "web"
	_, exists, err := c.Get(context.Background(), "kubernetes", svc)
	fmt.Println(exists, err)
	// Output: false <nil>
}
