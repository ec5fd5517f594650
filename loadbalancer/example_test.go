package loadbalancer_test

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// exampleCluster returns a fake cloud with a Node in each of two regions, and a Service for them.
func exampleCluster() (*openstacktest.Cloud, []*corev1.Node, *corev1.Service) {
	cloud, err := openstacktest.Start(openstacktest.Options{
		Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}},
	})
	if err != nil {
		panic(err)
	}
	var nodes []*corev1.Node
	for _, region := range []string{"east", "west"} {
		server := cloud.Region(region).AddServer(region + "-1")
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: server.Name}}
		node.Spec.ProviderID = "openstack://" + region + "/" + server.ID
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}
		nodes = append(nodes, node)
	}
	return cloud, nodes, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "5e0c7f3a-1b2d-4c6e-8f90-a1b2c3d4e5f6"},
		Spec: corev1.ServiceSpec{
			Type:  corev1.ServiceTypeLoadBalancer,
			Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80, NodePort: 30080}},
		},
	}
}

// serve calls the load balancers directly, and returns the Service as it is afterwards.
func serve(cloud *openstacktest.Cloud, opts loadbalancer.Options, svc *corev1.Service, nodes []*corev1.Node) *corev1.Service {
	ctx := context.Background()
	pool, err := regions.New(cloud.Config(), regions.Options{})
	if err != nil {
		panic(err)
	}
	client := fake.NewClientset(svc)
	balancers := loadbalancer.New(pool, opts)
	balancers.SetClient(client)

	// Without Run, the call returns when the balancers are ready.
	_, err = balancers.EnsureLoadBalancer(ctx, "kubernetes", svc, nodes)
	if err == nil {
		svc, err = client.CoreV1().Services(svc.Namespace).Get(ctx, svc.Name, metav1.GetOptions{})
	}
	if err != nil {
		panic(err)
	}
	return svc
}

func Example() {
	cloud, nodes, svc := exampleCluster()
	defer cloud.Close()
	svc.Annotations = map[string]string{loadbalancer.AnnotationRegion: "east,west"}

	svc = serve(cloud, loadbalancer.Options{}, svc, nodes)
	fmt.Println(len(svc.Status.LoadBalancer.Ingress), "addresses")
	fmt.Println("ready:", meta.IsStatusConditionTrue(svc.Status.Conditions, loadbalancer.ConditionReady))
	for _, region := range []string{"east", "west"} {
		b := cloud.Region(region).LoadBalancers()[0]
		fmt.Println(region, b.Name, "sends to", b.Listeners[0].Pool.Members[0].Name)
	}

	// Output:
	// 2 addresses
	// ready: true
	// east kube_service_kubernetes_default_web sends to east-1
	// west kube_service_kubernetes_default_web sends to west-1
}

// A vendor names and tags balancers in its own way, and makes them internal unless the user says otherwise.
func ExampleOptions() {
	cloud, nodes, svc := exampleCluster()
	defer cloud.Close()

	serve(cloud, loadbalancer.Options{
		Name: func(_ string, svc *corev1.Service) (string, error) {
			return "acme-" + svc.Name, nil
		},
		Tags: func(_ string, svc *corev1.Service) ([]string, error) {
			return []string{"team=" + svc.Namespace}, nil
		},
		DefaultAnnotations: func(string, *corev1.Service) (map[string]string, error) {
			return map[string]string{loadbalancer.AnnotationInternal: "true"}, nil
		},
	}, svc, nodes)
	east := cloud.Region("east")
	b := east.LoadBalancers()[0]
	fmt.Println(b.Name, slices.Contains(b.Tags, "team=default"), len(east.FloatingIPs()), "floating IPs")

	// Output: acme-web true 0 floating IPs
}

// A program can act on the reason of a warning. The message is for people.
func ExampleWarning() {
	cloud, nodes, svc := exampleCluster()
	defer cloud.Close()
	svc.Annotations = map[string]string{loadbalancer.AnnotationConnectionLimit: "many"}

	pool, _ := regions.New(cloud.Config(), regions.Options{})
	plan, _ := loadbalancer.New(pool, loadbalancer.Options{}).Plan(context.Background(), "kubernetes", svc, nodes)
	fmt.Println(plan.Warnings[0].Reason == loadbalancer.ReasonAnnotationInvalid)

	// Output: true
}

// A cluster's API servers get a balancer in each region, before any of them exists.
func ExampleLoadBalancer_EnsureStandalone() {
	ctx := context.Background()
	cloud, _, _ := exampleCluster()
	defer cloud.Close()
	pool, err := regions.New(cloud.Config(), regions.Options{})
	if err != nil {
		panic(err)
	}
	balancers := loadbalancer.New(pool, loadbalancer.Options{})
	spec := loadbalancer.Spec{Owner: "default/prod", Ports: []loadbalancer.Port{{Port: 6443}}}
	for _, name := range []string{"east", "west"} {
		spec.Regions = append(spec.Regions, loadbalancer.RegionSpec{Name: name, SubnetID: cloud.Region(name).Network("private").Subnets[0].ID})
	}

	cloud.Region("west").Fail(openstacktest.Fault{Down: true})
	result, _ := balancers.EnsureStandalone(ctx, spec, "")
	for _, region := range result.Regions {
		fmt.Println(region.Region, "has an address:", region.Address.IsValid(), "has failed:", region.Err != nil)
	}

	// A controller stores result.State in its status, and passes it to the next call.
	result, _ = balancers.DeleteStandalone(ctx, spec, result.State)
	fmt.Println(result.State)
	// Output:
	// east has an address: true has failed: false
	// west has an address: false has failed: true
	// {"owner":"default/prod","regions":{"west":{}}}
}
