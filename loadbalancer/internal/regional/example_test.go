package regional_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// A dry run reads the region, and lists the steps that a live pass would take.
func Example() {
	cloud, err := openstacktest.Start(openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east"}}})
	if err != nil {
		panic(err)
	}
	defer cloud.Close()
	pool, err := regions.New(cloud.Config(), regions.Options{})
	if err != nil {
		panic(err)
	}
	reconciler := regional.New(pool.Default(), true)

	svc := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80, NodePort: 30080}}}}
	svc.Namespace = "default"
	svc.Name = "web"
	svc.Annotations = map[string]string{settings.KeySubnet: cloud.Region("east").Network("private").Subnets[0].ID}
	req := pass.Request{Task: pass.Converge, Service: svc, Identity: ownership.Identify(ownership.Cluster{Name: "kubernetes"}, svc)}
	req.Settings = settings.Parse(svc, []string{"east"}, &req.Findings).For(settings.Region{Name: "east", IsHome: true}, &req.Findings)

	result := reconciler.Reconcile(context.Background(), regional.Request{Request: req})
	if result.Err != nil {
		panic(result.Err)
	}
	for _, step := range result.Planned {
		fmt.Println(step.Action, step.Op.Resource())
	}
	fmt.Println(len(cloud.Region("east").LoadBalancers()), "balancers")
	// Output:
	// create load balancer
	// create listener
	// create pool
	// create floating IP
	// 0 balancers
}
