package kubesim

import (
	"errors"
	"net"
	"time"

	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	cloudprovider "k8s.io/cloud-provider"
	nodecontroller "k8s.io/cloud-provider/controllers/node"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	routecontroller "k8s.io/cloud-provider/controllers/route"
)

// The constructors of three controllers differ between the versions of k8s.io/cloud-provider that we support.

var errUnknownVersion = errors.New("kubesim: a controller has another constructor in this version of k8s.io/cloud-provider: add it to versions.go")

type (
	nodeInformer        = coreinformers.NodeInformer
	nodeController      = nodecontroller.CloudNodeController
	lifecycleController = nodelifecycle.CloudNodeLifecycleController
	routeController     = routecontroller.RouteController
)

func newInitialiser(nodes nodeInformer, client kubernetes.Interface, cloud cloudprovider.Interface, period time.Duration) (*nodeController, error) {
	switch build := any(nodecontroller.NewCloudNodeController).(type) {
	case func(nodeInformer, kubernetes.Interface, cloudprovider.Interface, time.Duration, int32) (*nodeController, error):
		return build(nodes, client, cloud, period, 1)
	case func(nodeInformer, kubernetes.Interface, cloudprovider.Interface, time.Duration, int32, int32) (*nodeController, error):
		return build(nodes, client, cloud, period, 1, 1)
	}
	return nil, errUnknownVersion
}

func newLifecycle(nodes nodeInformer, client kubernetes.Interface, cloud cloudprovider.Interface, period time.Duration) (*lifecycleController, error) {
	switch build := any(nodelifecycle.NewCloudNodeLifecycleController).(type) {
	case func(nodeInformer, kubernetes.Interface, cloudprovider.Interface, time.Duration) (*lifecycleController, error):
		return build(nodes, client, cloud, period)
	case func(nodeInformer, kubernetes.Interface, cloudprovider.Interface, time.Duration, int) (*lifecycleController, error):
		return build(nodes, client, cloud, period, 1)
	}
	return nil, errUnknownVersion
}

func newRouter(routes cloudprovider.Routes, client kubernetes.Interface, nodes nodeInformer, cluster string, cidrs []*net.IPNet) (*routeController, error) {
	switch build := any(routecontroller.New).(type) {
	case func(cloudprovider.Routes, kubernetes.Interface, nodeInformer, string, []*net.IPNet) *routeController:
		return build(routes, client, nodes, cluster, cidrs), nil
	case func(cloudprovider.Routes, kubernetes.Interface, nodeInformer, string, []*net.IPNet) (*routeController, error):
		return build(routes, client, nodes, cluster, cidrs)
	}
	return nil, errUnknownVersion
}
