package loadbalancer_test

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func Example() {
	cloud, err := openstacktest.Start(openstacktest.Options{
		Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}},
	})
	if err != nil {
		panic(err)
	}
	defer cloud.Close()
	var nodes []*corev1.Node
	for _, region := range []string{"east", "west"} {
		server := cloud.Region(region).AddServer(region + "-1")
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: server.Name}}
		node.Spec.ProviderID = "openstack://" + region + "/" + server.ID
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}
		nodes = append(nodes, node)
	}
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: "web", UID: "5e0c7f3a-1b2d-4c6e-8f90-a1b2c3d4e5f6",
			Annotations: map[string]string{"loadbalancer.openstack.org/region": "east,west"},
		},
		Spec: corev1.ServiceSpec{
			Type:  corev1.ServiceTypeLoadBalancer,
			Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80, NodePort: 30080}},
		},
	}

	pool, err := regions.New(cloud.Config(), regions.Options{})
	if err != nil {
		panic(err)
	}
	balancers := loadbalancer.New(pool, loadbalancer.Options{})
	balancers.SetClient(fake.NewClientset(svc))

	// The service controller would queue the Service again after RetryAfter.
	// This cloud is ready as soon as it has been asked once.
	var status *corev1.LoadBalancerStatus
	for again := true; again; {
		status, err = balancers.EnsureLoadBalancer(context.Background(), "kubernetes", svc, nodes)
		_, again = errors.AsType[*api.RetryError](err)
	}
	if err != nil {
		panic(err)
	}
	fmt.Println(len(status.Ingress), "addresses")
	for _, region := range []string{"east", "west"} {
		b := cloud.Region(region).LoadBalancers()[0]
		fmt.Println(region, b.Name, "sends to", b.Listeners[0].Pool.Members[0].Name)
	}

	// Output:
	// 2 addresses
	// east kube_service_kubernetes_default_web sends to east-1
	// west kube_service_kubernetes_default_web sends to west-1
}
