// Package kubesim runs the real controllers of k8s.io/cloud-provider against an
// in-memory Kubernetes API, on the real clock or inside a synctest bubble.
//
// It changes process-wide settings of klog and client-go, so it is for tests
// and the demo only.
package kubesim

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	cloudprovider "k8s.io/cloud-provider"
	nodecontroller "k8s.io/cloud-provider/controllers/node"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	routecontroller "k8s.io/cloud-provider/controllers/route"
	servicecontroller "k8s.io/cloud-provider/controllers/service"
	"k8s.io/component-base/featuregate"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"
	_ "k8s.io/controller-manager/pkg/features/register" // The route controller reads a feature gate.
	"k8s.io/klog/v2"
	netutils "k8s.io/utils/net"
)

var prepareProcess = sync.OnceFunc(func() {
	klog.SetLogger(logr.Discard())
	// The stock handler sleeps by the real clock, which is decades ahead of a bubble's.
	utilruntime.ErrorHandlers = nil
	// The fake's watch panics when it is full.
	watch.DefaultChanSize = 20_000
})

// Cluster is a Kubernetes API without kubelets. Its methods panic on a mistake.
type Cluster struct {
	Client *fake.Clientset
	// nodePorts counts those given out.
	nodePorts atomic.Int32
}

// New returns an empty cluster.
func New() *Cluster {
	prepareProcess()
	return &Cluster{Client: newClient()}
}

// Options configures a controller manager.
type Options struct {
	// MonitorPeriod is --node-monitor-period. Zero means 5 seconds.
	MonitorPeriod time.Duration
	// ClusterName is --cluster-name. Empty means "kubernetes".
	ClusterName string
	// ClusterCIDRs is --cluster-cidr. With it, and a cloud that has routes, the
	// route controller makes a pass every 10 seconds.
	ClusterCIDRs []string
}

// Start does what a controller manager does when it becomes the leader, with
// one worker in each controller. stop returns when the controllers have ended.
func (c *Cluster) Start(cloud cloudprovider.Interface, opts Options) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	nodes, services := factory.Core().V1().Nodes(), factory.Core().V1().Services()
	metrics := controllermetrics.NewControllerManagerMetrics("kubesim")

	cloud.Initialize(clientBuilder{client: c.Client}, ctx.Done())
	if user, ok := cloud.(cloudprovider.InformerUser); ok {
		user.SetInformers(factory)
	}
	var running sync.WaitGroup
	initialiser := must(nodecontroller.NewCloudNodeController(nodes, c.Client, cloud, 5*time.Minute, 1, 1))
	running.Go(func() { initialiser.RunWithContext(ctx, metrics) })
	lifecycle := must(newLifecycle(nodes, c.Client, cloud, cmp.Or(opts.MonitorPeriod, 5*time.Second)))
	running.Go(func() { lifecycle.Run(ctx, metrics) })
	if _, ok := cloud.LoadBalancer(); ok {
		balancers := must(servicecontroller.New(cloud, c.Client, services, nodes,
			cmp.Or(opts.ClusterName, "kubernetes"), featuregate.NewFeatureGate()))
		running.Go(func() { balancers.Run(ctx, 1, metrics) })
	}
	if routes, ok := cloud.Routes(); ok && len(opts.ClusterCIDRs) > 0 {
		router := must(routecontroller.New(routes, c.Client, nodes,
			cmp.Or(opts.ClusterName, "kubernetes"), must(netutils.ParseCIDRs(opts.ClusterCIDRs))))
		running.Go(func() { router.Run(ctx, 10*time.Second, metrics) })
	}
	factory.Start(ctx.Done())
	return func() {
		cancel()
		running.Wait()
		factory.Shutdown()
	}
}

// newLifecycle hides that the constructor takes a number of workers from v0.37 on.
func newLifecycle(nodes coreinformers.NodeInformer, client kubernetes.Interface, cloud cloudprovider.Interface, period time.Duration) (*lifecycleController, error) {
	switch build := any(nodelifecycle.NewCloudNodeLifecycleController).(type) {
	case func(coreinformers.NodeInformer, kubernetes.Interface, cloudprovider.Interface, time.Duration) (*lifecycleController, error):
		return build(nodes, client, cloud, period)
	case func(coreinformers.NodeInformer, kubernetes.Interface, cloudprovider.Interface, time.Duration, int) (*lifecycleController, error):
		return build(nodes, client, cloud, period, 1)
	}
	return nil, errors.New("kubesim: this version of k8s.io/cloud-provider has an unknown lifecycle controller")
}

type lifecycleController = nodelifecycle.CloudNodeLifecycleController

// clientBuilder has only the methods that give a client.
type clientBuilder struct {
	cloudprovider.ControllerClientBuilder
	client kubernetes.Interface
}

func (b clientBuilder) Client(string) (kubernetes.Interface, error) { return b.client, nil }
func (b clientBuilder) ClientOrDie(string) kubernetes.Interface     { return b.client }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
