package conditions_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
)

func ExampleOurs() {
	var svc corev1.Service
	svc.Status.Conditions = []metav1.Condition{{Type: conditions.Synced}, {Type: "example.com/Audited"}, {Type: conditions.ReadyIn("west")}}
	for _, c := range conditions.Ours(&svc) {
		fmt.Println(c.Type)
	}
	// Output:
	// LoadBalancerReady.west
	// LoadBalancerSynced
}
