package planner_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// A new Service needs a balancer, and then a floating IP.
func Example() {
	svc := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80, NodePort: 30080}}}}
	svc.Namespace = "default"
	svc.Name = "web"
	var found findings.Findings
	observed := &planner.Observed{
		Service:    svc,
		Identity:   ownership.Identify(ownership.Cluster{Name: "kubernetes"}, svc),
		Settings:   settings.Parse(svc, nil, &found).For(settings.Region{IsHome: true}, &found),
		Caps:       planner.Capabilities{API: lbaas.API{Minor: 26}, Provider: "amphora"},
		VIPSubnets: map[corev1.IPFamily]string{corev1.IPv4Protocol: "private"},
		Floating:   planner.ObservedFloating{Sources: []planner.FloatingSource{{NetworkID: "public"}}},
	}
	plan := planner.BalancerSteps(observed, planner.Decide(observed), nil)
	fmt.Println(plan.Prepare)
	fmt.Println(plan.Expose)
	// Output:
	// [create load balancer kube_service_kubernetes_default_web]
	// [create floating IP in network public]
}
