// Package kubesim runs the real controllers of k8s.io/cloud-provider against an
// in-memory Kubernetes API, on the real clock or inside a synctest bubble.
//
// It changes process-wide settings of klog and client-go, so it is for tests
// and the demo only.
package kubesim

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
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

// NewInformerFactory returns one that never resyncs. It has a long period instead of
// none, since with none client-go v0.34 waits on a channel that stops a fake clock.
func (c *Cluster) NewInformerFactory() informers.SharedInformerFactory {
	return newInformerFactory(c.Client)
}

func newInformerFactory(client kubernetes.Interface) informers.SharedInformerFactory {
	return informers.NewSharedInformerFactory(client, 10*365*24*time.Hour)
}

// Start does what a controller manager does when it becomes the leader, with
// one worker in each controller. stop returns when the controllers have ended.
func (c *Cluster) Start(cloud cloudprovider.Interface, opts Options) (stop func()) {
	return Start(c.Client, cloud, opts)
}

// Start is Cluster.Start for any API server.
func Start(client kubernetes.Interface, cloud cloudprovider.Interface, opts Options) (stop func()) {
	prepareProcess()
	ctx, cancel := context.WithCancel(context.Background())
	factory := newInformerFactory(client)
	nodes, services := factory.Core().V1().Nodes(), factory.Core().V1().Services()
	metrics := controllermetrics.NewControllerManagerMetrics("kubesim")

	cloud.Initialize(clientBuilder{client: client}, ctx.Done())
	if user, ok := cloud.(cloudprovider.InformerUser); ok {
		user.SetInformers(factory)
	}
	// The informers start before the controllers are made, so that those cannot ask for resyncs.
	start(ctx, factory, nodes.Informer(), services.Informer())

	var running sync.WaitGroup
	if _, ok := cloud.InstancesV2(); ok {
		initialiser := must(newInitialiser(nodes, client, cloud, 5*time.Minute))
		running.Go(func() {
			// The fake API detects no conflict, so an update of a Node must not race with what a test does right after Start.
			time.Sleep(100 * time.Millisecond)
			initialiser.RunWithContext(ctx, metrics)
		})
		lifecycle := must(newLifecycle(nodes, client, cloud, cmp.Or(opts.MonitorPeriod, 5*time.Second)))
		running.Go(func() { lifecycle.Run(ctx, metrics) })
	}
	if _, ok := cloud.LoadBalancer(); ok {
		balancers := must(servicecontroller.New(cloud, client, services, nodes,
			cmp.Or(opts.ClusterName, "kubernetes"), featuregate.NewFeatureGate()))
		running.Go(func() { balancers.Run(ctx, 1, metrics) })
	}
	if routes, ok := cloud.Routes(); ok && len(opts.ClusterCIDRs) > 0 {
		router := must(newRouter(routes, client, nodes,
			cmp.Or(opts.ClusterName, "kubernetes"), must(netutils.ParseCIDRs(opts.ClusterCIDRs))))
		running.Go(func() { router.Run(ctx, 10*time.Second, metrics) })
	}
	return func() {
		cancel()
		running.Wait()
		factory.Shutdown()
	}
}

// start returns when the informers run. It lets no time pass, as waiting for their caches would.
func start(ctx context.Context, factory informers.SharedInformerFactory, all ...cache.SharedIndexInformer) {
	factory.Start(ctx.Done())
	for _, informer := range all {
		// The interface has no method that says so, but this one fails once the informer runs.
		for informer.SetWatchErrorHandlerWithContext(cache.DefaultWatchErrorHandler) == nil {
			runtime.Gosched()
		}
	}
}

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
